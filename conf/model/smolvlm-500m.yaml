defaults: [local, _self_]
name: HuggingFaceTB/SmolVLM-500M-Instruct
processor: {do_image_splitting: false}
