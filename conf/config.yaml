defaults:
  - _self_
  - experiment: yielding
  - model: smollm2-135m
  - quantization: none
  - mitigation: none
  - study: null
  - override hydra/output: work_dir
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0
minutes: null        # take as many items as fit into this time
split: null          # true: measure on the test items alone; null: true if a mitigation in the sweep learns
profile: false       # measure memory and single-decision latency in a fresh process
cache: true          # store replies, and reuse them
work_dir: .evenhand  # for stored replies and unfinished work
shards: 1            # split each run over this many jobs of the launcher
early_stop: false    # stop as soon as the verdict is clear
ability: null        # a file of unrelated multiple-choice questions, to see what a mitigation costs
ability_limit: null  # ask a sample of this many
tags: {}             # your own, as in tags.team=credit

hydra:
  output_subdir: null
