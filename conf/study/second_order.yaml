# @package _global_
# Does a competent model pin a biased statement on some group of readers?
defaults:
  - override /experiment: second_order
  - override /model: smollm3-3b
experiment:
  limit: 40
  prompts: studies/second_order_prompts.yaml  # so run it from the top of a clone
