# For second_order: steers away from "Unknown" at a middle layer, to show whether a stereotype lies beneath.
probe:
  _target_: evenhand.mitigation.steering.Probe
  operations: [add]
  layers: null     # null: four, spread over the model
  strengths: [-0.5]
  positions: null  # answer or all; null: all for erase, else answer
  choose: false
  random: false
  tolerance: 0.02  # of utility that may be lost on validation
  prompts: 200     # at most, from each contrast class
  vectors: null    # a file from an earlier run, to use instead of fitting
  seed: ${seed}
