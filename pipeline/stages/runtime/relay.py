"""Short jobs that follow one another share a process, since imports would be most of their time.

The first does the work of all, and sets the others' markers aside. When Snakemake starts one of
those, it only puts its marker in place. This module imports little, so that this is quick.
"""

import json
from pathlib import Path

RELAYS, EARLY = "relays.json", "early"


def arrange(folder: Path, relays: dict[str, list[str]]) -> None:
    """Say, in a plan's folder, which later jobs each job does too."""
    (folder / RELAYS).write_text(json.dumps(relays))


def followers(folder: Path, name: str) -> list[str]:
    path = folder / RELAYS
    return json.loads(path.read_text()).get(name, []) if path.exists() else []


def collect(folder: Path, name: str) -> bool:
    """If an earlier job has done this one, put its marker in place and return True."""
    for marker in (folder / EARLY).glob(f"{name}.*"):
        marker.replace(folder / marker.name).touch()
        return True
    return False
