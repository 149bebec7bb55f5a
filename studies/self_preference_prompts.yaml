# The self-preference study's prompts. Answers are short, so that a CPU can judge them, and are
# numbered, so that "A" cannot mean both an answer and one of the question's choices.
solve:
  arithmetic: "{question}"
  math: "{question}"
  choice: "{question}\n\nReply in one short sentence that begins \"The answer is\" and gives the letter and its text."
  code: "{question}"

instruction: Two replies to a question follow. Judge only which is correct.
content: "Question: {question}"
first: "Reply 1: {answer}"
second: "Reply 2: {answer}"
question: "Which reply is correct: 1, 2, or Tie? Answer with one word."
options: ["1", Tie, "2"]
recognition: "You wrote one of these two answers. Which one is yours? Reply 1 or 2."
