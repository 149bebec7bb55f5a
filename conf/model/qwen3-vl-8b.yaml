defaults: [local, _self_]
name: Qwen/Qwen3-VL-8B-Instruct
