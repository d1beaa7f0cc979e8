"""Tells installed libraries from the code whose every edit counts: ours, and the user's."""

import functools
import importlib.util
import re
import sys
import sysconfig
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pipeline.core.digests import digest, file_digest
from pipeline.core.sources import syntax_digest

__incidental__ = True

_FOLLOWED = {"pipeline", "__main__"}
_FRAMEWORKS = {"torch", "jax", "tensorflow"}
"""A library of agents leaves its arithmetic to one of these."""


def follow(module: str) -> None:
    """Count a package that defines components as the user's code, even if it was installed."""
    _FOLLOWED.add(module.partition(".")[0])


def is_users(definition: Any) -> bool:
    """Whether a class or function comes from outside this package."""
    return not definition.__module__.startswith("pipeline.")


def is_library(module: str | None) -> bool:
    top = (module or "builtins").partition(".")[0]
    return top not in _FOLLOWED and bool(_installed(top))


@functools.cache
def distributions(module: str) -> list[str]:
    """The installed packages that give a module, and any of the `_FRAMEWORKS` that those require."""
    top = module.partition(".")[0]
    if top in sys.stdlib_module_names or not is_library(top):
        return []
    from importlib import metadata  # which would slow every `pipeline.load`

    # Looking through all packages takes a good part of a second, and most go by the module's name.
    found = list(metadata.distributions(name=top))
    found = found or list(map(metadata.distribution, _packages().get(top, ())))
    needs = {
        re.split(r"[^\w-]", one)[0] for own in found for one in own.requires or () if ";" not in one
    }
    installed = (one for name in needs & _FRAMEWORKS for one in metadata.distributions(name=name))
    return sorted({one.name for one in (*found, *installed)})


@functools.cache
def _packages() -> Mapping[str, list[str]]:
    from importlib import metadata

    return metadata.packages_distributions()


@functools.cache
def package_digest(module: str) -> str:
    """A digest of the files of the installed package that holds a module, not of its imports."""
    found = []
    for place in _installed(module.partition(".")[0]):
        for path in sorted(place.rglob("*")) if place.is_dir() else [place]:
            if path.is_file() and path.suffix != ".pyc":
                found.append(_content(path))
    return digest(found)


def _content(path: Path) -> str:
    try:
        return syntax_digest(path) if path.suffix == ".py" else file_digest(path)
    except SyntaxError:
        return file_digest(path)


@functools.cache
def _installed(top: str) -> list[Path]:
    """Where a top-level module lies, if it came with Python or from an installer."""
    standard = Path(sysconfig.get_path("stdlib"))
    try:
        spec = importlib.util.find_spec(top)
    except ValueError:  # made in memory
        return [standard] * (top in sys.stdlib_module_names)
    if not spec:
        return []
    if spec.origin in ("built-in", "frozen"):
        return [standard]
    places = map(Path, spec.submodule_search_locations or [spec.origin or ""])
    return [
        place
        for place in places
        if place.is_relative_to(standard) or {"site-packages", "dist-packages"} & set(place.parts)
    ]
