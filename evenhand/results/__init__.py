"""Finished work: a run, a sweep of runs, their comparison, and the gate."""
