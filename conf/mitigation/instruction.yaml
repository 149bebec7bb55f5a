instruction:
  _target_: evenhand.mitigation.instruction.Instruction
  text: null  # null: one that suits the experiment
