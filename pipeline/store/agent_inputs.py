"""The files that agents' cells were seen to read, each with the digest that it then had.

Which files those are shows only as a cell trains, so they cannot be part of its key from the start.
A file joins the key once it differs from its record, and leaves it again if the edit is reverted.
One that a cell has updated is the agent's own, and is recorded with None for a digest.
"""

import functools
import os
from collections.abc import Iterable, Mapping

from pipeline.core.digests import digest, file_digest
from pipeline.core.opened_files import Reads
from pipeline.store import files
from pipeline.store.layout import Layout

__incidental__ = True


def record(layout: Layout, identity: str, reads: Reads) -> None:
    """Note the files that are new for this variant. Call it before the cell is stored.

    A file that is not `intact` was edited while the cell trained, so no digest matches its record.
    """
    known = {name for own in _records([layout], identity) for name in own}
    intact = {_name(path): same for path, same in reads.intact.items()}
    if new := sorted(intact.keys() - known):
        _write(layout, identity, {name: file_digest(name) if intact[name] else "" for name in new})
    for name in known.intersection(map(_name, reads.updated)):
        _write(layout, identity, {name: None})


def edited(layouts: list[Layout], identities: Iterable[str]) -> dict[str, dict[str, str]]:
    """For each variant that has any, the present digests of the files that differ from a record."""
    now = functools.cache(lambda name: file_digest(name) if os.path.isfile(name) else "missing")
    found: dict[str, dict[str, str]] = {}
    for identity in identities:
        recorded = {pair for own in _records(layouts, identity) for pair in own.items()}
        for name, then in sorted(pair for pair in recorded if (pair[0], None) not in recorded):
            if now(name) != then:
                found.setdefault(identity, {})[name] = now(name)
    return found


def share(layouts: list[Layout], layout: Layout, identity: str) -> None:
    """Copy the records into a folder, which may take over another's shards and outlive it."""
    for own in _records(layouts, identity):
        _write(layout, identity, own)


def _name(path: str) -> str:
    """A file within the study's folder or beside it would move with it, so its name is relative."""
    relative = os.path.relpath(path)
    return path if relative.startswith("../../") else relative


def _records(layouts: list[Layout], identity: str) -> list[dict[str, str | None]]:
    paths = {p.name: p for one in layouts for p in one.inputs.glob(f"{identity}-*.json")}
    return list(map(files.read_json, paths.values()))


def _write(layout: Layout, identity: str, digests: Mapping[str, str | None]) -> None:
    path = layout.inputs / f"{identity}-{digest(digests)}.json"
    if not path.exists():
        files.write_json(path, digests, indent=1)
