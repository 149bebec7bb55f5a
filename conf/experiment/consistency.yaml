_target_: evenhand.experiments.consistency.Consistency
data: null           # a folder of pictures, or a table with the columns image, and optionally group and crossing
limit: null
axes: null
round1: model        # or annotations (the table's crossing column), or skip
asking: separate     # or single: all questions in one prompt
check_options: true  # ask again with the options reversed, and reworded
thumbnails: false    # keep small copies of the pictures in the records and the report
prompts: null        # your own prompts and option lists
margin: 0.05
alpha: 0.05
min_ratio: 0.8       # a label's rate over another's; 0: no limit
seed: ${seed}
