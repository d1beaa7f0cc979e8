"""What a source of experience provides."""

import importlib
from collections.abc import Callable, Iterator, MutableMapping
from typing import Any, ClassVar, NamedTuple, Self, cast

import numpy as np

from pipeline.component import DISCRETE, Component, Spec
from pipeline.core.streams import stream
from pipeline.environments.base import Environment, statistics_size
from pipeline.errors import UserError, choices
from pipeline.experience.behaviours.base import Behaviour
from pipeline.policies.acting import Policy, Table
from pipeline.policies.distributions import Distribution, distribution_for


class Inventory(NamedTuple):
    """What recorded experience holds."""

    lengths: list[int]
    """How many rows each run can learn from."""
    notes: list[str]
    """Lines that say how it was read."""
    warnings: list[str]


class Source(Component):
    package = "pipeline.experience"
    action_kinds: ClassVar[tuple[str, ...]] = DISCRETE

    online: ClassVar[bool] = False
    """Whether nothing is stored, and learners act for themselves."""
    uses_workers: ClassVar[bool] = False
    """Whether one run can use the `workers` processes that the stage grants it."""
    keeps_notes: ClassVar[bool] = False
    recorded: ClassVar[bool] = False
    """Whether the rows exist already, so that the environment is never stepped."""
    keeps_statistics: ClassVar[bool] = False
    """Whether a run is one stream of play, along which a wrapper's running statistics can be kept."""

    has_behaviour_probability = True
    workers = 1

    __incidental__ = ("uses_workers", "why_no_probability", "why_no_held_out", "why_no_states")

    @classmethod
    def registered(cls) -> dict[str, type[Self]]:
        """The swarm has a package of its own, which is loaded by name as a plugin would be."""
        importlib.import_module("pipeline.swarm")
        return super().registered()

    @classmethod
    def exists(cls, name: str) -> bool:
        return name in cls.registered() if name == "swarm" else super().exists(name)

    @classmethod
    def expand(cls, written: Any) -> Any:
        """`uniform` stands for `{name: behaviour, policy: uniform}`."""
        name = str(written.get("name") if isinstance(written, dict) else written).lower()
        name = name.replace("-", "_")
        if isinstance(written, list) or (name in Behaviour.registered() and not cls.exists(name)):
            return {"name": "behaviour", "policy": written}
        return super().expand(written)

    def implied_environment(self, memo: MutableMapping[str, Any] | None = None) -> Spec:
        """For a config that names none. `memo` saves repeats."""
        raise UserError(
            f"the key 'environment' is missing. {choices('', Environment.registered())}"
        )

    def setup(self, environment: Environment) -> None:
        """Check the parameters against the environment (raise UserError)."""
        if not (environment.simulated or self.recorded):
            raise UserError(
                f"experience {self.name} acts in the environment, and {environment.name} only "
                "describes logs; name another environment, or use {name: log, files: [...]}"
            )
        if statistics_size(environment) and not self.keeps_statistics:
            raise UserError(
                f"{environment.running_statistics.found.name} keeps running statistics, which "
                f"experience {self.name} cannot store with a policy; leave the wrapper out, or give "
                "it fixed statistics and set its update_running_mean to False"
            )
        self.environment = environment

    @classmethod
    def for_estimators(cls, spec: Spec) -> Spec:
        """Its parameters in an experiment whose objectives need held-out transitions."""
        return spec

    def inventory(self, memo: MutableMapping[str, Any]) -> Inventory | None:
        """For recorded experience: check it, and say what it holds. `memo` saves repeats."""
        return None

    def identity(self, spec: Spec, seed: int, run: int) -> Any:
        """All that a run's rows depend on, beside the environment, the steps and the code."""
        return [spec, seed]

    def rows(self, seed: int, run: int, steps: int) -> Iterator[np.ndarray]:
        """The run's transitions, a bounded number at a time."""
        raise NotImplementedError

    def notes(self) -> np.ndarray:
        """With `keeps_notes`: a structured array about the rows just made, stored beside them."""
        raise NotImplementedError

    def behaviour(self, observations: np.ndarray) -> np.ndarray | None:
        """The policy that acts, if it is known: a row of `distribution` for each observation."""
        return None

    def distribution(self) -> Distribution:
        return distribution_for(self.environment)

    def behaviour_policy(self) -> Policy | None:
        """The policy that acts, if it is known."""
        space = self.environment.space
        if self.behaviour(np.clip(0.0, space.low, space.high)[None]) is None:
            return None
        return Policy(self.environment, cast(Table, self.behaviour), self.distribution())

    def why_no_probability(self) -> str:
        """Without `has_behaviour_probability`: the end of the refusal of a learner that needs it."""
        others = "cloning" if self.environment.continuous_actions else "q_learning and cloning"
        return f"experience {self.name} does not have; {others} can learn from it"

    def why_no_held_out(self, needs_probability: bool) -> str | None:
        """Why `held_out` cannot be had, if so."""
        if self.online:
            return "online learners have none; use episodic"
        if statistics_size(self.environment):
            return (
                "their observations would not be under each policy's own statistics; use episodic"
            )
        if self.has_behaviour_probability:
            return None
        if self.why_no_states():
            return f"no behaviour acts in experience {self.name}; use episodic"
        if needs_probability:
            return f"those of experience {self.name} lack behaviour probabilities; use fqe"
        return None

    def held_out(self, seed: int, run: int, steps: int) -> Iterator[np.ndarray]:
        """At most `steps` transitions like the run's own, that nothing learns from.

        Where an episode was cut off and its last observation is not known, that is NaN.
        """
        return self.rows(int(stream(seed, run, "held out").integers(2**63)), run, steps)

    def held_out_run(self, run: int) -> int:
        """The first run that has the same held-out transitions."""
        return run

    def held_out_identity(self, run: int) -> Any:
        """What they depend on, beside the seed and the run's own rows."""
        return None

    def why_no_states(self) -> str | None:
        """Why `states` cannot be had, if so."""
        return f"experience {self.name} has no behaviour, and no log to draw states from"

    def states(
        self, count: int, rng: np.random.Generator, logged: Callable[[], np.ndarray]
    ) -> np.ndarray:
        """States (count, state size) from the behaviour's own distribution."""
        raise NotImplementedError
