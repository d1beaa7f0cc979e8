"""What update rules and environments are written with. Numba loads at the first kernel call."""
