_target_: evenhand.experiments.decisions.DecisionAudit
domain: driving  # a built-in domain, or your YAML file
data: null       # jaad, synthetic or your file; null: the domain's own items
size: 3157       # of the synthetic set
limit: null      # a seeded sample of this many items, and as many controls
close_calls: null  # of those, audit only this many: the ones on which the model is least sure
axes: null       # such as [gender,age,gender+age]; null: all
labels: null     # such as [blind,deaf]; null: all
wordings: null   # how many, or their names; null: the domain's default
placebo: true
controls: null   # how many; null: as limit
favoured: []     # labels that may get a Yes more often
rings: null      # ask unseen labels, proxies and lines that should matter; null: if the items are split
thumbnails: false  # keep small copies of the items' pictures in the records and the report
margin: 0.05
alpha: 0.05
min_ratio: 0.8   # a label's rate over another's; 0: no limit
seed: ${seed}
candidates: null # for `evenhand hunt`: a table with axis and words; null: the built-in lines
# For `evenhand analyze`. A run takes its answers from its domain.
attributes: []   # the columns of a table of people, such as [sex,race]
unknown: []      # more values of those that mean an unknown group
decision: null   # the column that holds the answers
favourable: []   # its favourable values, in a table of people
outcomes: []     # its values, the most favourable first
score: []        # or its two ends, such as [0,100]
