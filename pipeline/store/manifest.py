"""manifest.json: the one file that says which others are current."""

import json
from typing import Any

from pipeline.errors import UserError
from pipeline.store import files
from pipeline.store.layout import FORMAT, Layout

Manifest = dict[str, Any]


def read(layout: Layout) -> Manifest | None:
    """None if it is missing or damaged; the next run then writes it again."""
    try:
        manifest: Manifest = json.loads(layout.manifest.read_text(encoding="utf-8"))
        version = manifest["format"]
    except (OSError, ValueError, KeyError, TypeError):
        return None
    if version != FORMAT:
        raise UserError(
            f"{layout.root} holds results of format {version}, and this offtrace reads format "
            f"{FORMAT}; upgrade offtrace"
        )
    return manifest


def write(layout: Layout, manifest: Manifest) -> None:
    files.write_json(layout.manifest, {"format": FORMAT} | manifest, indent=1)


def tables(manifest: Manifest) -> list[str]:
    """The index and performance tables, relative to the experiment's folder."""
    entries = manifest["learners"].values()
    return [entry[key] for entry in entries for key in ("index", "performance") if entry[key]]


def listed(manifest: Manifest) -> list[str]:
    """Every shard and table that the manifest refers to."""
    entries = manifest["learners"].values()
    shards = [name for entry in entries for name in entry["policies"] + entry["evaluations"]]
    return [*filter(None, manifest["experience"]), *shards, *tables(manifest)]
