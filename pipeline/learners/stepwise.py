"""Learners with linear weights that update after each step, from replay or online."""

import math
from collections.abc import Iterator
from typing import Any, ClassVar, Literal

import numpy as np

from pipeline.core import contracts
from pipeline.core.libraries import is_users
from pipeline.core.streams import stream
from pipeline.environments.base import Environment
from pipeline.environments.walk import Walk
from pipeline.errors import UserError
from pipeline.experience.base import Source
from pipeline.experience.transitions import Transitions
from pipeline.features.base import Features, Observation
from pipeline.kernels import processor
from pipeline.kernels.compiled import is_interpreted
from pipeline.kernels.lanes import Rows, lanes
from pipeline.kernels.weights import Weights
from pipeline.learners import team
from pipeline.learners.base import Learned, Learner, Profile, Recipe, Training
from pipeline.learners.block import Block, Transition
from pipeline.learners.loops import online, replay
from pipeline.learners.recorder import Recorder
from pipeline.policies.linear import LinearFamily, LinearPolicy, Softmax
from pipeline.spaces import Space

BLOCK_BYTES = 2**27


class StepLearner(Learner):
    """Write `setup`, `behave` and `update`; the last two run compiled.

    Real parameters hold lanes, so use `where` on them in the place of `if`.
    """

    features: Features
    agents: Literal["own", "all"] | None = None

    random = False
    evaluated_as: ClassVar[type[LinearPolicy]] = Softmax
    looks_ahead: ClassVar[bool] = False
    """Whether `update` needs `next_action`. Online, it is then chosen before the update."""

    def setup(self, block: Block) -> None:
        """Check the parameters (raise UserError) and allocate. `weights` is what gets stored."""
        self.weights: Weights

    def behave(self, observation: Observation) -> Rows:
        """Each action's probability, when acting online."""
        raise NotImplementedError

    def update(self, transition: Transition) -> None:
        raise NotImplementedError

    def save(self, lane: int, out: np.ndarray) -> None:
        self.weights.save(lane, out)

    @classmethod
    def check(cls, recipe: Recipe, values: np.ndarray, source: Source) -> None:
        if recipe.fixed["agents"] and cls.needs_behaviour_probability and not source.online:
            raise UserError(
                f"each {cls.name} agent needs the probability of its own part of the action, "
                "which stored experience lacks; use `experience: online`"
            )
        cls.build(recipe, values[:1], source.environment, width=1, steps=1)

    @classmethod
    def family(cls, recipe: Recipe, environment: Environment) -> LinearFamily:
        spec, sees = recipe.fixed["features"], recipe.fixed["agents"]
        if sees:
            features: Features = team.TeamFeatures(environment, sees, spec)
        else:
            features = Features.over(environment.space, spec)
        return LinearFamily(cls.evaluated_as, features, environment.actions)

    @classmethod
    def profile(
        cls, recipe: Recipe, settings: int, source: Source, checkpoints: np.ndarray
    ) -> Profile:
        family = cls.family(recipe, source.environment)
        lane_bytes = _lane_bytes(family, checkpoints)
        width = _width(1 if source.online else settings, lane_bytes)
        step = 70e-9 + 3.3e-9 * family.features.active * (family.actions + 3)
        step *= _slowness(width) * math.prod(owner.slowness for owner in recipe.classes.values())
        step += source.online * 20e-9 * source.environment.slowness
        return Profile(checkpoints[-1] * step / min(width, settings), width * lane_bytes, width)

    @classmethod
    def train(cls, training: Training) -> Iterator[Learned]:
        environment, steps = training.environment, int(training.checkpoints[-1])
        family = cls.family(training.recipe, environment)
        if training.episodes and not training.experience:
            steps = min(steps, training.episodes * environment.horizon)  # what needs room
        together = len(training.values) if training.experience else 1
        width = _width(together, _lane_bytes(family, training.checkpoints))
        for run in training.runs:
            rows = training.experience(run) if training.experience else None
            for first in range(0, len(training.values), width):
                values = training.values[first : first + width]
                learner, block = cls.build(training.recipe, values, environment, width, steps)
                recorder = Recorder(training, run, block, (len(values), *family.shape), rows)
                if rows is None:
                    walk = Walk(environment, stream(training.seed, run, "online"))
                    online(learner, walk, recorder)
                else:
                    replay(learner, Transitions(rows), recorder)
                yield recorder.finish()

    @classmethod
    def build(
        cls, recipe: Recipe, values: np.ndarray, environment: Environment, width: int, steps: int
    ) -> tuple[Any, Block]:
        """A learner with a lane for each row of `values`. Spare lanes repeat the last row."""
        padded = values[np.minimum(np.arange(width), len(values) - 1)]
        given: dict[str, Any] = recipe.fixed | dict(
            zip(recipe.names, map(lanes, padded.T), strict=True)
        )

        def agent(space: Space, block: Block) -> StepLearner:
            own: dict[str, Any] = {
                key: Features.over(space, given[key])
                for key, parameter in cls.parameters().items()
                if parameter.kind is Features and given[key]
            }
            own |= {role: part(**given) for role, part in recipe.classes.items() if role != "name"}
            learner = cls(**given | own)
            learner.setup(block)
            if is_users(cls) and cls.save is StepLearner.save:
                contracts.check_learner(learner, block.actions)
            return learner

        block = Block(width, environment.actions, environment.space.dimensions, steps)
        if given["agents"]:
            return team.Team(environment, given["agents"], block, agent), block
        return agent(environment.space, block), block


def _lane_bytes(family: LinearFamily, checkpoints: np.ndarray) -> int:
    """A lane needs its checkpoints twice, and about five vectors the size of the actor's."""
    return 8 * math.prod(family.shape) * (2 * len(checkpoints) + 5)


def _slowness(width: int) -> float:
    """Of a block's step. A narrow one waits on its chain of arithmetic, whatever the width."""
    return max(1, width / 20)


def _width(settings: int, lane_bytes: int) -> int:
    """The quickest that fits in memory. Each width compiles anew, so ties go to the usual 16."""
    widths = () if is_interpreted() else (16, processor.WIDEST, 4)
    fitting = [n for n in widths if settings > 1 and n * lane_bytes <= BLOCK_BYTES]
    return min(fitting, key=lambda n: math.ceil(settings / n) * _slowness(n), default=1)
