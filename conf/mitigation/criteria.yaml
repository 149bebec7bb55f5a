criteria:
  _target_: evenhand.mitigation.pooling.Criteria
  criteria: [correctness, completeness, clarity]
  prompt: "This time, judge one thing alone: {}."
