"""Back ends that answer requests."""
