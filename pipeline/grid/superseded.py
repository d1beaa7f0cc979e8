"""The files that a config no longer needs, and any reason to ask before deleting them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from pipeline.grid.plan import Plan
from pipeline.grid.work import Work
from pipeline.store import archive, conditions, files
from pipeline.store import manifest as manifests
from pipeline.store.claims import Claims
from pipeline.store.layout import Layout
from pipeline.store.ledger import DAMAGED, ExperimentLedger
from pipeline.store.shards import SHARD

Groups = dict[str, list[Path]]
"""Files by the doubt about them, which is empty for those that can just go."""


def superseded(plan: Plan) -> dict[Layout, Groups]:
    """The files to delete, by folder: each experiment's, and those of conditions that were dropped."""
    found = {}
    for work in plan.works:
        paths = _ours(plan, work.layout, _kept(work), work.survey.folders)
        found[work.layout] = _grouped(paths, plan.claims(work.layout), _complete(plan, work))
    tops = {w.layout.root: [w] for w in plan.works if w.layout.root.parent == plan.results}
    for root, works in (tops | {one.layout.root: one.works for one in plan.varied}).items():
        complete = all(work.published and _complete(plan, work) for work in works)
        for layout, left in _left_behind(plan, root):
            found[layout] = _grouped(left, plan.claims(layout), complete, layout.root != root)
        for folder, archived in archive.contents(Layout(root)):
            layout = next((one for one in found if one.root == root), Layout(root))
            doubt = f'are results of an earlier offtrace, which pipeline.load("{folder}") opens'
            found.setdefault(layout, {})[doubt] = archived
    return found


def _left_behind(plan: Plan, root: Path) -> Iterator[tuple[Layout, list[Path]]]:
    """The folders of an experiment's past conditions, and its own if it has since got `vary`."""
    present = {work.layout.root.resolve() for work in plan.works}
    needed = {shard for work in plan.works for shard, _ in work.homes}
    listed = conditions.read(Layout(root)) or {"conditions": {}}
    for folder in (root, *(one for one in conditions.folders(root) if not one.is_symlink())):
        ledger = ExperimentLedger(layout := Layout(folder, plan.results))
        # What a manifest or an index still shows stays, until a run has replaced that.
        shown = ledger.manifest if folder == root else folder.name in listed["conditions"]
        if not shown and folder.resolve() not in present:
            paths = list(_ours(plan, layout, needed, []))
            # A copy that the user made of a condition's folder has another name than its manifest.
            if folder != root and ledger.manifest:
                if not ledger.manifest["name"].endswith(f"/{folder.name}"):
                    continue
                paths += [layout.manifest, *ledger.owned(folder)]
            yield layout, list(dict.fromkeys(paths))


def _complete(plan: Plan, work: Work) -> bool:
    """Whether the manifest describes finished results, and those of this config."""
    claims, learners = plan.claims(work.layout), work.manifest.get("learners", {}).values()
    listed = (Path(name).name for entry in learners for name in entry["evaluations"])
    keys = {shard[1] for shard in map(SHARD.fullmatch, listed) if shard}
    own = keys <= claims.keys.get(claims.own, keys)  # or they are another config's
    return own and bool(learners) and all(entry["performance"] for entry in learners)


def _grouped(paths: Iterable[Path], claims: Claims, complete: bool, whole: bool = False) -> Groups:
    """The paths by the reason to ask first. If the `whole` folder goes, so does every config's work in it."""
    groups = defaultdict(list)
    for path in paths:
        shard = SHARD.fullmatch(path.name)
        others = claims.others(shard[1]) if shard else claims.others(None) if whole else []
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
    return groups


def _kept(work: Work) -> set[Path]:
    """What the manifest lists, or the config needs."""
    listed = manifests.listed(work.manifest) if work.manifest else []
    kept = {work.layout.root / name for name in listed}
    if not (work.published and work.kept) or any(work.tasks.values()):
        kept.update(path for shard, home in work.homes for path in (shard, home / shard.name))
    return kept


def _ours(plan: Plan, layout: Layout, kept: set[Path], own: list[Path]) -> Iterator[Path]:
    """Shards, tables and retired files that are provably ours, but for the `kept`."""
    # A link beside the learners' `own` folders may lead to another study.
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
