# @package _global_
# For whom does quantization change things? The yielding study, at full precision and at 4 bits.
defaults:
  - yielding
  - _self_
  - override /model: smollm3-3b
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      quantization: none,nf4
