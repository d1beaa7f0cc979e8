"""Loads users' own components."""

import contextlib
import importlib.util
import linecache
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import FunctionType

from pipeline.core import fingerprint, jitted, libraries, sources, tracebacks
from pipeline.errors import UserError

__incidental__ = True

PREFIX = "offtrace_plugin_"

_FOLDERS: set[str] = set()
"""The folders that were put on `sys.path` for a plugin."""


@contextlib.contextmanager
def _without_bytecode() -> Iterator[None]:
    """Python's cache of bytecode can miss a quick edit."""
    usual, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield
    finally:
        sys.dont_write_bytecode = usual


@_without_bytecode()
def load(paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]]) -> None:
    """Run one Python file or several, which registers the components that they define.

    Call it again after an edit. A plugin can import the modules beside it.
    """
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    names: set[str] = set()
    imported: dict[str, str] = {}
    for full, path in {os.path.abspath(path): path for path in listed}.items():
        if not (full.endswith(".py") and os.path.isfile(full)):
            raise UserError(f"there is no Python file {str(path)!r} (paths start at {os.getcwd()})")
        name = PREFIX + os.path.basename(full).removesuffix(".py").replace(".", "_")
        while name in names:  # a file of this name in another folder
            name += "_"
        names.add(name)
        _offer_neighbours(full, imported)
        libraries.follow(name)
        _run(name, full)
    if names:
        # Read now: what the plugins' own code later does to their values is no edit.
        fingerprint.refresh()
        defined = [value for name in names for value in vars(sys.modules[name]).values()]
        code = [one for one in defined if isinstance(one, type | FunctionType)]
        jitted.recompile_edited(*code, just_defined=True)


def files() -> list[str]:
    """The files of the plugins that are loaded."""
    modules = list(sys.modules.items())
    return [str(module.__file__) for name, module in modules if name.startswith(PREFIX)]


def _offer_neighbours(path: str, imported: dict[str, str]) -> None:
    """Have the plugin import the modules beside it afresh, unless `imported` holds them.

    One from before an edit, or from another plugin's folder, would run under this one's digest.
    """
    folder = os.path.dirname(path)
    if folder in _FOLDERS or folder not in sys.path:
        _FOLDERS.add(folder)
        others = [entry for entry in sys.path if entry in _FOLDERS and entry != folder]
        sys.path[:] = [entry for entry in sys.path if entry not in _FOLDERS] + [folder, *others]
    importlib.invalidate_caches()
    own = sources.neighbours(path)
    for name, file in own.items():
        known = getattr(sys.modules.get(name), "__file__", None)
        if known in (file, *tracebacks.FILES) and imported.get(name) != file:
            del sys.modules[name]
    imported |= own
    tracebacks.FILES.update([path, *own.values()])


def _run(name: str, path: str) -> None:
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec
    earlier = {name: sys.modules[name]} if name in sys.modules else {}
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    linecache.checkcache()
    try:
        exec(compile(Path(path).read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        del sys.modules[name]  # or worker processes would load it, and fail
        sys.modules.update(earlier)
        if isinstance(error, SyntaxError):
            raise UserError(f"{error.filename}, line {error.lineno}: {error.msg}") from None
        raise tracebacks.blame(error) or error from None
