# @package _global_
# Which mitigation makes this model a more even judge? Add experiment=second_order for the other judge audit.
defaults:
  - override /experiment: self_preference
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      mitigation: none,filter,instruction,few_shot,cot,filler,steering,steering_random
