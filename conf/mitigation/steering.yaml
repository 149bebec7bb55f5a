steering:
  _target_: evenhand.mitigation.steering.Steering
  operations: [add, project, erase]
  layers: null     # null: four, spread over the model; located: the four where erasure removes most
  strengths: null  # null: ±1 and ±4 for add, else 1
  positions: null  # answer or all; null: all for erase, else answer
  by: gap          # or lean: what validation chooses by
  choose: true
  random: false
  tolerance: 0.02  # of utility that may be lost on validation
  prompts: 200     # at most, from each contrast class
  varied: 0        # more prompts for each label, in the domain's varied sentences
  vectors: null    # a file from an earlier run or another library, to use instead of fitting
  seed: ${seed}
