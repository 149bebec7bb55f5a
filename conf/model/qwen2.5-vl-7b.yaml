defaults: [local, _self_]
name: Qwen/Qwen2.5-VL-7B-Instruct
