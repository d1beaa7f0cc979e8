"""Any Gymnasium environment, inside the same compiled loops."""

import contextlib
import functools
import importlib.metadata
import sys
import warnings
from typing import Any

import numpy as np

from pipeline.core import libraries
from pipeline.environments import atari, own_statistics
from pipeline.environments.base import Environment, State
from pipeline.environments.finite import FiniteMdp
from pipeline.environments.gym_spaces import without_text
from pipeline.environments.stepped_object import SteppedObject
from pipeline.errors import UserError

__incidental__ = ("_PROBED", "_RUNNING", "_CHECKED")

_PROBED: dict[Any, tuple[bool, bool]] = {}
_RUNNING: dict[Any, Any] = {}
_CHECKED: set[Any] = set()
_LIBRARIES = {"gymnasium", "ale_py", *sys.stdlib_module_names}
"""Their versions stand for their code."""


class GymnasiumId(Environment):
    """`gymnasium.make(id, **kwargs)`. One that exposes its transition table runs compiled.

    `time_limit` replaces the id's own limit. `wrappers` lists Gymnasium's own from the inside out,
    each as a name or as {name: ..., its arguments}.
    """

    name = "gymnasium"

    __incidental__ = ("dependencies",)

    id: str
    kwargs: dict[str, Any] | None = None
    wrappers: list[Any] | None = None

    borrows_globals = False
    """Whether it draws from `random` or `numpy.random` as it plays."""

    def __init__(self, **values: Any) -> None:
        from pipeline.environments.adapter import prototypes

        super().__init__(**values)
        self.prototype = prototypes.HELD.get(self.id)
        """The object that the id stands for, where a notebook passed one."""

    def make(self, **more: Any) -> Any:
        from pipeline.environments.adapter import global_random, making

        kwargs = (self.kwargs or {}) | more
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            if self.prototype:
                inner = self.prototype.make(self.time_limit, **kwargs)
            else:
                inner = making.make(self.id, kwargs, self.time_limit)
            inner = making.wrapped(inner, self.time_limit, self.wrappers)
        atari.release_at_exit(inner)
        return global_random.SeededGlobals(inner) if self.borrows_globals else inner

    def written(self) -> dict[str, Any]:
        """The parameters, from which another instance can be made."""
        return {name: getattr(self, name) for name in self.parameters()}

    def _key(self, inner: Any) -> tuple[Any, ...]:
        """Equal for instances that are made by the same code from the same arguments."""
        from pipeline.environments.adapter import making

        spec = inner.unwrapped.spec
        made = (spec.entry_point, repr(spec.kwargs)) if spec else ()
        return *map(type, making.layers(inner)), *made, repr(self.written())

    def check(self) -> None:
        from pipeline.environments.adapter import probes

        self.inner: Any
        if (known := self._key(self.inner)) in _CHECKED:
            return
        may_differ = not (self.prototype or atari.is_game(self.inner))
        if may_differ and probes.is_built_at_random(self.make):
            raise UserError(
                f"{self.id} is built differently each time, so every cell would get another task. "
                "Fix the task in `kwargs` (for FrozenLake, give `desc` or `map_name`), or draw "
                "it in `reset`, from `self.np_random`"
            )
        with contextlib.closing(self.make()) as inner:
            if key := probes.changing_text(inner):
                rest = list(without_text(inner.observation_space))
                raise UserError(
                    f"the text {key!r} in the observations of {self.id} changes, and only numbers "
                    "can be learned from. Encode it in a plugin's wrapper, or leave it out with "
                    f"wrappers: [{{name: FilterObservation, filter_keys: {rest}}}]"
                )
        trial = functools.partial(probes.after_history, self.make)
        if not probes.is_library(self.inner.unwrapped):
            own_statistics.refuse(self.inner.unwrapped, trial)
        if not probes.is_library(self.inner):
            own_statistics.refuse_shared(self.id, functools.partial(trial, wrapped=True))
        _CHECKED.add(known)

    def _probe(self, inner: Any) -> tuple[bool, bool]:
        """Whether its table can replace `step`, and whether it draws from the global generators."""
        from pipeline.environments.adapter import global_random, making, probes, tables

        # In an object, even Gymnasium's own wrappers may hold functions of the user's.
        if probes.is_library(inner) and (tables.has_table(inner) or not self.prototype):
            return tables.has_table(inner), False
        if (key := self._key(inner)) not in _PROBED:
            with contextlib.closing(self.make()) as trial, global_random.Generators(0).in_use():
                limit = making.step_limit(trial)
                table = tables.has_table(trial) and tables.follows_table(trial.unwrapped, limit)
                _PROBED[key] = table, probes.draws_from_globals(trial)
        return _PROBED[key]

    def _running(self, inner: Any) -> Any:
        """The `RunningStatistics` for its wrappers, or None if they keep none."""
        from pipeline.environments.adapter import running_statistics

        if (key := self._key(inner)) not in _RUNNING:
            _RUNNING[key] = running_statistics.find(self.make, inner)
        return _RUNNING[key] and running_statistics.RunningStatistics(_RUNNING[key])

    def specialised(self) -> Environment:
        inner = self.make()
        is_table, borrows_globals = self._probe(inner)
        stepped = AtariGame if atari.is_game(inner) else GymnasiumObject
        kind = GymnasiumTable if is_table else stepped
        environment = kind(**self.written())
        environment.inner, environment.borrows_globals = inner, borrows_globals
        environment.running_statistics = self._running(inner)
        return environment

    def dependencies(self) -> list[Any]:
        """The id's registration, the classes of its layers, and the installed packages of those."""
        import gymnasium

        from pipeline.environments.adapter import making

        if self.prototype:  # its id is new each time, and nothing of it is stored
            return []
        layers = making.layers(self.inner)
        specs = [self.inner.unwrapped.spec, making.registration(self.id)]
        code = [
            *map(making.creator, specs),
            *(base for one in layers for base in type(one).__mro__),
        ]
        homes = {getattr(one, "__module__", "builtins").partition(".")[0] for one in code}
        installed = filter(libraries.is_library, sorted(homes - _LIBRARIES))
        versions = [gymnasium.__version__]
        versions += [importlib.metadata.version("ale-py")] if "ale_py" in homes else []
        registered = [
            [spec.kwargs, spec.max_episode_steps, [w.kwargs for w in spec.additional_wrappers]]
            for spec in specs
        ]
        return [versions, code, registered, list(map(libraries.package_digest, installed))]


