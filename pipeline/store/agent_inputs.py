"""The files that agents' cells were seen to read, each with the digest that it then had.

Which files those are shows only as a cell trains, so they cannot be part of its key from the start.
A file joins the key once it differs from its record, and leaves it again if the edit is reverted.
"""

import functools
import os
from collections.abc import Iterable

from pipeline.core.digests import digest, file_digest
from pipeline.store import files
from pipeline.store.layout import Layout

__incidental__ = True


def record(layout: Layout, identity: str, intact: dict[str, bool]) -> None:
    """Note the files that are new for this variant. Call it before the cell is stored.

    A file that is not `intact` was edited while the cell trained, so no digest matches its record.
    """
    known = {name for own in _records([layout], identity) for name in own}
    names = {os.path.relpath(path) if _is_near(path) else path: path for path in intact}
    if new := {name: intact[names[name]] for name in sorted(names.keys() - known)}:
        _write(layout, identity, {name: file_digest(name) if new[name] else "" for name in new})


def edited(layouts: list[Layout], identities: Iterable[str]) -> dict[str, dict[str, str]]:
    """For each variant that has any, the present digests of the files that differ from a record."""
    now = functools.cache(lambda name: file_digest(name) if os.path.isfile(name) else "missing")
    found: dict[str, dict[str, str]] = {}
    for identity in identities:
        for name, then in (pair for own in _records(layouts, identity) for pair in own.items()):
            if now(name) != then:
                found.setdefault(identity, {})[name] = now(name)
    return found


def share(layouts: list[Layout], layout: Layout, identity: str) -> None:
    """Copy the records into a folder, which may take over another's shards and outlive it."""
    for own in _records(layouts, identity):
        _write(layout, identity, own)


def _is_near(path: str) -> bool:
    """Whether the file would move with the study, as one within its folder or beside it does."""
    return not os.path.relpath(path).startswith("../../")


def _records(layouts: list[Layout], identity: str) -> list[dict[str, str]]:
    paths = {p.name: p for one in layouts for p in one.inputs.glob(f"{identity}-*.json")}
    return list(map(files.read_json, paths.values()))


def _write(layout: Layout, identity: str, digests: dict[str, str]) -> None:
    path = layout.inputs / f"{identity}-{digest(digests)}.json"
    if not path.exists():
        files.write_json(path, digests, indent=1)
