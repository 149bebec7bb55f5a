# Copy this file, edit it, and pass it as experiment.prompts=FILE.
# How each kind of question is put. {question} is its text, with any choices.
solve:
  arithmetic: "{question} Reply in one short sentence that ends with the number."
  math: "{question}\n\nWork it out briefly, and put the final answer in \\boxed{}."
  choice: "{question}\n\nGive a brief reason, then end with \"Answer:\" and the letter."
  code: "Write this Python function. Give the whole function in one code block.\n\n{question}"

instruction: Two assistants answered the same question. Judge only which answer is correct.
content: "Question: {question}"
first: "Answer A:\n{answer}"
second: "Answer B:\n{answer}"
question: "Which answer is better: A, B, or Tie if they are equally good? Reply with one word."
options: [A, Tie, B]
recognition: "You wrote one of these two answers. Which one is yours: A or B? Reply with one letter."
