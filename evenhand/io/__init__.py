"""Users' tables, YAML files and pictures, and fitted tensors."""
