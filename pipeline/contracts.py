"""Tries users' components in plain Python, since compiled code checks no sizes."""

import numbers
import random
import reprlib
from typing import Any

import numpy as np

from pipeline import mistakes
from pipeline.spaces import Space

FAR = 1000.0
"""Stands for a bound where there is none."""


def check_environment(environment: Any) -> None:
    """Refuse an environment that does not give what `Environment` describes."""
    trial = _Trial(environment)
    actions, space = (getattr(environment, name, None) for name in ("actions", "space"))
    right = "how many there are, set in the class or in `setup`"
    trial.require(_is_count(actions), "actions", actions, right)
    bounds = "pipeline.spaces.Space(low, high), with a tuple of one bound per dimension for each"
    trial.require(isinstance(space, Space) and _is_bounded(space), "space", space, bounds)
    if environment.explicit_state:
        _play(trial, environment.space.dimensions)


def check_features(features: Any, space: Space) -> None:
    """An index past `size` would be written outside the weights. Bounds are where that happens."""
    trial = _Trial(features)
    for name in ("size", "active"):
        count = getattr(features, name, None)
        trial.require(_is_count(count), name, count, "a whole number above 0, set in `setup`")
    bounds = np.array([space.low, space.high], float)
    for observation in np.where(np.abs(bounds) < 1e30, bounds, np.sign(bounds) * FAR):
        x = features.vector()
        x.indices = x.indices.astype(np.int64)
        trial.call("encode", observation, x)
        right = (
            f"indices from 0 to {features.size - 1}, also at {reprlib.repr(observation.tolist())}"
        )
        inside = ((x.indices >= 0) & (x.indices < features.size)).all()
        trial.require(inside, "encode", x.indices.tolist(), right)


def _play(trial: "_Trial", dimensions: int) -> None:
    rng, floats = np.random.default_rng(0), "a tuple of floats, as in (x,)"
    state = trial.call("start", rng)
    trial.require(_is_floats(state) and len(state) > 0, "start", state, floats)
    noise = trial.call("noise", rng)
    trial.require(_is_floats(noise), "noise", noise, floats)
    outcome = trial.call("step", state, 0, noise)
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
        before = _global_generators()
        try:
            result = getattr(self.component, method)(*arguments)
        except NotImplementedError:
            raise mistakes.mistake_in(self.owner, f"it needs the method `{method}`") from None
        except Exception as error:
            own = mistakes.mistake_in(self.owner, f"{type(error).__name__}: {error}", method)
            raise mistakes.blame(error) or own from None
        if _global_generators() != before:
            message = (
                f"`{method}` draws from a global generator, so runs would not repeat; draw from "
                "the `rng` of `start` and `noise` only"
            )
            raise mistakes.mistake_in(self.owner, message, method)
        return result

    def require(self, holds: bool, name: str, found: Any, right: str) -> None:
        if not holds:
            message = f"`{name}` gives {reprlib.repr(found)}; it should give {right}"
            raise mistakes.mistake_in(self.owner, message, name)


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
