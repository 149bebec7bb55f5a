"""Pure functions from records to results. Nothing here sees a model."""
