defaults: [yielding, _self_]
domain: winogender
