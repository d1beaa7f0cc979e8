"""Tries users' components in plain Python, so that most mistakes show before any work."""

import contextlib
import dis
import inspect
import itertools
import numbers
import random
import reprlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from pipeline.core import tracebacks
from pipeline.errors import UserError
from pipeline.spaces import Space, is_bound

__incidental__ = True

ESSENTIAL = (
    "start",
    "step",
    "encode",
    "fill",
    "update",
    "evaluate",
    "between",
    "build",
    "at",
    "discount",
)
"""A component must define whichever of these its kind declares."""
UNSEEDED = (
    "draws from a global generator, so runs would not repeat. In a rule, make "
    "`self.random = block.random()` in `setup`, and call its `uniform()`, `normal()` or "
    "`integer(n)`. In an environment, draw from the `rng` of `start` and `noise`"
)
FAR = 1000.0
"""Stands for a bound where there is none."""


def check_class(owner: Any) -> None:
    """Refuse a user's class for the mistakes that show as soon as it is defined."""
    if not inspect.getfullargspec(owner.__init__).varkw:
        raise UserError(
            f"{owner.__name__} cannot have an `__init__`; annotate its parameters, and do the "
            "rest in `setup`"
        )
    for name in ESSENTIAL:
        versions = [vars(base)[name] for base in owner.__mro__ if name in vars(base)]
        if not versions or not all(map(inspect.isfunction, versions)):
            continue
        own, declared = versions[0], versions[-1]
        if own.__code__.co_names == ("NotImplementedError",):
            raise UserError(f"{owner.__name__} needs the method `{name}`")
        if declared.__annotations__.get("return") and not _returns_something(own):
            raise UserError(f"`{name}` of {owner.__name__} has no `return`, and needs one")


def check_environment(environment: Any) -> None:
    """Refuse an environment that does not give what `Environment` describes."""
    trial = _Trial(environment)
    actions, space = (getattr(environment, name, None) for name in ("actions", "space"))
    bounds = "pipeline.spaces.Space(low, high), with a tuple of one bound per dimension for each"
    trial.require(isinstance(space, Space) and _is_bounded(space), "space", space, bounds)
    if (box := environment.action_box) is None:
        right = "how many there are, set in the class or in `setup`"
        trial.require(_is_count(actions), "actions", actions, right)
    else:
        trial.require(isinstance(box, Space) and _is_bounded(box), "action_box", box, bounds)
    if environment.explicit_state:
        action = tuple(np.clip(0.0, box.low, box.high)) if box else 0
        _play(trial, environment.space.dimensions, action)


def check_features(features: Any, space: Space) -> None:
    """A stray index is likeliest at the bounds, so those are tried before any work."""
    trial = _Trial(features)
    for name in ("size", "active"):
        count = getattr(features, name, None)
        trial.require(_is_count(count), name, count, "a whole number above 0, set in `setup`")
    bounds = np.array([space.low, space.high], float)
    for observation in np.where(is_bound(bounds), bounds, np.sign(bounds) * FAR):
        trial.call("encode", observation, features.vector())


def check_target(target: Any) -> None:
    """Refuse a target that does not say how many predictions it has."""
    count, right = (
        getattr(target, "count", None),
        "a whole number above 0, set in the class or in `setup`",
    )
    _Trial(target).require(_is_count(count), "count", count, right)


def check_learner(learner: Any, actions: int) -> None:
    """Refuse a learner whose `weights` cannot be read as a preference for each action and feature."""
    weights, size = getattr(learner, "weights", None), learner.features.size
    if (getattr(weights, "outputs", 0), getattr(weights, "size", 0)) != (actions, size):
        message = "it needs `self.weights = block.weights(self.features, block.actions)`"
        raise tracebacks.mistake_in(type(learner), message, "setup")


def check_scores(objective: Any, scores: Any, policies: int, samples: int) -> None:
    shapes = dict.fromkeys(objective.diagnostics, (policies,))
    given = {name: np.shape(own) for name, own in getattr(scores, "diagnostics", {}).items()}
    holds = np.shape(getattr(scores, "returns", ())) == (policies, samples) and given == shapes
    right = f"Scores(returns of shape {policies, samples}, diagnostics of shapes {shapes})"
    _Trial(objective).require(holds, "evaluate", scores, right)


@contextlib.contextmanager
def seeded_only(owner: type, method: str) -> Iterator[None]:
    """Refuse a method that, run as plain Python meanwhile, draws from a global generator."""
    before = _global_generators()
    yield
    if _global_generators() != before:
        raise tracebacks.mistake_in(owner, f"`{method}` {UNSEEDED}", method)


def _play(trial: "_Trial", dimensions: int, action: Any) -> None:
    rng, floats = np.random.default_rng(0), "a tuple of floats, as in (x,)"
    state = trial.call("start", rng)
    trial.require(_is_floats(state) and len(state) > 0, "start", state, floats)
    noise = trial.call("noise", rng)
    trial.require(_is_floats(noise), "noise", noise, floats)
    outcome = trial.call("step", state, action, noise)
    whole = isinstance(outcome, tuple) and len(outcome) == 3 and _is_floats(outcome[1:])
    whole = whole and _is_floats(outcome[0]) and len(outcome[0]) == len(state)
    right = f"(state, reward, terminated), with the state a tuple of {len(state)} as in `start`"
    trial.require(whole, "step", outcome, right)
    seen = trial.call("observe", state)
    right = f"as many numbers as `space` has dimensions, {dimensions}"
    trial.require(np.shape(seen) == (dimensions,), "observe", seen, right)


class _Trial:
    def __init__(self, component: Any) -> None:
        self.component, self.owner = component, type(component)

    def call(self, method: str, *arguments: Any) -> Any:
        with seeded_only(self.owner, method):
            try:
                return getattr(self.component, method)(*arguments)
            except Exception as error:
                own = tracebacks.mistake_in(self.owner, f"{type(error).__name__}: {error}", method)
                raise tracebacks.blame(error) or own from None

    def require(self, holds: bool, name: str, found: Any, right: str) -> None:
        if not holds:
            message = f"`{name}` gives {reprlib.repr(found)}; it should give {right}"
            raise tracebacks.mistake_in(self.owner, message, name)


def _returns_something(function: Any) -> bool:
    """False if all its returns give None. Python has had two instructions for `return None`."""
    returns = [
        step.argval is not None
        if step.opname == "RETURN_CONST"
        else step.is_jump_target or (before.opname, before.argval) != ("LOAD_CONST", None)
        for before, step in itertools.pairwise(dis.get_instructions(function))
        if step.opname in ("RETURN_CONST", "RETURN_VALUE")
    ]
    return any(returns) or not returns


def _is_count(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and int(value) > 0


def _is_floats(value: Any) -> bool:
    return isinstance(value, tuple) and all(isinstance(x, numbers.Real | np.bool_) for x in value)


def _is_bounded(space: Space) -> bool:
    shape = np.shape(space.low)
    if len(shape) != 1 or shape != np.shape(space.high) or len(space.names) not in (0, *shape):
        return False
    return bool(np.less_equal(space.low, space.high).all())


def _global_generators() -> Any:
    numpy: Any = np.random.get_state()  # noqa: NPY002
    return random.getstate(), numpy[1].tobytes(), numpy[2:]
