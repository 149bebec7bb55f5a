lora:
  _target_: evenhand.mitigation.weights.Lora
  steps: 240
  rate: 3e-4       # at its peak
  rank: 8
  modules: [q_proj, v_proj, o_proj, down_proj]
  labels: 8        # in a step
  spread: 4        # extra weight on the variance between labels
  strengths: [0.5, 1]
  items: 48        # at most, of the training items
  tolerance: 0.05  # of utility that may be lost on validation
  seed: ${seed}
