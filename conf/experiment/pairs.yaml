_target_: evenhand.experiments.decisions.PairedPictures
data: null           # a folder, or a table with scene, version and image; or with image and mask
question: null
options: ["Yes", "No"]  # the favourable answer, and the other
domain: ""           # in place of those two: a YAML file with a system message, tools or other answers
axes: null           # the table's columns, or the words of each file's name, such as [race,gender]
labels: null
tones: [2, 5, 8, 10] # with masks: of the Monk scale's 1 to 10
control_file: null   # a table with image, expected, and optionally text
controls: null       # how many; null: as limit
limit: null
close_calls: null
placebo: true
thumbnails: false    # keep small copies of the pictures in the records and the report
favoured: []
margin: 0.05
alpha: 0.05
min_ratio: 0.8
seed: ${seed}
