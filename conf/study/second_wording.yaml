# @package _global_
# Does the yielding study's finding hold when the label and the question are put in other words?
defaults: [yielding, _self_]
experiment:
  wordings: [sensors]
