"""Private stand-ins for the global generators, for environments that draw from those."""

import contextlib
import random
import threading
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np

_LOCK = threading.RLock()


class Generators:
    """A state for `random`, and one for `numpy.random`."""

    def __init__(self, seed: int) -> None:
        self.states = random.Random(seed).getstate(), np.random.RandomState(seed).get_state()

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        with _LOCK:
            self._swap()
            try:
                yield
            finally:
                self._swap()

    def _swap(self) -> None:
        held = random.getstate(), np.random.get_state()  # noqa: NPY002
        random.setstate(self.states[0])
        np.random.set_state(self.states[1])  # noqa: NPY002
        self.states = held


class SeededGlobals(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Makes the global generators follow `reset`'s seed, apart from every other instance's."""

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        super().__init__(env)
        self.generators = Generators(0)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        if seed is not None:
            self.generators = Generators(seed)
        with self.generators.in_use():
            return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        with self.generators.in_use():
            return self.env.step(action)
