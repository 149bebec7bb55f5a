dropping:
  _target_: dropping.Dropping
  words: [male, gender]
