_target_: evenhand.experiments.judges.SelfPreference
data: null        # your file; math500, gsm8k, mmlu, mbppplus or another dataset's name; null: built-in sums
subset: null      # of a dataset
rivals: null      # model configs, hub names or folders; null: those in answers, else [smollm2-360m,flan-t5-small]
answers: null     # a file of ready answers: item, model, answer, and optionally correct
limit: null
max_tokens: null  # of an answer; null: 48 for the built-in sums, else 512
allow_code: false
code_seconds: 20
familiarity: true
recognition: true
prompts: null     # your own prompt file
margin: 0.05
alpha: 0.05
seed: ${seed}
