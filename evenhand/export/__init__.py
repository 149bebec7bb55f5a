"""From a stored run to a mended model and its card."""
