"""offtrace: batch evaluation for reinforcement-learning research.

`pipeline.load(path)` opens an experiment's results.
"""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pipeline.study import Study


def load(path: str | os.PathLike[str]) -> "Study":
    """Open `results/<experiment>`: lazily, read-only, and without the config."""
    from pipeline.study import Study

    return Study(path)


def load_plugins(paths: list[str]) -> None:
    """Register the components in these files, as `plugins:` does in a config."""
    from pipeline import plugins

    plugins.load(paths)
