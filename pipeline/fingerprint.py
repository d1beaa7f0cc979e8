"""Digests of data and of code. They name results and compiled code, so neither can go stale."""

import functools
import hashlib
import json
import os
import re
import sys
import uuid
from typing import Any

PACKAGE = os.path.dirname(os.path.abspath(__file__))

_IMPORT = re.compile(
    rb"^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+import[ \t]+(\([^)]*\)|[^\n#]*)|import[ \t]+([^\n#]*))",
    re.MULTILINE,
)


def digest(*parts: Any) -> str:
    """Sixteen hex digits that stand for JSON-like values, whatever the order of their keys."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def file_digest(path: str | os.PathLike[str]) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def code_digest(definition: Any) -> str:
    """Digest of the file that holds a class or function, and of all that it imports, at any depth.

    Imports are followed into this package and into a plugin's own folder, not into libraries.
    A definition without a file of its own (in a notebook, or inside a function) is never equal
    to another.
    """
    path = getattr(sys.modules.get(definition.__module__), "__file__", None)
    if path is None or "<locals>" in definition.__qualname__ or not os.path.isfile(path):
        return uuid.uuid4().hex[:16]
    return source_digest(path)


def source_digest(*paths: str) -> str:
    contents: dict[str, str] = {}
    waiting = list(paths)
    while waiting:
        path = waiting.pop()
        if path not in contents:
            status = os.stat(path)
            contents[path], imported = _scan(path, status.st_ctime_ns, status.st_size)
            waiting += imported
    return digest(sorted(contents.values()))


@functools.cache
def _scan(path: str, *_version: int) -> tuple[str, list[str]]:
    """A file's digest and the source files that it imports."""
    with open(path, "rb") as file:
        source = file.read()
    modules = []
    for match in _IMPORT.findall(source):
        parent, members, plain = (group.decode(errors="replace") for group in match)
        modules += re.findall(r"[\w.]+", plain) + [parent] * bool(parent)
        modules += [f"{parent}.{member}" for member in re.findall(r"\w+", members)]
    files: list[str] = []
    for module in modules:
        ours = module.startswith("pipeline.")
        if ours or not path.startswith(PACKAGE + os.sep):
            stem = os.path.join(os.path.dirname(PACKAGE if ours else path), *module.split("."))
            files += filter(os.path.isfile, [stem + ".py", os.path.join(stem, "__init__.py")])
    return hashlib.sha256(source).hexdigest(), files
