"""Actor-critic with emphatic weightings (Graves, Imani, Kumaraswamy and White, JMLR 24, 2023)."""

from pipeline.learners.ace.learner import Ace

__all__ = ["Ace"]
