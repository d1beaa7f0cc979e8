"""Says why work that was finished has to be done again."""

from collections.abc import Iterator
from typing import Any

from pipeline.core import construction
from pipeline.experiments.base import Experiment
from pipeline.store.manifest import Manifest

_KEYS = ("environment", "experience", "steps", "episodes", "features", "checkpoint_every")
MOST_NAMED = 5


def reasons(experiment: Experiment, manifest: Manifest) -> list[str]:
    """What has changed since `manifest` was written, of all that stored results depend on."""
    if not manifest:
        return []
    before, now = manifest["config"], experiment.config
    found = [f"`{key}` has changed" for key in _KEYS if before.get(key) != now[key]]
    if before.get("precision", "double") != now["precision"]:
        found.append("`precision` has changed")
    if manifest["seed"] != experiment.seed:
        found.append("`seed` has changed")
    for spec in before["evaluation"]["objectives"]:
        if experiment.objectives.get(spec["name"], spec) != spec:
            found.append(f"the options of {spec['name']} have changed")
    if "built" not in manifest.get("provenance", {}):
        return [*found, "the results were computed by an earlier version of offtrace"]
    then = manifest["provenance"]
    found += code_changes(then, experiment.provenance)
    found += build_changes(then["built"], experiment.built)
    return found or list(_file_changes(then["inputs"], experiment.inputs))


def code_changes(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    """From two values of `Experiment.provenance`: the components that changed, and where."""
    components = _differing(before["components"], after["components"])
    if not components:
        return []
    old, new = before["definitions"], after["definitions"]
    places = _differing(old, new) or sorted(new.keys() ^ old.keys())
    return [f"the code of {_some(components)} has changed" + f" ({_some(places)})" * bool(places)]


def build_changes(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    """From two values of `Experiment.built`: what the same code has built differently."""
    pairs = ((before[key], after[key]) for key in after if key in before)
    labels = list(dict.fromkeys(label for pair in pairs for label in construction.changes(*pair)))
    return [f"what a component reads or sets up has changed ({_some(labels)})"] * bool(labels)


def _file_changes(before: dict[str, Any], after: dict[str, Any]) -> Iterator[str]:
    old, new = (
        {pair for own in one.get("edited", {}).values() for pair in own.items()}
        for one in (before, after)
    )
    if names := sorted({name for name, _ in old ^ new}):
        yield f"what an agent reads has changed ({_some(names)})"
    kinds = {"the log": (before["experience"], after["experience"])}
    for name in before["objectives"].keys() & after["objectives"].keys():
        kinds[f"what {name} reads"] = before["objectives"][name], after["objectives"][name]
    for words, (then, now) in sorted(kinds.items()):
        if runs := _differing(dict(enumerate(then)), dict(enumerate(now))):
            yield f"{words} has changed for run {_some(list(map(str, runs)))}"


def _differing(before: dict[Any, Any], after: dict[Any, Any]) -> list[Any]:
    return [key for key, value in after.items() if before.get(key, value) != value]


def _some(names: list[str]) -> str:
    more = len(names) - MOST_NAMED
    return ", ".join(names[:MOST_NAMED]) + f" and {more} more" * (more > 0)
