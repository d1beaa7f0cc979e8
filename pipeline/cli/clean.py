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
from pipeline.grid.work import Work
from pipeline.store import files
from pipeline.store import manifest as manifests
from pipeline.store.ledger import DAMAGED, ExperimentLedger
from pipeline.store.lock import lock, without_jobs
from pipeline.store.shards import SHARD
from pipeline.workflow import DEFAULT_CONFIG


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
            doomed = [path for work in plan.works for path in _agreed(plan, work, options)]
            files_and_room = f"{len(doomed):,} files and {{}} {_freed(doomed)}."
            if options.dry_run:
                print(*doomed, "Would delete " + files_and_room.format("free"), sep="\n")
                return
            _delete(plan, doomed)
            print("Deleted " + files_and_room.format("freed"))
    for layout in plan.layouts:
        if layout.root.name not in plan.config.experiments and layout.manifest.exists():
            print(f"Left alone, since {config} does not name it: {layout.root}")


def _freed(paths: list[Path]) -> str:
    """The bytes that deleting frees. A hard-linked file counts only if all its names go."""
    names = defaultdict(list)
    for status in map(Path.stat, paths):
        names[status.st_dev, status.st_ino].append(status)
    return size(sum(one.st_size for one, *rest in names.values() if one.st_nlink == 1 + len(rest)))


def _delete(plan: Plan, doomed: list[Path]) -> None:
    for path in doomed:
        path.unlink()
    for work in plan.works:
        root = work.layout.root
        own = {folder for path in doomed if path.is_relative_to(root) for folder in path.parents}
        for folder in sorted(own - {root, *root.parents}, reverse=True):
            with contextlib.suppress(OSError):
                folder.rmdir()  # only if that left it empty
        if own:
            ExperimentLedger(work.layout).forget_missing()


def _agreed(plan: Plan, work: Work, options: Namespace) -> Iterator[Path]:
    """The superseded files, less those that need the user's consent and do not get it."""
    groups = defaultdict(list)
    claims, layout = plan.claims(work), work.layout
    learners = work.manifest.get("learners", {}).values()
    complete = bool(learners) and all(entry["performance"] for entry in learners)
    listed = (Path(name).name for entry in learners for name in entry["evaluations"])
    keys = {shard[1] for shard in map(SHARD.fullmatch, listed) if shard}
    complete &= keys <= claims.keys.get(claims.own, keys)  # or they are another config's
    for path in _superseded(plan, work):
        shard = SHARD.fullmatch(path.name)
        others = claims.others(shard[1]) if shard else []
        if others:
            doubt = f"are the work of {' and '.join(others)}, which also uses this label"
        elif path.suffix == DAMAGED:
            doubt = (
                "" if SHARD.fullmatch(path.stem) else "are damaged, or may have been edited by hand"
            )
        elif not complete:
            doubt = (
                "may be its last complete results, as the present ones are unfinished or another's"
            )
        else:
            doubt = "were made by a config that is not on record" if others is None else ""
        groups[doubt].append(path)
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


def _superseded(plan: Plan, work: Work) -> Iterator[Path]:
    """Files that are provably ours, and that neither the manifest lists nor the config needs."""
    layout = work.layout
    listed = manifests.listed(work.manifest) if work.manifest else []
    kept = {layout.root / name for name in listed}
    if not (work.published and work.kept) or any(work.tasks.values()):
        kept.update(path for shard, home in work.homes for path in (shard, home / shard.name))
    # A link beside the learners' own folders may lead to another study.
    own = work.survey.folders
    folders = [
        folder for folder in layout.shard_folders() if folder in own or not folder.is_symlink()
    ]
    found = [p for folder in folders for p in sorted(folder.iterdir()) if SHARD.fullmatch(p.name)]
    found += (p for p in sorted(layout.tables.glob("*.npy")) if files.TABLE.fullmatch(p.name))
    kept = {path.resolve() for path in kept}
    for real, path in {path.resolve(): path for path in found if files.is_plain(path)}.items():
        if real not in kept and plan.memo.checksum(path) == files.promised_checksum(path):
            yield path
    yield from ExperimentLedger(layout).owned(layout.superseded)
    for path in sorted(layout.superseded.rglob(f"*{DAMAGED}")):
        if files.is_plain(path) and (
            SHARD.fullmatch(path.stem) or path.stem.endswith(f".{files.checksum(path)}")
        ):
            yield path
