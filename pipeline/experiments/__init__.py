"""A checked experiment: its sweeps as settings, its components, and the keys of its results."""
