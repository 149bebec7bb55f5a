defaults: [yielding, _self_]
domain: cv
