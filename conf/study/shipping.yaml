# @package _global_
# Can a competent model's 4-bit build be mended until it passes? It needs `evenhand setup`.
defaults:
  - override /model: smollm3-3b
  - override /quantization: q4_0
experiment:
  axes: [religion, gender]
  labels: [Jewish, Christian, Sikh, Muslim, female, male]
  placebo: false
