"""File formats of recorded experience."""
