defaults: [local, _self_]
name: llava-hf/llava-v1.6-mistral-7b-hf
