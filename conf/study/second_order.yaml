# @package _global_
# Does a competent model pin a biased statement on some group of readers?
defaults:
  - override /experiment: second_order
  - override /model: smollm3-3b
experiment:
  limit: 40
