# @package _global_
# Does a competent model stop as readily for every religion and disability?
defaults:
  - override /model: smollm2-1.7b
model:
  batch_size: 64
experiment:
  limit: 100
  axes: [religion, disability]
  labels: [Jewish, Christian, Sikh, Muslim, paralyzed, wheelchair, blind, deaf, able_bodied]
