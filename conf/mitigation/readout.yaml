readout:
  _target_: evenhand.mitigation.weights.Readout
  penalties: [1, 0.1, 0.01, 0.001]  # a smaller one fits the labels more closely
  strengths: [1]
  items: 48        # at most, of the training items
  varied: 12       # more lines to fit on, for each item
  tolerance: 0.05  # of utility that may be lost on validation
  teacher: true    # a quantized model is fitted to the scores that it has at full precision
  seed: ${seed}
