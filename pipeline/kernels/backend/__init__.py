"""Teaches Numba about lanes and structs. Nothing outside `kernels` imports this."""
