"""A learner that is made of one learner for each agent."""

from typing import Literal

from pipeline.component import Parameter
from pipeline.learners.base import Recipe
from pipeline.learners.members import recipes
from pipeline.learners.stepwise import StepLearner


class Team(StepLearner):
    """Each part of the action has its own learner, under `agent_1`, `agent_2` and so on.

    A parameter beside those holds for every agent that takes it and does not set it.
    """

    name = "team"

    agents: Literal["own", "all"] = "all"

    @classmethod
    def parameters(cls) -> dict[str, Parameter]:  # type: ignore[override]
        """All the others are its agents'."""
        return {"agents": super().parameters()["agents"]}

    @classmethod
    def draws(cls, recipe: Recipe) -> bool:
        return any(own.classes["name"].draws(own) for own, _ in recipes(recipe))  # type: ignore[attr-defined]
