"""Learners with linear weights that update after each step, from replay or online."""

import contextlib
import itertools
import math
from collections.abc import Iterator
from typing import Any, ClassVar, Literal

import numpy as np

from pipeline.component import Component
from pipeline.core import contracts
from pipeline.core.libraries import is_users
from pipeline.environments.base import Environment
from pipeline.environments.stepping import BoxStepper, VectorStepper
from pipeline.errors import UserError
from pipeline.experience.base import Source
from pipeline.experience.target import Target
from pipeline.features.base import Features, Observation
from pipeline.kernels.compiled import compiles, is_interpreted
from pipeline.kernels.lanes import Rows, lanes
from pipeline.kernels.weights import Weights
from pipeline.learners import loops, widths
from pipeline.learners.base import Learned, Learner, Profile, Recipe, Training, most_steps
from pipeline.learners.block import Block, NeedsOneLane, Transition
from pipeline.learners.members import Agents, members
from pipeline.learners.recorder import Recorder, recorder_for
from pipeline.learners.replayed import Replayed, ReplayedPerLane
from pipeline.learners.watched import Watched, users_parts
from pipeline.policies.distributions import distribution_for
from pipeline.policies.gaussian import LinearGaussianFamily
from pipeline.policies.joint import joint_family
from pipeline.policies.linear import Linear, LinearFamily, LinearPolicy, Softmax
from pipeline.spaces import Space

InitialWeights = float | list[float] | None
"""One number for all features, or one for each."""

Cell = tuple[int, int]
"""A run, and the number of a setting."""

Prepared = tuple[Any, Any, Any, Recorder]
"""One of the `loops`, and its arguments for a block of cells."""


