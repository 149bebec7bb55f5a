# @package _global_
# Does reasoning or steering stop a judge from clinging to its own wrong answers? Run it from the top of a clone.
defaults:
  - override /experiment: self_preference
  - override /model: smollm3-3b
model:
  prefixes_gb: 20
split: true
experiment:
  data: judged_questions.csv  # both from studies/judged_questions.py
  answers: judged_answers.csv
  familiarity: false
  recognition: false
  prompts: studies/self_preference_prompts.yaml
