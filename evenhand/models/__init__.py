"""Back ends that answer requests, each in a folder. What they share lies beside those."""