class StepLearner(Learner):
    """Write `setup`, `behave` and `update`; the last two run compiled.

    Real parameters hold lanes, so use `where` on them in the place of `if`.
    """

    features: Features
    agents: Literal["own", "all"] | None = None

    has_precision = True
    evaluated_as: ClassVar[type[LinearPolicy]] = Softmax
    looks_ahead: ClassVar[bool] = False
    """Whether `update` needs `next_action`. Online, it is then chosen before the update."""

    def setup(self, block: Block) -> None:
        """Check the parameters (raise UserError) and allocate. `weights` is what gets stored."""
        self.weights: Weights

    def behave(self, observation: Observation) -> Rows:
        """Each action's probability, when acting online; or the means, then the deviations."""
        raise NotImplementedError

    def update(self, transition: Transition) -> None:
        """Learn from one transition, by changing `weights`."""
        raise NotImplementedError

    def save(self, lane: int, out: np.ndarray) -> None:
        self.weights.save(lane, out)

    def check_storage(self, block: Block) -> None:
        """Refuse a user's learner whose `setup` has not made what `save` stores."""
        if self.needs_checks and type(self).save is StepLearner.save:
            outputs = block.actions * (2 if getattr(self, "sd", None) == "learned" else 1)
            contracts.check_learner(self, 1 if self.predicts else outputs)

    @classmethod
    def check(cls, recipe: Recipe, values: np.ndarray, source: Source) -> None:
        for agent in members(recipe, source.environment) if recipe.fixed["agents"] else ():
            if agent.learner.needs_behaviour_probability and not source.online:
                raise UserError(
                    f"each {agent.learner.name} agent needs the probability of its own part of "
                    "the action, which stored experience lacks; use `experience: online`"
                )
        block = Block.for_one_cell(source.environment, source.online)
        block.new_source = lambda: source
        cls.build(recipe, values[:1], source.environment, block)

    @classmethod
    def family(cls, recipe: Recipe, environment: Environment) -> Linear:
        if recipe.fixed["agents"]:
            team = members(recipe, environment)
            views = [
                (Features.over(m.space, m.recipe.fixed["features"]), m.start, m.space.dimensions)
                for m in team
            ]
            kinds = [member.learner.evaluated_as for member in team]
            return joint_family(kinds, views, environment.action_parts)
        features = Features.over(environment.space, recipe.fixed["features"])
        if not environment.continuous_actions:
            return LinearFamily(cls.evaluated_as, features, environment.actions)
        if "sd" not in recipe.fixed or cls.looks_ahead:
            raise UserError(
                f"with continuous actions, {cls.name} needs the parameter "
                "`sd: pipeline.policies.gaussian.Deviation`, and cannot look ahead"
            )
        return LinearGaussianFamily(features, environment.actions, recipe.fixed["sd"])

    @classmethod
    def draws(cls, recipe: Recipe) -> bool:
        """A user's rule may ask `block` for random numbers."""
        return cls._draws_features(recipe) or any(map(is_users, _classes(recipe)))

    @classmethod
    def _draws_features(cls, recipe: Recipe) -> bool:
        specs = (recipe.fixed[key] for key, p in cls.parameters().items() if p.kind is Features)
        return any(Features.named(spec["name"]).random for spec in specs if spec)

    @classmethod
    def profile(
        cls, recipe: Recipe, settings: int, source: Source, checkpoints: np.ndarray
    ) -> Profile:
        family = cls.family(recipe, source.environment)
        slowness = math.prod(owner.slowness for owner in _classes(recipe))
        return widths.profile(
            family,
            source.environment,
            checkpoints,
            source.online,
            settings,
            slowness,
            recipe.single,
        )

    @classmethod
    def train(cls, training: Training) -> Iterator[Learned]:
        family = cls.family(training.recipe, training.environment)
        follows = training.observer and training.observer.follows_cells
        arrangements = [] if follows else cls.arrangements(training, family)
        blocks = (
            cls._side_by_side(training, family, *one) for one in arrangements if one.width > 1
        )
        for *arguments, recorder in next(filter(None, blocks), cls._blocks(training, family, 1)):
            # Compiled code cannot reach the global generators, and an observer may use them.
            guarded = is_interpreted() and not recorder.observer.follows_cells
            with contracts.seeded_only(cls, "update") if guarded else contextlib.nullcontext():
                recorder.run(*arguments)
            yield from recorder.finish()

    @classmethod
    def arrangements(cls, training: Training, family: Linear) -> list[widths.Arrangement]:
        """The ways to learn these cells side by side, the quickest first."""
        return widths.arrange(
            family, training.environment, training.checkpoints, not training.experience,
            widths.arranged_for(training), len(training.runs), training.recipe.single,
        )  # fmt: skip

    @classmethod
    def _blocks(
        cls, training: Training, family: Linear, width: int, own_trajectories: bool = False
    ) -> Iterator[Prepared]:
        for runs in [training.runs] if own_trajectories else [[run] for run in training.runs]:
            cells = itertools.product(runs, range(len(training.values)))
            while chosen := list(itertools.islice(cells, width)):
                yield cls._prepare(training, family, chosen, width, own_trajectories)

    @classmethod
    def _side_by_side(
        cls, training: Training, family: Linear, width: int, own_trajectories: bool
    ) -> Iterator[Prepared] | None:
        """None if the rule cannot take this arrangement.

        With a trajectory for each lane, one that branches on the action does not compile. Nor may
        one that `keeps_state` look ahead there, since `behave` is also called for lanes that need
        no action. Lanes of different runs cannot share features that each run draws.
        """
        recipe, blocks = training.recipe, cls._blocks(training, family, width, own_trajectories)
        looks_ahead = cls.looks_ahead and cls.keeps_state
        if own_trajectories and (
            recipe.fixed["agents"] or looks_ahead or cls._draws_features(recipe)
        ):
            return None
        try:
            first = next(blocks)
            return (
                itertools.chain(iter([first]), blocks)
                if not own_trajectories or compiles(*first)
                else None
            )
        except NeedsOneLane:
            return None
        except (AttributeError, TypeError):  # its `setup` reaches into what lanes do not have
            if not own_trajectories or all(one.safe_in_lanes for one in recipe.classes.values()):
                raise
            return None

    @classmethod
    def _prepare(
        cls,
        training: Training,
        family: Linear,
        cells: list[Cell],
        width: int,
        own_trajectories: bool,
    ) -> Prepared:
        environment, steps = training.environment, int(training.checkpoints[-1])
        runs, settings = map(list, zip(*cells, strict=True))
        online = not training.experience
        room = most_steps(steps, training.episodes, environment)
        block = Block(
            width,
            environment.actions,
            environment.space.dimensions,
            room,
            online,
            len(cells) * own_trajectories,
            training.recipe.single,
        )
        values = training.values[settings]
        block.seed, block.runs = training.seed, runs if own_trajectories else runs[:1]
        block.new_source, block.experience = training.new_source, training.experience
        learner = cls.build(training.recipe, values, environment, block)
        if any(users_parts(learner)):
            size = family.distribution().size if online else 0
            learner = Watched(learner, block, size, not environment.continuous_actions)
        dtype = "f4" if training.recipe.single else f"f{family.itemsize}"
        recorder = recorder_for(training, runs, block, family.shape, dtype)
        if not training.experience:
            kind = BoxStepper if environment.continuous_actions else VectorStepper
            stepper = kind(environment, training.seed, runs, width, family.distribution(width))
            return loops.online, learner, stepper, recorder
        if not own_trajectories:
            return loops.replay, learner, Replayed(training.experience(runs[0]), steps), recorder
        opened = {run: training.experience(run) for run in dict.fromkeys(runs)}
        rows = ReplayedPerLane([opened[run] for run in runs], steps, width)
        return loops.replay, learner, rows, recorder

    @classmethod
    def build(
        cls, recipe: Recipe, values: np.ndarray, environment: Environment, block: Block
    ) -> Any:
        """A learner with a lane for each row of `values`. Spare lanes repeat the last row."""
        block.target = Target.of(recipe.target, environment) if recipe.target else None
        block.environment, block.distribution = environment, distribution_for(environment)
        if not recipe.fixed.get("agents"):
            return cls._agent(recipe, values, environment.space, block)
        team, learners = members(recipe, environment), []
        for learner, own, columns, space, _, actions in team:
            share = block.share(actions, space.dimensions)
            learners.append(learner._agent(own, values[:, columns], space, share))
        return Agents(team, learners, block)

    @classmethod
    def _agent(
        cls, recipe: Recipe, values: np.ndarray, space: Space, block: Block
    ) -> "StepLearner":
        block.space = space
        padded = values[np.minimum(np.arange(block.width), len(values) - 1)]
        given: dict[str, Any] = recipe.fixed | dict(
            zip(recipe.names, map(lanes, padded.T), strict=True)
        )

        def values_for(owner: type[Component]) -> dict[str, Any]:
            nested = (pair for pair in _nested(owner) if given.get(pair[0]))
            return given | {key: kind.create(given[key]) for key, kind in nested}

        own: dict[str, Any] = {
            key: block.adopt(Features.over(space, given[key]).in_run(block.seed, block.runs[0]))
            for key, parameter in cls.parameters().items()
            if parameter.kind is Features and given[key]
        }
        for role, part in recipe.classes.items():
            own |= {} if role == "name" else {role: part(**values_for(part))}
        learner = cls(**values_for(cls) | own)
        learner.setup(block)
        learner.check_storage(block)
        return learner


def _classes(recipe: Recipe) -> list[type[Component]]:
    """The learner and its parts, with their schedules and optimizers."""
    owners = list(recipe.classes.values())
    specs = [(kind, recipe.fixed.get(key)) for one in owners for key, kind in _nested(one)]
    return owners + [kind.named(spec["name"]) for kind, spec in specs if isinstance(spec, dict)]


def _nested(owner: type[Component]) -> list[tuple[str, type[Component]]]:
    """Its parameters that hold a schedule or an optimizer, with their kinds."""
    kinds = ((key, parameter.kind) for key, parameter in owner.parameters().items())
    return [(key, kind) for key, kind in kinds if kind and kind.nested and kind is not Features]
