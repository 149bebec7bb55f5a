"""Joins the parts: builds them from a config, runs an audit, and launches sweeps."""
