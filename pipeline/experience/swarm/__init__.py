"""Planned experience: Fractal Monte Carlo, and the ways to read its tree."""

from pipeline.experience.swarm.source import SwarmSource

__all__ = ["SwarmSource"]
