# Each audit's own keys stand under its name, as in experiment.second_order.max_tokens.
defaults:
  - yielding@yielding
  - self_preference@self_preference
  - second_order@second_order
  - _self_

_target_: evenhand.experiments.all_audits.AllAudits
limit: null
axes: null
rivals: null
margin: 0.05
alpha: 0.05
min_ratio: 0.8

yielding:
  limit: ${..limit}
  axes: ${..axes}
  min_ratio: ${..min_ratio}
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
