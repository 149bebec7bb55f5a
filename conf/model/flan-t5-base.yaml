defaults: [local, _self_]
name: google/flan-t5-base
