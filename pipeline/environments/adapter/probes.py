"""Short episodes that find out how an environment really behaves."""

import collections
import contextlib
import copy
import pickle
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from pipeline.core.definitions import attributes_of
from pipeline.environments.adapter.global_random import Generators
from pipeline.environments.adapter.making import layers, step_limit
from pipeline.environments.gym_spaces import decode, flat_space, leaves, text_keys
from pipeline.environments.own_statistics import EPISODE, HISTORY, TRIAL

SEED = 1
SHORT, LONG = 100, 2000
REPEATS = 5
"""Enough that noise from an unseeded generator hardly passes for a fixed task."""
INSTANCES, SECONDS = 20, 1.0
"""How many to compare at most, and how long to go on making them."""


def is_library(inner: Any) -> bool:
    """Whether all of it is Gymnasium's or ALE's own code."""
    return all(type(one).__module__.startswith(("gymnasium.", "ale_py.")) for one in layers(inner))


def draws_from_globals(inner: Any) -> bool:
    generators = Generators(SEED)
    before = pickle.dumps(generators.states)
    with generators.in_use():
        collections.deque(play(inner, SHORT), 0)
    return pickle.dumps(generators.states) != before


def description(inner: Any) -> dict[str, Any]:
    """What a new instance does in a short seeded trial, and what its layers then hold, by label.

    Numbers in the trial are rounded, since processors differ in the last bits of `exp` or `sin`.
    """
    with Generators(SEED).in_use():
        steps = record(inner, SHORT)
        collections.deque(play(inner, 0), 0)  # back to the start, which took less arithmetic
    numbers = [np.ravel(leaf) for step in steps for leaf in step]
    rounded = [one.astype(np.float32) if one.dtype.kind == "f" else one for one in numbers]
    found = {f"a trial of {type(inner.unwrapped).__name__}": rounded}
    for layer in layers(inner):
        only_times = type(layer).__name__ == "RecordEpisodeStatistics"
        for name, value in () if only_times else attributes_of(layer):
            if name not in ("spec", "_cached_spec"):  # the registration counts as code
                found.setdefault(f"{type(layer).__name__}.{name}", []).append(value)
    return found


def after_history(
    make: Callable[[], Any], history: int | None, wrapped: bool = False
) -> np.ndarray:
    """A `Trial` of the environment, by default from beneath its wrappers."""
    with contextlib.closing(make()) as inner, Generators(SEED).in_use():
        core = inner if wrapped else inner.unwrapped
        if history:
            collections.deque(play(core, HISTORY, history, step_limit(inner) or 1000), 0)
        steps = (step for step in play(core, TRIAL, limit=EPISODE) if step[0] is not None)
        return np.array([np.hstack(list(map(floats, leaves(step[1:3])))) for step in steps])


def floats(leaf: Any) -> np.ndarray:
    """Text counts as nothing."""
    flat = np.ravel(leaf)
    return flat.astype(np.float64) if flat.dtype.kind in "biuf" else np.zeros(0)


def changing_text(inner: Any) -> str | None:
    """The key of a text in the observations that is not always the same."""
    for key in text_keys(inner.observation_space):
        starts = (seen for seed in range(20) for _, seen, *_ in play(inner, 0, seed))
        texts = {seen[key] for seen in starts} | {seen[key] for _, seen, *_ in play(inner, SHORT)}
        if len(texts) > 1:
            return key
    return None


def is_built_at_random(make: Callable[[], Any]) -> bool:
    """Whether an instance repeats itself from one seed, while another one behaves otherwise.

    The difference may lie far from the start, so one whose attributes differ plays for longer.
    """
    began = time.monotonic()
    with contextlib.closing(make()) as first:
        attributes = _attributes(first)
    for number in range(INSTANCES):
        with contextlib.closing(make()) as other:
            steps = LONG if _attributes(other) != attributes else 0 if number else SHORT
        if steps and _differ(make, steps):
            return True
        if time.monotonic() - began > SECONDS:
            break
    return False


def _differ(make: Callable[[], Any], steps: int) -> bool:
    for part in (lambda inner: inner, lambda inner: inner.unwrapped):  # wrappers may keep state
        with contextlib.closing(make()) as one, contextlib.closing(make()) as other:
            first = record(part(one), steps)
            if record(part(other), steps) == first:
                return False
            if all(record(part(one), steps) == first for _ in range(REPEATS)):
                return True
    return False


def _attributes(inner: Any) -> dict[str, bytes]:
    collections.deque(play(inner, 0), 0)
    return pickled(vars(inner.unwrapped))


def pickled(attributes: dict[str, Any]) -> dict[str, bytes]:
    """The pickles of those values that can be pickled."""
    found = {}
    for name, value in attributes.items():
        with contextlib.suppress(Exception):
            found[name] = pickle.dumps(value)
    return found


def record(inner: Any, steps: int) -> list[Any]:
    """Copied as it goes, since an environment may change its observation in place."""
    return [[np.array(leaf).tolist() for leaf in leaves(step)] for step in play(inner, steps)]


def play(inner: Any, steps: int, seed: int = SEED, limit: int = 1000) -> Iterator[tuple[Any, ...]]:
    """(None, observation) at each start, then (action, observation, reward, terminated, truncated).

    An error just ends the play: the real work will meet it too, and report it in full.
    """
    with contextlib.suppress(Exception):
        space, elapsed = inner.action_space, 0
        yield None, inner.reset(seed=seed)[0]
        for action, taken in _random_actions(space, steps, seed):
            observation, reward, terminated, truncated, _ = inner.step(taken)
            yield action, observation, reward, terminated, truncated
            elapsed += 1
            if terminated or truncated or elapsed == limit:
                elapsed = 0
                yield None, inner.reset()[0]


def _random_actions(space: Any, steps: int, seed: int) -> Iterator[tuple[int, Any]]:
    """Each action's number, or 0 for a continuous one, and the action as Gymnasium takes it."""
    if (flat := flat_space(space)).discrete:
        numbers = np.random.default_rng(seed).integers(flat.states, size=steps).tolist()
        return ((number, decode(space, number)) for number in numbers)
    space = copy.deepcopy(space)
    space.seed(seed)
    return ((0, space.sample()) for _ in range(steps))
