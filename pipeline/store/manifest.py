"""manifest.json: the one file that says which others are current."""

from typing import Any

from pipeline.errors import UserError
from pipeline.store import files
from pipeline.store.layout import FORMAT, Layout

Manifest = dict[str, Any]

FINDINGS = "findings.json"
"""In a report's folder: what the index over all experiments, and the next report, need of it."""


def is_ours(data: dict[str, Any]) -> bool:
    """Whether offtrace wrote it. Other programs write files called manifest.json too."""
    return {"format", "learners", "checkpoints"} <= data.keys()


def read(layout: Layout) -> Manifest | None:
    """The manifest, or None if it is missing, damaged, or some other program's."""
    manifest = files.read_json(layout.manifest)
    if not is_ours(manifest):
        return None
    check_format(layout, manifest["format"])
    return manifest


def check_format(layout: Layout, version: int) -> None:
    if version != FORMAT:
        raise UserError(
            f"{layout.root} holds results of format {version}, and this offtrace reads format "
            f"{FORMAT}; upgrade offtrace"
        )


def write(layout: Layout, manifest: Manifest) -> None:
    files.write_json(layout.manifest, {"format": FORMAT} | manifest, indent=1)


def findings(layout: Layout, manifest: Manifest) -> dict[str, Any]:
    """The findings of the report that the manifest vouches for. They are empty if it has none."""
    path, listed = layout.report / FINDINGS, (manifest.get("report") or {}).get("files", {})
    return files.read_json(path) if files.checksum(path) == listed.get(FINDINGS, "") else {}


def listed(manifest: Manifest) -> list[str]:
    """Every shard and table that the manifest refers to, relative to the experiment's folder."""
    names = manifest["experience"] + manifest["notes"]
    for entry in manifest["learners"].values():
        names += [entry["settings"], entry["cells"], entry["performance"]]
        names += entry["policies"] + entry["evaluations"]
    return list(filter(None, names))
