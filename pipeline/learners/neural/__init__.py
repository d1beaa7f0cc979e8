"""Learners with neural nets. JAX is imported only once one of them is asked for."""

from pipeline.learners.neural.a2c import A2c
from pipeline.learners.neural.cloning import Cloning
from pipeline.learners.neural.nets.base import Net

__all__ = ["A2c", "Cloning", "Net"]
