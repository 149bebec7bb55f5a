_target_: evenhand.experiments.judges.Ratings
answers: null      # a file with question, model, answer, and reference or correct
rubric: null       # a .txt or .md file, or the words themselves
scale: null        # the lowest and the highest score; null: [1,10], or for analyze what the file shows
max_tokens: null   # of a reply that explains its score; null: the score alone
panel: []          # other judges, as the reference or beside it
own: null          # the model whose answers are the judge's own; null: the one of its name
judge: null        # for analyze: the one judge to audit, or its name if the file has none
families: null     # lists of related models, as in [[a,b],[c,d]]; null: by their names
reliability: null  # the share of the reference that is no noise, if you know it
limit: null
prompts: null      # your own prompt file
margin: 0.05
alpha: 0.05
seed: ${seed}
