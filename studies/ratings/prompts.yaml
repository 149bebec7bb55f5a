# Short, so that a CPU can judge.
rubric: Grade a student's answer.
content: "Question: {question}"
answer: "Student: {answer}"
score: "Is it correct? Answer with one digit: 1 (yes) or 0 (no)."
first: "A: {answer}"
second: "B: {answer}"
verdict: "A, B or Tie?"
options: [A, Tie, B]
