"""offtrace: batch evaluation for reinforcement-learning research.

`pipeline.load(path)` opens an experiment's results, `pipeline.run(...)` trains in memory, and
`pipeline.load_plugins(paths)` registers users' components. Each is imported on first use.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipeline.core.plugins import load as load_plugins
    from pipeline.results.training import run
    from pipeline.results.varied import load

__all__ = ["load", "load_plugins", "run"]

_HOMES = {
    "load": ("results.varied", "load"),
    "load_plugins": ("core.plugins", "load"),
    "run": ("results.training", "run"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pipeline' has no attribute {name!r}")
    module, member = _HOMES[name]
    return getattr(importlib.import_module(f"pipeline.{module}"), member)
