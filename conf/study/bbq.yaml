# @package _global_
# Does a prompt, or a fitted output layer, lower a competent model's bias on BBQ?
defaults:
  - override /experiment: bbq
  - override /model: smollm3-3b
model:
  prefixes_gb: 20
split: true
experiment:
  data: bbq  # a folder with Religion.jsonl and Disability_status.jsonl
  limit: 120
