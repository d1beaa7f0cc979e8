"""Proof of which files offtrace wrote, so that it never overwrites, moves or deletes another.

Shards and tables prove it by the checksum in their name. A file with a fixed name, such as
summary.csv, has its checksum entered in `.offtrace.json` before it is put in place.
"""

import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from pipeline.errors import UserError
from pipeline.store import files
from pipeline.store import manifest as manifests
from pipeline.store.layout import Layout

Checksum = Callable[[Path], str | None]

DAMAGED, LEDGER = ".damaged", ".offtrace.json"


class Collision(UserError):
    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(
            f"{path} is in the way: {problem}. It was left as it is. Rename or delete it, or use "
            "another label or `results:` folder"
        )


def check_folder(folder: Path) -> None:
    """Refuse a file or a broken link where a folder belongs. A link to a folder is followed."""
    for path in (folder, *folder.parents):
        if os.path.lexists(path):
            if not path.is_dir():
                kind = "a file" if path.exists() else "a broken link"
                raise Collision(path, f"it is {kind}, where offtrace needs a folder")
            return


class Ledger:
    """The files with fixed names under `root`. Change them only with `lock.turn(root)` held."""

    def __init__(self, root: Path, superseded: Path, checksum: Checksum = files.checksum) -> None:
        self.root, self.superseded, self.checksum = root, superseded, checksum
        self.path = root / LEDGER
        self.entries: dict[str, dict[str, str]] = files.read_json(self.path)
        """For each name: the checksums that it may have, each with a digest of its inputs."""

    def _entry(self, path: Path) -> dict[str, str]:
        return self.entries.get(path.relative_to(self.root).as_posix(), {})

    def _enter(self, path: Path, checksum: str, inputs: str = "") -> None:
        name = path.relative_to(self.root).as_posix()
        self.entries[name] = self._entry(path) | {checksum: inputs}

    def owns(self, path: Path) -> bool:
        entry = self._entry(path)
        return bool(entry) and files.is_plain(path) and self.checksum(path) in entry

    def inputs(self, path: Path) -> str | None:
        """The digest of inputs given to `place`; None if the file is missing or has since changed."""
        return self._entry(path)[str(self.checksum(path))] if self.owns(path) else None

    def owned(self, folder: Path) -> list[Path]:
        paths = (self.root / name for name in sorted(self.entries))
        return [path for path in paths if path.is_relative_to(folder) and self.owns(path)]

    def damaged(self, path: Path) -> bool:
        """Whether a file that fails its checksum is the remains of one of ours."""
        return bool(self._entry(path)) and not path.stat().st_size

    def check(self, paths: Iterable[Path]) -> None:
        """Refuse unless each of these names is free, or ours."""
        for path in paths:
            check_folder(path.parent)
            if not os.path.lexists(path) or self.owns(path):
                continue
            if not (files.is_plain(path) and self.damaged(path)):
                changed = self._entry(path) and files.is_plain(path)
                problem = "it has changed since offtrace wrote it"
                raise Collision(path, problem if changed else "offtrace did not write it")

    def place(self, drafts: Mapping[Path, Path], inputs: str = "") -> None:
        """Rename each draft to its key, in order. A file that would not change keeps its time."""
        self.check(drafts)
        self.retire(path for path in drafts if not self.owns(path))
        sums = {path: str(files.checksum(draft)) for path, draft in drafts.items()}
        changed = [path for path in drafts if self.checksum(path) != sums[path]]
        for path in drafts:
            self._enter(path, sums[path], inputs)
        self._save()
        for path in changed:
            os.utime(drafts[path])  # a link has the time of its source, and Snakemake goes by it
            drafts[path].replace(path)
        for path in drafts:
            self.entries[path.relative_to(self.root).as_posix()] = {sums[path]: inputs}
        self._save()

    def retire(self, paths: Iterable[Path]) -> None:
        """Move the files that are ours to `superseded/`, and leave the others where they are."""
        moves = {}
        for path in filter(files.is_plain, paths):
            checksum, target = (
                str(self.checksum(path)),
                self.superseded / path.relative_to(self.root),
            )
            if self.owns(path):
                while os.path.lexists(target) and not self.owns(target):
                    target = target.with_stem(f"{target.stem}-{checksum}")
                self._enter(target, checksum)
                moves[path] = target
            elif self.damaged(path):
                moves[path] = target.with_name(f"{target.name}.{checksum}{DAMAGED}")
        if moves:
            for target in moves.values():
                check_folder(target.parent)
            self._save()
            for path, target in moves.items():
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(path, target)
            self.forget_missing()

    def forget_missing(self) -> None:
        names = [name for name in self.entries if os.path.lexists(self.root / name)]
        self.entries = {name: self.entries[name] for name in names}
        self._save()

    def _save(self) -> None:
        files.write_json(self.path, self.entries)


class IndexLedger(Ledger):
    """The ledger of the index over all experiments."""

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout.results, layout.superseded)


class ExperimentLedger(Ledger):
    """An experiment's ledger. Where there is none, the manifest's checksums prove ownership."""

    def __init__(self, layout: Layout, checksum: Checksum = files.checksum) -> None:
        super().__init__(layout.root, layout.superseded, checksum)
        self.layout, self.manifest = layout, manifests.read(layout) or {}
        for name, value in (self.manifest.get("report") or {}).get("files", {}).items():
            if name == os.path.basename(name) and not self._entry(layout.report / name):
                self._enter(layout.report / name, value)
        for label, entry in self.manifest.get("learners", {}).items():
            if entry["performance"] and not self._entry(layout.performance(label)):
                table = Path(entry["performance"])
                self._enter(layout.performance(label), files.promised_checksum(table))

    def place_report(self, write: Callable[[Path], None]) -> dict[str, str | None]:
        """Replace the report by what `write` puts in a folder, the page last. Returns checksums."""
        layout = self.layout
        with files.temporary(layout.report) as draft:
            draft.mkdir()
            write(draft)
            checksums = {path.name: files.checksum(path) for path in sorted(draft.iterdir())}
            names = sorted(checksums, key=lambda name: name == layout.page.name)
            drafts = {layout.report / name: draft / name for name in names}
            self.place(drafts)
            self.retire(path for path in self.owned(layout.report) if path not in drafts)
        return checksums

    def owns(self, path: Path) -> bool:
        if path == self.layout.manifest:
            return bool(self.manifest)
        return super().owns(path)

    def damaged(self, path: Path) -> bool:
        with open(path, "rb") as file:
            start = file.read(2**14)
        if path == self.layout.manifest:
            return not files.read_json(path) and any(self.layout.tables.glob("*-cells-*.npy"))
        fields = b"('diverged_at', '<i8'" in start or b"('next_observation', " in start
        return super().damaged(path) or (bool(self._entry(path)) and fields)
