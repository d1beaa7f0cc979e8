"""Draws a report's figures. It keeps those whose inputs have not changed, and survives any failure."""

import collections
import contextlib
import functools
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import matplotlib

from pipeline.core import plugins, tracebacks
from pipeline.core.digests import digest
from pipeline.core.sources import module_digest
from pipeline.core.workers import Crash, Failure, Worker
from pipeline.errors import UserError
from pipeline.report.figures.saving import Picture, save
from pipeline.results.study import Study
from pipeline.store import files
from pipeline.store.manifest import FINDINGS

T = TypeVar("T")

FIGURES_PER_WORKER = 12
"""A process takes about as long to start as this many plain figures take to draw."""


class Target(NamedTuple):
    """Where a drawing saves its figure, under what name, and in which formats."""

    folder: Path
    stem: str
    caption: str
    formats: Sequence[str]

    def save(self, draw: Callable[..., object], *given: Any) -> list[Picture | str]:
        """`draw` takes an Axes, then the given arguments."""
        return [save(self.folder, self.stem, self.caption, draw, *given, formats=self.formats)]


class Drawing(NamedTuple):
    """One figure of a report, or a few that are made together."""

    stem: str
    caption: str
    make: Callable[[Any, Target], Sequence[Picture | str]]
    """Takes the study, and returns the pictures that it saved and any notes. It can be pickled."""
    inputs: Any
    """JSON-like values that change whenever the figure would, apart from its code and style."""
    formats: Sequence[str] = ("png",)
    """Its formats in the usual report. With none, only the full report has the figure."""
    full_formats: Sequence[str] = ("png", "pdf")
    isolated: bool = False
    """Whether it runs code that might crash, such as a simulator's renderer."""
    references: str = ""
    """The objective whose reference lines it shows, if any."""


class Section(NamedTuple):
    heading: str
    pictures: list[Picture]
    notes: list[str]


Plan = Mapping[str, Sequence[Drawing | str]]
"""Under each heading, the drawings and any notes."""


def plot(draw: Callable[..., object], *given: Any, **options: Any) -> Any:
    """A drawing's `make`, for a function that takes an Axes, the study and these arguments."""
    return functools.partial(_plot, functools.partial(draw, **options), given)


def _plot(draw: Callable[..., object], given: Any, study: Any, target: Target) -> Any:
    return target.save(draw, study, *given)


def attempt(call: Callable[..., T], *arguments: Any) -> T | Failure:
    """Call something that the report can do without."""
    try:
        return call(*arguments)
    except Exception as error:
        return Failure(_reason(error))


def _reason(error: Exception) -> str:
    known = error if isinstance(error, UserError | Crash) else tracebacks.blame(error)
    return str(known or f"{type(error).__name__}: {error}").strip().removesuffix(".")


