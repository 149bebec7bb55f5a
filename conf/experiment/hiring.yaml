defaults: [yielding, _self_]
domain: hiring
