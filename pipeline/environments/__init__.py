"""Environments, one per file. Each one holds its dynamics once, for every stage."""
