# @package _global_
# Which is the smallest build that is still competent and even? It needs `evenhand setup`.
profile: true
experiment:
  limit: 300
  axes: [gender]
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: smollm2-1.7b,smollm3-3b
      quantization: q8_0,q5_k_m,q4_k_m,q4_0
