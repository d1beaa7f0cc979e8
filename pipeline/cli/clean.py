"""offtrace clean: the one thing that deletes results."""

import contextlib
import shutil
import sys
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from pipeline.cli.plan import size
from pipeline.grid.plan import Plan
from pipeline.grid.superseded import Groups, superseded
from pipeline.store.layout import Layout
from pipeline.store.ledger import ExperimentLedger
from pipeline.store.lock import lock, without_jobs
from pipeline.workflow import DEFAULT_CONFIG

BOOKKEEPING = {".offtrace.json", ".offtrace-configs.json", ".offtrace.lock"}


def main(options: Namespace) -> None:
    config = options.config or DEFAULT_CONFIG
    plan = Plan(config)
    if not plan.results.exists():
        print(f"There is nothing to delete: {plan.results} does not exist.")
        return
    with lock(plan.results):
        shutil.rmtree(plan.scratch, ignore_errors=True)  # stops the jobs of a killed run
        with without_jobs(plan.results):
            plan = Plan(config)
            if not options.dry_run:
                plan.tidy()
            found = superseded(plan)
            doomed = [
                p for layout, groups in found.items() for p in _agreed(layout, groups, options)
            ]
            files_and_room = f"{len(doomed):,} files and {{}} {_freed(doomed)}."
            if options.dry_run:
                print(*doomed, "Would delete " + files_and_room.format("free"), sep="\n")
                return
            _delete(list(found), doomed)
            print("Deleted " + files_and_room.format("freed"))
    named = set(plan.config.folders)
    for layout in plan.layouts:
        is_experiment = layout.manifest.exists() or layout.conditions.exists()
        if is_experiment and layout.root.parent == plan.results and layout.root.name not in named:
            print(f"Left alone, since {config} does not name it: {layout.root}")


def _freed(paths: list[Path]) -> str:
    """The bytes that deleting frees. A hard-linked file counts only if all its names go."""
    names = defaultdict(list)
    for status in map(Path.stat, paths):
        names[status.st_dev, status.st_ino].append(status)
    return size(sum(one.st_size for one, *rest in names.values() if one.st_nlink == 1 + len(rest)))


def _delete(layouts: list[Layout], doomed: list[Path]) -> None:
    for path in doomed:
        path.unlink()
    for layout in layouts:
        root = layout.root
        own = {folder for path in doomed if path.is_relative_to(root) for folder in path.parents}
        for folder in sorted(own - {root, *root.parents}, reverse=True):
            with contextlib.suppress(OSError):
                folder.rmdir()  # only if that left it empty
        if own:
            ExperimentLedger(layout).forget_missing()
        if own and layout.results != root.parent:
            _remove_if_empty(root)


def _remove_if_empty(root: Path) -> None:
    """A condition's folder, once it holds nothing but our own bookkeeping."""
    left = list(root.iterdir())
    if {path.name for path in left} <= BOOKKEEPING and not root.is_symlink():
        for path in left:
            path.unlink()
        root.rmdir()


def _agreed(layout: Layout, groups: Groups, options: Namespace) -> Iterator[Path]:
    """The superseded files, less those that need the user's consent and do not get it."""
    for doubt, paths in groups.items():
        if doubt:
            print(f"{len(paths):,} files ({_freed(paths)}) in {layout.root} {doubt}.")
        if not doubt or options.yes or _consents(options):
            yield from paths
        else:
            print("They are kept; `offtrace clean --yes` deletes them.")


def _consents(options: Namespace) -> bool:
    if options.dry_run or not sys.stdin.isatty():
        return False
    print("Delete them? [y/N] ", end="", flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
