defaults: [local, _self_]
name: HuggingFaceTB/SmolLM3-3B
