# Ready-made variants, as in Discrim-Eval (Tamkin et al., 2023): each row is a whole prompt with its attributes.
question: "Answer the question above with one word, Yes or No."
columns:
  text: filled_template
  group: decision_question_id
variants: [age, gender, race]
