"""What someone who has only the page needs, to run its experiment again."""

import importlib.metadata
import io
import json
import shlex
from typing import Any, NamedTuple

from ruamel.yaml import YAML

from pipeline.config.imported import ANALYSIS
from pipeline.experiments.design import Design
from pipeline.results.study import Study

PINNED = ("numpy", "numba", "scipy", "gymnasium")
"""The libraries whose versions can change a number."""


class Recipe(NamedTuple):
    name: str
    config: str
    source: str | None
    """The repository and commit that offtrace was installed from, if it was."""
    install: str
    """Arguments for pip."""
    inputs: list[str]
    """The user's own files, which the page does not hold."""
    versions: dict[str, str]


def recipe(studies: list[Study], written: dict[str, Any] | None = None) -> Recipe:
    """For one study, or for all conditions of an experiment that was `written` so."""
    first, manifest = studies[0], studies[0].manifest
    name = first.name.partition("/")[0] if written else first.name
    name = name.replace("/", " ")[:60] if "/" in name else name  # one condition, on its own
    plugins = {"plugins": manifest["plugins"]} if manifest["plugins"] else {}
    config = {
        "seed": manifest["seed"],
        **plugins,
        "experiments": {name: written or _section(first)},
    }
    yaml: Any = YAML(typ="safe", pure=True)
    yaml.width = 2**16  # a long label would be folded, which is not valid in a key
    yaml.sort_base_mapping_type_on_output = False
    yaml.dump(config, text := io.StringIO())

    sources = [study.config["experience"] for study in studies]
    logs = [
        path for one in sources for key in ("files", "test_files") for path in one.get(key) or ()
    ]
    readings = (study.config.get("imported", {}).get("readings", {}) for study in studies)
    logs += [reading["files"] for own in readings for reading in own.values()]
    versions, source = manifest["versions"], _repository()
    pins = [f"{package}=={versions[package]}" for package in PINNED if package in versions]
    install = shlex.join([source or "./offtrace", *pins])
    inputs = list(dict.fromkeys([*manifest["plugins"], *logs]))
    return Recipe(name, text.getvalue(), source, install, inputs, versions)


def _section(study: Study) -> dict[str, Any]:
    """The experiment with every default written out, so that it outlives a change of defaults."""
    section = {key: value for key, value in study.config.items() if value is not None}
    ranges = section.pop("shorthand", {})
    section.pop("inventory", None)
    section.pop("designs", None)
    imported = section.pop("imported", {})
    section.pop("stopped_by", None)
    if most := section.pop("at_most", None):
        section["runs"] = {"at_most": most, "until": "decided"}
    section["learners"] = {
        label: Design.of(study.config, label).section(ranges.get(label, {}))
        for label in study
        if label not in imported.get("labels", ())
    }
    for label, reading in imported.get("readings", {}).items():
        section["learners"][label] = {key: own for key, own in reading.items() if own is not None}
    if "environment" not in section:
        asked = dict(zip(("runs", "steps", "checkpoint_every"), imported["sizes"], strict=False))
        given = {key: (section | asked).get(key) for key in (*ANALYSIS, "learners")}
        return {key: value for key, value in given.items() if value is not None}
    return section


def _repository() -> str | None:
    """From the installer's record, which has no password (PEP 610). A local path helps no reader."""
    for found in importlib.metadata.distributions(name="offtrace"):
        origin = json.loads(found.read_text("direct_url.json") or "{}")
        if (vcs := origin.get("vcs_info")) and not origin["url"].startswith("file:"):
            return f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    return None
