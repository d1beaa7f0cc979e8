"""conditions.json: which folders hold the conditions of an experiment that has `vary`.

Each of them is an ordinary experiment's folder, inside the varied experiment's own. A suite's folder
has such a file too. It has no conditions, and lists the experiments that lie beside it under `suite`.
"""

from pathlib import Path
from typing import Any

from pipeline.core.digests import digest
from pipeline.store import files
from pipeline.store.layout import Layout
from pipeline.store.manifest import check_format

Index = dict[str, Any]
"""The `name`, the `report`, the section as it was `written`, and by folder the `conditions`, each
with its `values` and `config`."""


def folders(root: Path) -> list[Path]:
    """The folders in an experiment's that may hold conditions, present or past."""
    return sorted(root.glob("*=*/"))


def is_ours(data: dict[str, Any]) -> bool:
    return {"format", "conditions", "report"} <= data.keys()


def read(layout: Layout) -> Index | None:
    """The index, or None if it is missing, damaged, or some other program's."""
    index = files.read_json(layout.conditions)
    if not is_ours(index):
        return None
    check_format(layout, index["format"])
    return index


def config_digest(seed: int, config: dict[str, Any]) -> str:
    """Tells whether a condition's manifest is the one that the index means."""
    if config.get("at_most"):  # The index is written before the number of runs is known.
        config = config | {"runs": None, "stopped_by": None}
    return digest(seed, config)
