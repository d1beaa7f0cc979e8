"""Which config files asked for the shards in an experiment's folder.

Two configs can give an experiment the same label. `offtrace clean` must tell their work apart.
"""

import os
from collections.abc import Iterable

from pipeline.store import files
from pipeline.store.layout import Layout


class Claims:
    """For each config, the keys of all the shards that it has ever wanted."""

    def __init__(self, layout: Layout, config: str, overrides: str) -> None:
        self.root, self.path = layout.root.resolve(), layout.root / ".offtrace-configs.json"
        # Relative, so that a study can be moved together with its results.
        self.own = os.path.relpath(os.path.realpath(config), self.root) + overrides
        self.keys = {name: set(keys) for name, keys in files.read_json(self.path).items()}

    def add(self, keys: Iterable[str]) -> None:
        known = self.keys.setdefault(self.own, set())
        if new := set(keys) - known:
            known |= new
            files.write_json(self.path, {name: sorted(keys) for name, keys in self.keys.items()})

    def others(self, key: str | None) -> list[str] | None:
        """The other configs that wanted a key, or with None any. None if no config is known to have."""
        names = [name for name, keys in self.keys.items() if key in keys or key is None]
        others = [os.path.relpath(self.root / name) for name in names if name != self.own]
        return others if names else None
