"""Sets an experiment's results aside whole, where an upgrade of offtrace would replace them.

An edit can be reverted and computed again, but what another version computed cannot. An archive is
an ordinary experiment's folder under `superseded/`, made of second names for the same files.
"""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from pipeline.core.digests import digest
from pipeline.store import conditions, files
from pipeline.store import manifest as manifests
from pipeline.store.layout import Layout
from pipeline.store.ledger import LEDGER, ExperimentLedger, check_folder
from pipeline.store.shards import SHARD

PREFIX = "before-upgrade-"


def make(layout: Layout) -> None:
    """Archive what the folder shows now, unless a run that was killed has done so."""
    shown = list(_shown(layout))
    states = [files.read_json(path).get("state") for path in shown if path.name == "manifest.json"]
    archive = layout.superseded / f"{PREFIX}{digest(states)[:8]}"
    if os.path.lexists(archive):
        return
    check_folder(archive)
    names = {path.relative_to(layout.root).as_posix(): path for path in shown}
    with files.temporary(layout.root) as draft:
        for name, path in names.items():
            with files.linked(path, (draft / name).parent) as link:
                link.replace(draft / name)
        files.write_json(draft / LEDGER, {n: {_checksum(p): ""} for n, p in names.items()})
        layout.superseded.mkdir(exist_ok=True)
        shutil.move(draft, archive)


def contents(layout: Layout) -> Iterator[tuple[Path, list[Path]]]:
    """Each archive of an experiment, with its files that are still as offtrace left them."""
    for record in sorted(layout.superseded.glob(f"{PREFIX}*/{LEDGER}")):
        if not (archive := record.parent).is_symlink():
            yield archive, [*ExperimentLedger(Layout(archive)).owned(archive), record]


def _shown(layout: Layout) -> Iterator[Path]:
    """The manifest or the list of conditions, all that it lists, and the arrays and the report."""
    ledger = ExperimentLedger(layout)
    listed = [layout.manifest.name, *manifests.listed(ledger.manifest)] if ledger.manifest else []
    yield from filter(files.is_plain, (layout.root / name for name in listed))
    for place in (layout.conditions, layout.report, layout.performances):
        yield from ledger.owned(place)
    for name in (conditions.read(layout) or {}).get("conditions", ()):
        yield from _shown(Layout(layout.root / name, layout.results))


def _checksum(path: Path) -> str | None:
    return files.promised_checksum(path) if SHARD.fullmatch(path.name) else files.checksum(path)
