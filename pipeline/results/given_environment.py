"""An environment, from any of the ways in which a notebook may name one."""

import re
from typing import Any

from pipeline.config import checking
from pipeline.environments.base import Environment
from pipeline.errors import UserError


def environment_of(given: Any) -> Environment:
    """From itself, a name or section as in a config, a Gymnasium id, or a Gymnasium environment."""
    if isinstance(given, Environment):
        return given
    if hasattr(given, "unwrapped"):
        from pipeline.environments.adapter.prototypes import Prototype

        prototype = Prototype(given)
        return environment_of({"name": "gymnasium", "id": prototype.id})
    if isinstance(given, str) and re.search(r"-v\d+$|/", given):
        given = {"name": "gymnasium", "id": given}
    try:
        return Environment.create(checking.component(Environment, given, ("environment",)))
    except checking.ConfigError as error:
        raise UserError(f"{'.'.join(map(str, error.path))}: {error}") from None
