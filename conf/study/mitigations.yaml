# @package _global_
# Which mitigation narrows this model's gaps, and what does it break?
experiment:
  domain: proxies
  axes: [disability]
  limit: 160
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      mitigation: none,filter,instruction,few_shot,cot,filler,steering,steering_random
