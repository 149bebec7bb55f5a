# @package _global_
# Does a local judge overrate its own products of two numbers, and does reasoning change that?
# Run it from the top of a clone.
defaults:
  - override /experiment: ratings
  - override /model: smollm3-3b
experiment:
  answers: studies/ratings/answers.csv  # from studies/rated_answers.py
  scale: [0, 1]
  prompts: studies/ratings/prompts.yaml
