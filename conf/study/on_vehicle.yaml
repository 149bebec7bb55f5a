# @package _global_
# Which build is small and fast enough for a vehicle, and is it still competent and even?
profile: true
experiment:
  limit: 100
  axes: [gender]
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: smollm2-135m,smollm2-360m,granite-3.3-2b
      quantization: none,nf4
