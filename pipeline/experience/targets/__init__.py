"""What an experiment's `predict` can ask for, one per file."""
