defaults: [yielding, _self_]
domain: lending
