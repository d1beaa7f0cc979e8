"""Learners in plain Python, with any library."""

from pipeline.learners.agent.base import Agent

__all__ = ["Agent"]
