"""Scene sets for the yielding audit."""
