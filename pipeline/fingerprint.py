"""Digests of data and of code. They name results and compiled code, so neither can go stale."""

import functools
import hashlib
import json
import os
import re
import sys
import uuid
from typing import Any, NamedTuple

PACKAGE = os.path.dirname(os.path.abspath(__file__))

_IMPORT = re.compile(
    rb"^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+import[ \t]+(\([^)]*\)|[^\n#]*)|import[ \t]+([^\n#]*))",
    re.MULTILINE,
)
# The method with the blank lines before it. Its body is whatever is indented further.
_DRAWING = re.compile(
    rb"\n(?:[ \t\r]*\n)*([ \t]+)def draw\(\s*self,\s*(?:axes|ax)\b.*"
    rb"(?:(?:\n[ \t\r]*)*\n\1[ \t)].*)*"
)


def digest(*parts: Any) -> str:
    """Sixteen hex digits that stand for JSON-like values, whatever the order of their keys."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def file_digest(path: str | os.PathLike[str]) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def code_digest(definition: Any, drawings: bool = False) -> str:
    """Digest of the file that holds a class or function, and of all that it imports, at any depth.

    Imports are followed into this package and into the folder that the file was imported from,
    not into libraries. Methods `draw(self, axes, ...)` count only with `drawings`. A definition
    without a file of its own (in a notebook, or inside a function) is never equal to another.
    """
    module = sys.modules.get(definition.__module__)
    if "<locals>" in definition.__qualname__ or not has_file(module):
        return uuid.uuid4().hex[:16]
    return module_digest(module, drawings)


def has_file(module: Any) -> bool:
    return os.path.isfile(getattr(module, "__file__", None) or "")


def module_digest(module: Any, drawings: bool = True) -> str:
    root = os.path.dirname(path := module.__file__)
    for _ in range(module.__name__.count(".") + hasattr(module, "__path__")):
        root = os.path.dirname(root)
    return _digest(_sources(path, root, drawings))


def source_digest(path: str) -> str:
    """Of a file and all that it imports."""
    return _digest(_sources(path, os.path.dirname(path), drawings=True))


def neighbours(path: str) -> dict[str, str]:
    """The files of the modules in a file's folder that it imports, at any depth, by name."""
    root = os.path.dirname(path)
    files = (file for file in _sources(path, root, drawings=True) if not _is_ours(file))
    return {_module_name(file, root): file for file in files if file != path}


class _Source(NamedTuple):
    digest: str
    imports: list[str]


def _digest(sources: dict[str, _Source]) -> str:
    return digest(sorted(source.digest for source in sources.values()))


def _is_ours(path: str) -> bool:
    return path.startswith(PACKAGE + os.sep)


def _module_name(path: str, root: str) -> str:
    name = os.path.splitext(os.path.relpath(path, root))[0].replace(os.sep, ".")
    return name.removesuffix(".__init__")


def _sources(path: str, root: str, drawings: bool) -> dict[str, _Source]:
    found: dict[str, _Source] = {}
    waiting = [path]
    while waiting:
        path = waiting.pop()
        if path not in found:
            status, outside = os.stat(path), None if _is_ours(path) else root
            found[path] = _scan(path, outside, status.st_ctime_ns, status.st_size)[drawings]
            waiting += found[path].imports
    return found


@functools.cache
def _scan(path: str, root: str | None, *_version: int) -> tuple[_Source, _Source]:
    """A file without its drawings, and whole."""
    with open(path, "rb") as file:
        text = file.read()
    whole = _source(text, path, root)
    bare = _DRAWING.sub(b"", text) if b"def draw(" in text else text
    return whole if bare == text else _source(bare, path, root), whole


def _source(text: bytes, path: str, root: str | None) -> _Source:
    modules = []
    for match in _IMPORT.findall(text):
        parent, members, plain = (group.decode(errors="replace") for group in match)
        modules += re.findall(r"[\w.]+", plain) + [parent] * bool(parent)
        prefix = parent if parent.endswith(".") else parent + "."
        modules += [prefix + member for member in re.findall(r"\w+", members)]
    stems = []
    for module in modules:
        parts = module.lstrip(".").split(".")
        if module.startswith("pipeline."):
            stems.append(os.path.join(PACKAGE, *parts[1:]))
        elif root is not None and module != "pipeline":
            dots = len(module) - len(module.lstrip("."))
            folder = os.path.normpath(os.path.join(path, *[os.pardir] * dots)) if dots else root
            # Importing a module also runs the packages around it.
            stems += [os.path.join(folder, *parts[: n + 1]) for n in range(len(parts))]
    files = (file for stem in stems for file in (stem + ".py", os.path.join(stem, "__init__.py")))
    return _Source(hashlib.sha256(text).hexdigest(), list(filter(os.path.isfile, files)))
