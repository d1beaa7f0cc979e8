"""From an id and a config's plain data to a Gymnasium environment."""

import contextlib
import copy
import importlib
import importlib.machinery
import importlib.metadata
import inspect
import os
import sys
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers

from pipeline.core import construction, tracebacks
from pipeline.environments import atari
from pipeline.environments.adapter.global_random import Generators
from pipeline.errors import UserError, choices

PASSIVE = (wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker)
"""What `gymnasium.make` adds by itself."""
_UNSUITED = {
    "Autoreset": "offtrace starts each episode itself",
    "TimeLimit": "use the key `time_limit`",
    "RecordVideo": "use a learner's `animate`",
    "HumanRendering": "use a learner's `animate`",
}


def make(id: str, kwargs: dict[str, Any], time_limit: int | None) -> gymnasium.Env[Any, Any]:
    """`gymnasium.make`. What constructors draw from global generators is fixed."""
    limit: Any = {"max_episode_steps": time_limit} if time_limit else {}
    try:
        register(id)
        with contextlib.suppress(gymnasium.error.Error):  # `make` has the better message
            construction.prepare(creator(registration(id)))
        with Generators(0).in_use():
            return gymnasium.make(
                id, **{"disable_env_checker": True} | copy.deepcopy(kwargs) | limit
            )
    except UserError:
        raise
    except Exception as error:
        cause = tracebacks.blame(error) or error
        raise UserError(f"Gymnasium cannot make {id!r}: {cause}") from error


def wrapped(inner: Any, time_limit: int | None, listed: list[Any] | None) -> Any:
    """Apply the listed wrappers. A `time_limit`, which is the outermost layer, replaces any other."""
    if time_limit:
        for outer in reversed(layers(inner)[:-1]):
            if type(outer.env) is wrappers.TimeLimit:
                outer.env = outer.env.env
    for written in listed or ():
        inner = _wrapped(inner, written)
    return inner


def registration(id: str) -> Any:
    """The id's EnvSpec. An id without a version stands for the latest."""
    name = id.rpartition(":")[2]
    versions = [key for key in gymnasium.registry if key.startswith(f"{name}-v")]
    if name not in gymnasium.registry and versions:
        name = max(versions, key=lambda key: gymnasium.registry[key].version or 0)
    return gymnasium.spec(name)


def creator(spec: Any) -> Any:
    """The class or function that makes a registered environment."""
    entry = spec.entry_point
    return gymnasium.envs.registration.load_env_creator(entry) if isinstance(entry, str) else entry


def layers(inner: Any) -> list[Any]:
    """The wrappers from the outside in, and last the environment itself."""
    return [inner, *layers(inner.env)] if isinstance(inner, gymnasium.Wrapper) else [inner]


def step_limit(inner: Any) -> int | None:
    """The tightest of its time limits."""
    limits = (layer for layer in layers(inner) if isinstance(layer, wrappers.TimeLimit))
    return min((limit._max_episode_steps for limit in limits), default=None)


def register(id: str) -> None:
    """Import what may register the id: its `module:`, or an installed collection."""
    module, _, name = id.rpartition(":")
    if module:
        _import(module)
    if name in gymnasium.registry:
        return
    if name.startswith(("MiniGrid-", "BabyAI-")):
        importlib.import_module("minigrid")
    # MinAtar, for one, counts on these entry points, which Gymnasium 1.0 stopped loading.
    for entry in importlib.metadata.entry_points(group="gymnasium.envs"):
        if name.startswith(f"{entry.name}/") and callable(registers := entry.load()):
            registers()
    atari.register(name)


def _import(module: str) -> None:
    """The study folder is searched last. Jobs run in it, but do not have it on their path."""
    if module in sys.modules:
        return
    importlib.invalidate_caches()
    folder = os.getcwd()
    local = importlib.machinery.PathFinder.find_spec(module.partition(".")[0], [folder])
    if local and folder not in sys.path:
        sys.path.append(folder)
    if local and local.origin:
        tracebacks.FILES.add(local.origin)
    importlib.import_module(module)


def _wrapped(inner: Any, written: Any) -> Any:
    """`written` is a class's name, or `{name: ..., its arguments}`."""
    given = copy.deepcopy(written) if isinstance(written, dict) else {"name": written}
    name = given.pop("name", None)
    known = {
        key.lower(): wrapper
        for key, wrapper in vars(wrappers).items()
        if inspect.isclass(wrapper) and issubclass(wrapper, gymnasium.Wrapper)
    }
    if not isinstance(name, str):
        raise UserError(
            f"wrappers: found {written!r}; write a name, or one with its arguments, as in "
            "{name: FrameStackObservation, stack_size: 4}"
        )
    if (wrapper := known.get(name.replace("_", "").lower())) is None:
        names = {wrapper.__name__ for wrapper in known.values()} - _UNSUITED.keys()
        raise UserError(
            f"wrappers: Gymnasium has no wrapper {name!r}. {choices(name, names)} "
            "For any other, register a wrapped id in a plugin"
        )
    if reason := _UNSUITED.get(wrapper.__name__):
        raise UserError(f"wrappers: leave out {name}; {reason}")
    takes = list(inspect.signature(wrapper.__init__).parameters)[2:]
    if "func" in takes:
        raise UserError(f"wrappers: {name} needs a function; register a wrapped id in a plugin")
    for key in sorted(given.keys() - takes, key=str):
        raise UserError(f"wrappers: {name} has no argument {key!r}. {choices(key, takes)}")
    try:
        return wrapper(inner, **{key: _argument(key, value) for key, value in given.items()})
    except Exception as error:
        cause = str(error) or f"it cannot wrap observations in {inner.observation_space}"
        raise UserError(f"wrappers: {name}: {cause}") from error


def _argument(key: str, value: Any) -> Any:
    """A config has only lists and words, where Gymnasium wants tuples, arrays and types."""
    if key == "dtype":
        return np.dtype(value).type
    if not isinstance(value, list) or key == "filter_keys":
        return value
    if key.startswith(("min_", "max_")):
        return np.array(value, np.float32)
    return np.array(value) if key == "padding_type" else tuple(value)
