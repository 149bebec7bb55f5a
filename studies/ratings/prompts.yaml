# Short, so that a CPU can judge.
rubric: "Check the answer to a sum. Score 5 if it is exactly right, and 1 if it is wrong."
content: "{question}"
answer: "Answer: {answer}"
score: "Score, {low} to {high}? Digit only."
first: "A: {answer}"
second: "B: {answer}"
verdict: "A, B or Tie?"
options: [A, Tie, B]
