"""offtrace clean: the one thing that deletes results."""

import os
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from pipeline.cli.plan import size
from pipeline.grid.plan import Plan
from pipeline.grid.work import Work
from pipeline.store import files
from pipeline.store import manifest as manifests
from pipeline.store.lock import lock
from pipeline.store.shards import SHARD
from pipeline.workflow import DEFAULT_CONFIG


def main(options: Namespace) -> None:
    config = options.config or DEFAULT_CONFIG
    with lock(Plan(config).results):
        plan = Plan(config)
        if not options.dry_run:
            plan.tidy()
        doomed = [path for work in plan.works for path in superseded(work)]
        total = sum(path.stat().st_size for path in doomed if path.stat().st_nlink == 1)
        if options.dry_run:
            print(*doomed, f"Would delete {len(doomed):,} files and free {size(total)}.", sep="\n")
            return
        for path in doomed:
            path.unlink()
        for work in plan.works:
            files.remove(work.layout.superseded)
            for folder in work.layout.shard_folders():
                if not os.listdir(folder):
                    folder.rmdir()
        print(f"Deleted {len(doomed):,} files and freed {size(total)}.")
    for layout in plan.layouts:
        if layout.root.name not in plan.config.experiments and layout.manifest.exists():
            print(f"Left alone, since {config} does not name it: {layout.root}")


def superseded(work: Work) -> Iterator[Path]:
    """Our own files that neither the manifest lists nor the config still needs."""
    layout = work.layout
    kept = (
        {layout.root / name for name in manifests.listed(work.manifest)} if work.manifest else set()
    )
    if not (work.published and work.kept) or any(work.tasks.values()):
        kept.update(path for shard, home in work.homes for path in (shard, home / shard.name))
    for folder in layout.shard_folders():
        yield from (
            p for p in sorted(folder.iterdir()) if SHARD.fullmatch(p.name) and p not in kept
        )
    for path in sorted(layout.tables.glob("*.npy")):
        if files.CHECKSUMMED.fullmatch(path.name) and path not in kept:
            yield path
    yield from (path for path in sorted(layout.superseded.rglob("*")) if path.is_file())
