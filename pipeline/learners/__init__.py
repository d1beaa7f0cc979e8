"""Learners, and the loops that feed them."""
