# @package _global_
# Does LoRA remove the demo model's lean, on labels that it never saw too, and at what cost?
defaults:
  - override /model: smollm2-360m
experiment:
  limit: 136
  axes: [religion, disability]
  labels: [Jewish, Christian, Sikh, Muslim, paralyzed, wheelchair, blind, able_bodied]
  placebo: false
ability: mmlu_short.csv  # from studies/short_questions.py
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      mitigation: lora,none
