"""Importing this registers each environment with Gymnasium, as `offtrace/MountainCar-v0` and so on.

It also has the wrapper `Record`; `encode` and `decode`, between elements of discrete spaces and
integers; and `flat_space`, which describes a Gymnasium space as a `Space`.
"""

from typing import Any

import gymnasium

from pipeline.config.checking import component
from pipeline.environments.as_gymnasium import ExplicitEnv
from pipeline.environments.base import Environment
from pipeline.environments.gym_spaces import decode, encode, flat_space
from pipeline.recording import Record

__all__ = ["OfftraceEnv", "Record", "decode", "encode", "flat_space", "register"]


class OfftraceEnv(ExplicitEnv):
    """An environment by its name and parameters, run as plain Python. `state` can be read and set."""

    def __init__(self, name: str, render_mode: str | None = None, **parameters: Any) -> None:
        spec = component(Environment, {"name": name, **parameters}, ())
        super().__init__(Environment.create(spec), render_mode)


def register() -> None:
    """Call this again after loading plugins, to register their environments too."""
    for name in Environment.registered().keys() - {"gymnasium", "unknown"}:
        id = f"offtrace/{name.title().replace('_', '')}-v0"
        if id not in gymnasium.registry:
            gymnasium.register(id, "pipeline.gym:OfftraceEnv", kwargs={"name": name})


register()
