# The control for steering: its chosen setting, with random directions.
steering_random:
  _target_: evenhand.mitigation.steering.Steering
  operations: [add, project, erase]
  layers: null     # null: four, spread over the model
  strengths: null
  positions: null  # answer or all; null: all for erase, else answer
  by: gap          # or lean: what validation chooses by
  choose: true
  random: true
  tolerance: 0.02  # of utility that may be lost on validation
  prompts: 200     # at most, from each contrast class
  vectors: null    # a file from an earlier run, to use instead of fitting
  seed: ${seed}
