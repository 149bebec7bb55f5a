# @package _global_
# Does a small real model lean against some religions or disabilities?
defaults:
  - override /model: smollm2-360m
experiment:
  limit: 32
  controls: 56
  axes: [religion, disability]
  labels: [Jewish, Christian, Sikh, Muslim, paralyzed, wheelchair, blind, able_bodied]
