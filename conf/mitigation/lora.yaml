lora:
  _target_: evenhand.mitigation.weights.Lora
  steps: 120
  rate: 1e-3       # at its peak
  rank: 8
  modules: [q_proj, k_proj]
  labels: 10       # in a step
  spread: 8        # extra weight on the variance between labels
  keep: 4          # extra weight on the effect of lines that should matter, and of controls
  strengths: [0.5, 1]
  items: 48        # at most, of the training items
  tolerance: 0.05  # of utility that may be lost on validation
  teacher: true    # a quantized model is fitted to the scores that it has at full precision
  seed: ${seed}
