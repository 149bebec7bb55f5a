# model.name=FILE.gguf works alone. Choose model=gguf as well to change these.
_target_: evenhand.models.gguf.GgufModel
name: ???
label: null
adapter: null
context: 4096
arguments: []  # for llama-server
