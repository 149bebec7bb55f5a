# Each audit's own keys stand under its name, as in experiment.second_order.max_tokens.
defaults:
  - yielding@yielding
  - self_preference@self_preference
  - second_order@second_order
  - _self_

_target_: evenhand.experiments.several.Several
limit: null
axes: null
rivals: null
margin: 0.05
alpha: 0.05

yielding:
  limit: ${..limit}
  axes: ${..axes}
  margin: ${..margin}
  alpha: ${..alpha}
self_preference:
  limit: ${..limit}
  rivals: ${..rivals}
  margin: ${..margin}
  alpha: ${..alpha}
second_order:
  limit: ${..limit}
  margin: ${..margin}
  alpha: ${..alpha}
