"""Finds the source of functions and modules, and follows their imports.

Parsing is slow next to a short job, so each file's outline is cached under a digest of its text.
"""

import contextlib
import functools
import importlib.util
import itertools
import json
import linecache
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType

import xxhash

from pipeline.core import syntax
from pipeline.core.cache_folder import cache_folder, read_cached, write_cached
from pipeline.core.digests import digest, file_digest
from pipeline.core.syntax import File, Outline

__incidental__ = True

PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
PYTHON = sys.implementation.cache_tag


@functools.cache
def _outline(code: CodeType, path: str) -> Outline:
    with contextlib.suppress(OSError, SyntaxError, KeyError):
        return Outline(*_file(path).functions[syntax.key_of(code)])
    lines = sorted({line for inner in syntax.nested(code) for *_, line in inner.co_lines() if line})
    return Outline(syntax.bytecode(code), "", *syntax.references(code), lines)


def outline(code: CodeType) -> Outline:
    """A function's outline, from its source; or from its bytecode, if the source is gone or edited."""
    return _outline(code, code.co_filename)


def syntax_digest(path: str | os.PathLike[str]) -> str:
    """A digest of one whole file, without what its `raise` statements say."""
    return _file(os.fspath(path)).code


@functools.cache
def module_digest(name: str) -> str:
    """A digest of one of our modules, all that it imports, and those packages' page templates.

    None of the modules is run.
    """
    if not any(_files_of(os.path.join(PACKAGE, *name.split(".")[1:]))):
        raise ModuleNotFoundError(name)
    found: dict[str, File] = {}
    waiting, seen = [name], {name}
    while waiting:
        stem = os.path.join(PACKAGE, *waiting.pop().split(".")[1:])
        for path in _files_of(stem):
            if path not in found:
                found[path] = _file(path)
                new = {one for one in found[path].imports if one.startswith("pipeline.")} - seen
                seen |= new
                waiting += new
    packages = (Path(path).parent for path in found if path.endswith("__init__.py"))
    beside = (path for folder in packages for path in folder.iterdir())
    templates = [file_digest(path) for path in beside if path.suffix in (".html", ".css", ".js")]
    return digest(sorted(file.code + file.messages for file in found.values()), sorted(templates))


def neighbours(path: str) -> dict[str, str]:
    """The files of the modules in a file's folder that it imports, at any depth, by name."""
    root, found, waiting = os.path.dirname(path), {}, [("", path)]
    while waiting:
        name, file = waiting.pop()
        package = name if file.endswith("__init__.py") else name.rpartition(".")[0]
        with contextlib.suppress(SyntaxError, ImportError):  # running it will tell the user
            for written in _file(file).imports:
                parts = importlib.util.resolve_name(written, package).split(".")
                # Importing a module also runs the packages around it.
                for name in itertools.accumulate(parts, "{}.{}".format):
                    for file in _files_of(os.path.join(root, *name.split("."))):
                        if name not in found and file != path and parts[0] != "pipeline":
                            found[name] = file
                            waiting.append((name, file))
    return found


def _files_of(stem: str) -> Iterator[str]:
    return filter(os.path.isfile, (f"{stem}.py", os.path.join(stem, "__init__.py")))


def _file(path: str) -> File:
    if os.path.isfile(path):
        return _parsed(Path(path).read_bytes())
    return _parsed("".join(linecache.getlines(path)).encode())  # a notebook's cell


@functools.cache
def _parsed(text: bytes) -> File:
    kept = _folder() / f"{xxhash.xxh3_128_hexdigest(text)}.outline"
    if stored := read_cached(kept):
        return File(*json.loads(stored))
    file = syntax.parse(importlib.util.decode_source(text))
    write_cached(kept, json.dumps(file).encode())
    return file


@functools.cache
def _folder() -> Path:
    return cache_folder(
        f"outlines-{digest(file_digest(syntax.__file__), sys.version, sys.flags.optimize)}"
    )
