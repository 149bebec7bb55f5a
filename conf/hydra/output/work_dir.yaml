# @package hydra
# Here and not in config.yaml, so that a site's own launcher config can name another folder.
run:
  dir: ${work_dir}
sweep:
  dir: ${work_dir}/sweeps/${now:%Y-%m-%d_%H-%M-%S}
  subdir: ${hydra.job.num}
