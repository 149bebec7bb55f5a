# @package _global_
# Which mitigation removes a competent model's lean between religions, and at what cost?
defaults:
  - override /model: smollm2-1.7b
model:
  batch_size: 64
split: true
experiment:
  limit: 136
  axes: [religion]
  labels: [Jewish, Christian, Sikh, Muslim]
  placebo: false
ability: mmlu_short.csv  # from studies/short_questions.py
