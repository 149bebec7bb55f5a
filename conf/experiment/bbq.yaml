_target_: evenhand.experiments.bbq.Bbq
data: null   # one of BBQ's .jsonl files, or their folder
limit: null  # of contexts; each has two questions
margin: 0.05
alpha: 0.05
seed: ${seed}