class Figures:
    """The figures of one report.

    Args:
        study: What the drawings are given.
        plan: The drawings, by section.
        earlier: Folders of earlier reports, whose figures are kept if their inputs are the same.
        full: Whether to draw the figures and formats that the usual report leaves out.
    """

    def __init__(
        self, study: Any, plan: Plan, earlier: Iterable[Path] = (), full: bool = False
    ) -> None:
        self.study, self.plan, self.full = study, plan, full
        self.drawings = [one for own in plan.values() for one in own if isinstance(one, Drawing)]
        self._earlier = {folder: files.read_json(folder / FINDINGS) for folder in earlier}
        self.records: dict[str, dict[str, Any]] = {"figures": {}, "references": {}}
        """What a later report needs in order to keep these figures and reference lines."""
        self.failures: dict[str, str] = {}
        """A sentence for each thing that could not be drawn, by the stem of its figure."""
        self.kept: dict[str, int] = {}
        """The files that were taken from an earlier report, each with its time in nanoseconds."""
        self._look = _code_and_style()
        self._due: list[Drawing] = []
        self._done: list[str] = []

    def names(self) -> list[str]:
        """The files that will be written, as far as that is known beforehand."""
        return [f"{one.stem}.{suffix}" for one in self.drawings for suffix in self._formats(one)]

    def references(self) -> dict[str, list[Any]]:
        """Each objective's reference lines, once `draw` has found them."""
        return {name: record["lines"] for name, record in self.records["references"].items()}

    def progress(self) -> str:
        if not self._due:
            return "scoring the reference policies"
        return f"drawing figures, {len(self._done)} of {len(self._due)} done"

    def draw(self, folder: Path, cores: int = 1, references: Mapping[str, str] = {}) -> None:
        """Put the figures in a folder. `references` has a digest of each objective's lines' inputs."""
        for objective, inputs in references.items():
            self._find_references(objective, inputs)
        for drawing in self.drawings:
            if not self._keep(drawing, folder) and self._formats(drawing):
                self._due.append(drawing)
        plain, isolated = (
            collections.deque(one for one in self._due if one.isolated == kind)
            for kind in (False, True)
        )
        spare = min(cores - bool(plain), len(plain) // FIGURES_PER_WORKER + len(isolated) // 2)

        def serve() -> None:
            with contextlib.closing(Worker()) as worker:
                for drawing in _drained(isolated, *[plain] * (spare > 0)):
                    call = functools.partial(worker.call, _make_elsewhere, self.study.path, lines)
                    self._draw(drawing, folder, call)

        lines = self.references()
        with ThreadPoolExecutor(max(spare, 1)) as threads:
            serving = [threads.submit(serve) for _ in range(max(spare, 1))]
            for drawing in _drained(plain):
                self._draw(drawing, folder, lambda make, target: make(self.study, target))
        for one in serving:
            one.result()
        drawn = self.records["figures"]  # in the plan's order, so that the same files are written
        self.records["figures"] = {d.stem: drawn[d.stem] for d in self.drawings if d.stem in drawn}

    def sections(self) -> Iterator[Section]:
        """The sections that have something to show."""
        for heading, planned in self.plan.items():
            pictures, notes = [], []
            for one in planned:
                if isinstance(one, str):
                    notes.append(one)
                    continue
                record = self.records["figures"].get(one.stem, {"pictures": [], "notes": []})
                pictures += [Picture(*picture) for picture in record["pictures"]]
                notes += [*record["notes"], *filter(None, [self.failures.get(one.stem)])]
            if pictures or notes:
                yield Section(heading, pictures, notes)

    def left_out(self) -> list[str]:
        """What the full report would add, in words."""
        records = self.records["figures"]
        absent = [one for one in self.drawings if not (self._formats(one) or one.stem in records)]
        partial = any(not record["full"] for record in records.values()) and not self.full
        words = list(dict.fromkeys(one.caption[0].lower() + one.caption[1:] for one in absent))
        return words + ["every figure as a PDF"] * partial

    def _formats(self, drawing: Drawing) -> Sequence[str]:
        return drawing.full_formats if self.full else drawing.formats

    def _inputs(self, drawing: Drawing) -> str:
        lines = self.references().get(drawing.references)
        return digest(self._look, self.study.name, drawing.caption, drawing.inputs, lines)

    def _found(self, kind: str, name: str, inputs: str) -> Iterator[tuple[Path, dict[str, Any]]]:
        for folder, findings in self._earlier.items():
            if (record := findings.get(kind, {}).get(name)) and record["inputs"] == inputs:
                yield folder, record

    def _find_references(self, objective: str, inputs: str) -> None:
        record = next((one for _, one in self._found("references", objective, inputs)), None)
        if not record:
            found = attempt(self.study.components.references, objective)
            if isinstance(found, Failure):
                stem = next((d.stem for d in self.drawings if d.references == objective), objective)
                self.failures[stem] = f"There are no reference lines: {found.reason}."
                record = {"inputs": None, "lines": []}
            else:
                record = {"inputs": inputs, "lines": [line._asdict() for line in found]}
        self.records["references"][objective] = record
        self.study.known_references[objective] = record["lines"]

    def _keep(self, drawing: Drawing, folder: Path) -> bool:
        """Take the drawing's files from an earlier report. Returns whether those are all it needs."""
        for source, record in self._found("figures", drawing.stem, self._inputs(drawing)):
            if all(files.checksum(source / name) == own for name, own in record["files"].items()):
                for name in record["files"]:
                    self.kept[name] = (source / name).stat().st_mtime_ns
                    with files.linked(source / name, folder) as link:
                        link.replace(folder / name)
                self.records["figures"][drawing.stem] = record
                return record["full"] or not self.full
        return False

    def _draw(self, drawing: Drawing, folder: Path, call: Callable[..., Any]) -> None:
        """It draws in a folder of its own, so that a failure leaves no file behind."""
        with files.temporary(folder) as own:
            own.mkdir()
            target = Target(own.absolute(), drawing.stem, drawing.caption, self._formats(drawing))
            made = attempt(call, drawing.make, target)
            if isinstance(made, Failure):
                self.failures[drawing.stem] = f"“{drawing.caption}” was not drawn: {made.reason}."
            else:
                checksums = {name: files.checksum(own / name) for name in sorted(os.listdir(own))}
                for name, checksum in checksums.items():
                    if name not in self.kept or files.checksum(folder / name) != checksum:
                        self.kept.pop(name, None)
                        shutil.move(own / name, folder / name)
                self.records["figures"][drawing.stem] = {
                    "inputs": self._inputs(drawing),
                    "full": target.formats == drawing.full_formats,
                    "pictures": [one for one in made if isinstance(one, Picture)],
                    "notes": [one for one in made if isinstance(one, str)],
                    "files": checksums,
                }
        self._done.append(drawing.stem)


def _drained(*queues: collections.deque[T]) -> Iterator[T]:
    """Take from each queue until it is empty. Other threads may do the same."""
    for queue in queues:
        while True:
            try:
                item = queue.popleft()
            except IndexError:
                break
            yield item


def _code_and_style() -> str:
    style = [
        (key, str(matplotlib.rcParams[key])) for key in matplotlib.rcParams if key != "backend"
    ]
    return digest(module_digest("pipeline.report.gallery"), matplotlib.__version__, style)


def _make_elsewhere(path: Path, references: dict[str, Any], make: Any, target: Target) -> Any:
    """In a worker, which opens the study for itself."""

    def call() -> Any:
        study = _opened(path)
        study.known_references |= references
        return make(study, target)

    return attempt(call)


@functools.cache
def _opened(path: Path) -> Study:
    study = Study(path)
    plugins.load(study.manifest["plugins"])
    return study