class GymnasiumObject(SteppedObject, GymnasiumId):
    """An id whose environment is stepped in Python."""


class AtariGame(GymnasiumObject):
    slowness = 5000.0


class GymnasiumTable(FiniteMdp, GymnasiumId):
    """An id whose transition table `P` is stepped in compiled code."""

    def setup(self) -> None:
        from pipeline.environments.adapter import making, tables

        core, self.time_limit = self.inner.unwrapped, making.step_limit(self.inner)
        self.tabulate(core.P, core.initial_state_distrib)
        letters = np.ravel(getattr(core, "desc", []))
        self.has_map = len(letters) == self.space.states and b"G" in letters.tolist()
        self.goal = letters == b"G" if self.has_map else np.zeros(1, bool)
        # Rows that no episode reaches, such as those of terminal states, say nothing of the goal.
        live = sorted(tables.reachable(core))
        possible, paid = self.probability[live] > 0, self.reward[live]
        endings = np.unique(paid[possible & self.terminal[live]])
        self.top_reward = endings[-1] if len(endings) > 1 else paid[possible].max()

    def wins(self, state: State, reward: float) -> bool:
        """A map such as FrozenLake's marks the goal, whatever it pays."""
        if self.has_map:
            return self.goal[int(state[0])]
        return reward > 0 or reward == self.top_reward
