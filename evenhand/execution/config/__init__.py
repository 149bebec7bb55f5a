"""From a command line or an audit file to each job's config, and from a config to its objects."""
