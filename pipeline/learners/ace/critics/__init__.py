"""Critics, one per file."""
