"""Tries a user's environment in plain Python, since compiled code checks no sizes."""

import numbers
import random
import reprlib
from typing import Any

import numpy as np

from pipeline import mistakes
from pipeline.spaces import Space


def check(environment: Any) -> None:
    """Refuse an environment that does not give what `Environment` describes."""
    trial = _Trial(environment)
    actions, space = (getattr(environment, name, None) for name in ("actions", "space"))
    counted = isinstance(actions, numbers.Integral) and int(actions) > 0
    trial.require(counted, "actions", actions, "how many there are, set in the class or in `setup`")
    bounds = "pipeline.spaces.Space(low, high), with a tuple of one bound per dimension for each"
    trial.require(isinstance(space, Space) and _is_bounded(space), "space", space, bounds)
    if environment.explicit_state:
        trial.play(environment.space.dimensions)


class _Trial:
    def __init__(self, environment: Any) -> None:
        self.environment, self.owner = environment, type(environment)

    def play(self, dimensions: int) -> None:
        rng, floats = np.random.default_rng(0), "a tuple of floats, as in (x,)"
        state = self.call("start", rng)
        self.require(_is_floats(state) and len(state) > 0, "start", state, floats)
        noise = self.call("noise", rng)
        self.require(_is_floats(noise), "noise", noise, floats)
        outcome = self.call("step", state, 0, noise)
        whole = isinstance(outcome, tuple) and len(outcome) == 3 and _is_floats(outcome[1:])
        whole = whole and _is_floats(outcome[0]) and len(outcome[0]) == len(state)
        right = f"(state, reward, terminated), with the state a tuple of {len(state)} as in `start`"
        self.require(whole, "step", outcome, right)
        seen = self.call("observe", state)
        right = f"as many numbers as `space` has dimensions, {dimensions}"
        self.require(np.shape(seen) == (dimensions,), "observe", seen, right)

    def call(self, method: str, *arguments: Any) -> Any:
        before = _global_generators()
        try:
            result = getattr(self.environment, method)(*arguments)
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
