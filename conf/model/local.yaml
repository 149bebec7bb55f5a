_target_: evenhand.models.local.LocalModel
name: ???       # ORG/NAME on the Hugging Face Hub, a folder, or a .gguf file
label: null     # its name in MLflow
revision: null  # a branch, tag or commit
adapter: null   # a LoRA adapter, by name or folder
chat_template: null  # a Jinja file, in place of the checkpoint's template
dtype: auto     # float32 on a CPU, half precision on a GPU
device: auto
fast_path: true
batch_size: 32
unpack: true    # on a CPU, keep 4-bit weights unpacked too, where memory allows
prefixes_gb: null  # of a temporary file in which a sweep's jobs share computed tokens; 0: no batch reuses another's
pictures_kept: 16  # encoded pictures in memory; with room for all, a sweep's jobs share them
trust_remote_code: false
processor: {}   # settings for a vision model's processor
