"""Mitigations: each wraps a model and is a model."""
