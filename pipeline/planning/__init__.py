"""Finds what a config still needs, estimates its cost, and packs it into jobs."""
