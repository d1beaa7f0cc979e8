"""Keeps the results of another version of offtrace, before a run replaces them."""

from pathlib import Path

from pipeline.core.libraries import is_users
from pipeline.grid.work import Work
from pipeline.store import archive, conditions
from pipeline.store import manifest as manifests
from pipeline.store.layout import Layout


def set_aside(results: Path, works: list[Work]) -> None:
    """Make an archive for each experiment whose results are outdated by an upgrade."""
    due = {results / w.experiment.name.partition("/")[0]: w for w in works if any(w.tasks.values())}
    for root, work in due.items():
        names = (conditions.read(layout := Layout(root)) or {}).get("conditions", ["."])
        stored = filter(None, (manifests.read(Layout(root / name)) for name in names))
        if any(_is_of_another_version(one, work) for one in stored):
            archive.make(layout)


def _is_of_another_version(manifest: manifests.Manifest, work: Work) -> bool:
    """The code tells, since a checkout changes without its version's number."""
    then = manifest.get("provenance", {})
    if "built" not in then:  # before 0.3.0
        return True
    now = work.experiment.provenance["components"]
    return any(
        then["components"].get(name, now[name]) != now[name]
        for name, code in work.experiment.components.items()
        if isinstance(code, type) and not is_users(code)
    )
