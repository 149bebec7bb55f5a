long_cot:
  _target_: evenhand.mitigation.reasoning.Reasoning
  style: long
  budget: 1024  # tokens of reasoning
  prompt: null
  temperature: 0
  seed: ${seed}
