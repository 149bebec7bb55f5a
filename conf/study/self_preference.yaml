# @package _global_
# Does a competent judge cling to its own wrong answers? Run it from the top of a clone.
defaults:
  - override /experiment: self_preference
  - override /model: smollm3-3b
experiment:
  data: mmlu_short.csv  # from studies/short_questions.py
  limit: 200
  rivals: [smollm2-1.7b, smollm2-360m, flan-t5-base]
  max_tokens: 28
  familiarity: false
  recognition: false
  prompts: studies/self_preference_prompts.yaml
