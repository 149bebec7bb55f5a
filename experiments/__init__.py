"""What is asked of a model: the audits and their inputs."""
