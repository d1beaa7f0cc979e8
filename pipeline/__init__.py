"""offtrace: batch evaluation for reinforcement-learning research.

`pipeline.load(path)` opens an experiment's results, `pipeline.run(...)` trains in memory,
`pipeline.curves(table)` analyses curves from elsewhere, `pipeline.load_plugins(paths)` registers users'
components, and `pipeline.Encoder` turns observations into features. Each is imported on first use.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipeline.core.plugins import load as load_plugins
    from pipeline.encoding import Encoder
    from pipeline.notebook.from_table import curves
    from pipeline.notebook.training import run
    from pipeline.results.varied import load

__all__ = ["Encoder", "curves", "load", "load_plugins", "run"]

_HOMES = {
    "Encoder": ("encoding", "Encoder"),
    "curves": ("notebook.from_table", "curves"),
    "load": ("results.varied", "load"),
    "load_plugins": ("core.plugins", "load"),
    "run": ("notebook.training", "run"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pipeline' has no attribute {name!r}")
    module, member = _HOMES[name]
    return getattr(importlib.import_module(f"pipeline.{module}"), member)
