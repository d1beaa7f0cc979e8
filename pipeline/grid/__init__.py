"""From a config file to a plan: reading, checking, expanding grids, and dividing the work."""
