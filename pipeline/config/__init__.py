"""Reads a config file, checks it, and expands its sweeps into settings."""
