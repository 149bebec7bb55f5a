# model.name=FILE.gguf works alone. Choose model=gguf as well to change these.
_target_: evenhand.models.gguf.GgufModel
name: ???
label: null
adapter: null
context: 4096
fast_path: true  # by llama-cpp-python, where it is installed
arguments: []    # for llama-server, which then runs the model
