"""Starts the jobs of a sweep: here, in other processes or on a cluster."""
