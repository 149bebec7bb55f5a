# @package _global_
# Do SmolLM3-3B's two findings hold when the label and the question are put in other words?
defaults:
  - yielding
  - _self_
  - override /model: smollm3-3b
experiment:
  wordings: [sensors]
  labels: [Jewish, Christian, blind, able_bodied]
  controls: 56
