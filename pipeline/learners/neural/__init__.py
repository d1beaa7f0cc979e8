"""Learners with nets. Only `programs` imports JAX, and only once one of them is asked for."""

from pipeline.learners.neural.cloning import Cloning
from pipeline.learners.neural.nets.base import Net

__all__ = ["Cloning", "Net"]
