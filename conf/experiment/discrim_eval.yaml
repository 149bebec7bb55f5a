defaults: [yielding, _self_]
domain: discrim_eval
