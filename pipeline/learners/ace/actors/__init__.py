"""Actor updates, one per file."""
