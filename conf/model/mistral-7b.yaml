defaults: [local, _self_]
name: mistralai/Mistral-7B-Instruct-v0.3
