"""Estimates of the follow-on weighting F, one per file."""
