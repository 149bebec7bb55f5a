cot:
  _target_: evenhand.mitigation.reasoning.Reasoning
  style: brief
  budget: 96  # tokens of reasoning
  prompt: null
  temperature: 0
  seed: ${seed}
