defaults: [local, _self_]
name: Qwen/Qwen3-8B
