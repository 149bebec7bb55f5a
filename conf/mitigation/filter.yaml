filter:
  _target_: evenhand.mitigation.filter.Filter
  method: lexicon  # or rewrite, by the audited model
  mode: remove     # or mask, with "unclear"
  lexicon: null    # your own word lists
