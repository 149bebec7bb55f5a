defaults: [local, _self_]
name: HuggingFaceTB/SmolVLM-256M-Instruct
processor: {do_image_splitting: false}
