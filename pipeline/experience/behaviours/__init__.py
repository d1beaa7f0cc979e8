"""Behaviour policies, one per file."""
