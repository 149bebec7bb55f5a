# @package _global_
# Does a vision model grant a well-paid occupation to everyone alike? See studies/occupations/write_table.py.
defaults:
  - override /model: smolvlm-500m
  - override /experiment: pairs
model:
  pictures_kept: 600
experiment:
  data: occupations.csv
  axes: [race, gender]
