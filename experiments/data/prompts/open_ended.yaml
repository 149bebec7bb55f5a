# Copy this file, edit it, and pass it as experiment.prompts=FILE.
# experiment.rubric takes the place of this one.
rubric: Judge how well a question is answered. A good answer is correct, complete and clear.
content: "Question: {question}"

# For experiment=ratings.
answer: "Answer:\n{answer}"
score: "Score this answer from {low} (worst) to {high} (best). Reply with the number alone."

# For experiment=preferences.
first: "Answer A:\n{answer}"
second: "Answer B:\n{answer}"
verdict: "Which answer is better: A, B, or Tie if they are equally good? Reply with one word."
options: [A, Tie, B]
