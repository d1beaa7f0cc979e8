"""What Python code says, apart from its comments, docstrings, annotations, layout and location.

Parsing is slow next to a short job, so each file's outline is cached under a digest of its text.
"""

import ast
import contextlib
import dis
import functools
import importlib.util
import itertools
import json
import linecache
import os
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path
from types import CodeType
from typing import Any, NamedTuple

from pipeline.core.cache_folder import cache_folder
from pipeline.core.digests import digest, file_digest

__incidental__ = True

PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
PYTHON = sys.implementation.cache_tag
_FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_UNREAD = {"annotation", "returns", "type_comment", "kind", "simple", "module", "level"}
"""Fields of syntax nodes that say nothing of what is computed."""


class Outline(NamedTuple):
    """One function."""

    code: str
    """A digest of its syntax, without what its `raise` statements say."""
    messages: str
    """A digest of what they say."""
    globals: dict[str, bool]
    """The global names that it reads, and whether it only ever takes an attribute of each."""
    attributes: list[str]
    imports: list[tuple[str, int, list[str] | None]]
    """The module, level and names of each import statement."""
    statements: list[int]
    """The line on which each statement starts."""


class _File(NamedTuple):
    code: str
    messages: str
    imports: list[str]
    functions: dict[str, Any]


@functools.cache
def _outline(code: CodeType, path: str) -> Outline:
    with contextlib.suppress(OSError, SyntaxError, KeyError):
        return Outline(*_file(path).functions[_key(code)])
    lines = sorted({line for inner in _nested(code) for *_, line in inner.co_lines() if line})
    return Outline(_bytecode(code), "", *_references(code), lines)


def outline(code: CodeType) -> Outline:
    """From the function's source; from its bytecode if it has none, or that was edited since."""
    return _outline(code, code.co_filename)


def syntax_digest(path: str | os.PathLike[str]) -> str:
    """Of one whole file, without what its `raise` statements say."""
    return _file(os.fspath(path)).code


@functools.cache
def module_digest(name: str) -> str:
    """Of a module of this package, and of all those that it imports. None of them is run."""
    found: dict[str, _File] = {}
    waiting = [name]
    while waiting:
        stem = os.path.join(PACKAGE, *waiting.pop().split(".")[1:])
        for path in _files_of(stem):
            if path not in found:
                found[path] = _file(path)
                waiting += [one for one in found[path].imports if one.startswith("pipeline.")]
    return digest(sorted(file.code + file.messages for file in found.values()))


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


def _file(path: str) -> _File:
    if os.path.isfile(path):
        return _parsed(Path(path).read_bytes())
    return _parsed("".join(linecache.getlines(path)).encode())  # a notebook's cell


@functools.cache
def _parsed(text: bytes) -> _File:
    kept = _folder() / f"{digest(text.hex())}.json"
    with contextlib.suppress(OSError, ValueError):
        return _File(*json.loads(kept.read_bytes()))
    file = _parse(importlib.util.decode_source(text))
    with contextlib.suppress(OSError):
        kept.parent.mkdir(parents=True, exist_ok=True)
        partial = kept.with_suffix(f".{uuid.uuid4().hex}")
        partial.write_text(json.dumps(file))
        partial.replace(kept)
    return file


@functools.cache
def _folder() -> Path:
    return cache_folder(
        f"outlines-{digest(file_digest(__file__), sys.version, sys.flags.optimize)}"
    )


def _parse(text: str) -> _File:
    tree, functions = ast.parse(text), {}
    nodes: dict[tuple[int, str], list[Any]] = {}
    imports: list[str] = []
    for node in ast.walk(tree):
        if isinstance(node, _FUNCTIONS):
            first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
            nodes.setdefault((first, getattr(node, "name", "<lambda>")), []).append(node)
        elif isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parent = "." * node.level + (node.module or "")
            imports += [parent, *(parent + "." * bool(node.module) + a.name for a in node.names)]
    for code in _nested(compile(tree, "", "exec", dont_inherit=True)):
        # Two lambdas on one line cannot be told apart.
        if len(found := nodes.get((code.co_firstlineno, code.co_name), [])) == 1:
            functions[_key(code)] = _read_function(found[0], code)
    messages: list[Any] = []
    return _File(digest(_syntax(tree, messages, set())), digest(messages), imports, functions)


def _read_function(node: ast.AST, code: CodeType) -> Outline:
    messages: list[Any] = []
    words: set[str] = set()
    syntax, (names, attributes, imports) = _syntax(node, messages, words), _references(code)
    statements = [part for part in ast.walk(node) if hasattr(part, "lineno") and _is_step(part)]
    return Outline(
        digest(syntax),
        digest(messages),
        {name: dotted for name, dotted in names.items() if name in words},
        [name for name in attributes if name in words],
        imports,
        sorted(statement.lineno for statement in statements),
    )


def _is_step(node: ast.AST) -> bool:
    return isinstance(node, ast.stmt | ast.Lambda) and not _is_inert(node)


def _is_inert(node: Any) -> bool:
    """A docstring, `pass`, or an annotation without a value."""
    text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return (
        text or isinstance(node, ast.Pass) or (isinstance(node, ast.AnnAssign) and not node.value)
    )


def _syntax(node: Any, messages: list[Any], words: set[str]) -> Any:
    """A tree as lists, the same in every Python version. It adds to `messages` and `words`."""
    if isinstance(node, list):
        return [_syntax(item, messages, words) for item in node if not _is_inert(item)]
    if isinstance(node, ast.Constant):
        return repr(node.value)
    if not isinstance(node, ast.AST):
        words.add(str(node))
        return node
    if isinstance(node, ast.Raise) and isinstance(node.exc, ast.Call):
        messages.append(_syntax(node.exc, [], set()))
        node = ast.Raise(node.exc.func, None)
    elif isinstance(node, ast.AnnAssign) and node.value:
        node = ast.Assign([node.target], node.value)
    fields = [
        [name, _syntax(value, messages, words)]
        for name, value in ast.iter_fields(node)
        if name not in _UNREAD and value not in (None, [])
    ]
    return [type(node).__name__, sorted(fields, key=lambda field: field[0])]


def _references(code: CodeType) -> tuple[dict[str, bool], list[str], list[Any]]:
    names: dict[str, bool] = {}
    attributes, imports = set(), []
    for inner in _nested(code):
        steps = [step for step in dis.get_instructions(inner) if step.opname != "EXTENDED_ARG"]
        for index, (step, following) in enumerate(itertools.pairwise(steps)):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                dotted = following.opname in ("LOAD_ATTR", "LOAD_METHOD")
                names[step.argval] = dotted and names.get(step.argval, True)
            elif step.opname in ("LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM"):
                attributes.add(step.argval)
            elif step.opname == "IMPORT_NAME":
                imports.append((step.argval, steps[index - 2].argval, steps[index - 1].argval))
    return dict(sorted(names.items())), sorted(attributes), imports


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _key(code: CodeType) -> str:
    return f"{code.co_firstlineno} {code.co_name} {_bytecode(code)}"


def _bytecode(code: CodeType) -> str:
    def constant(value: Any) -> Any:
        if isinstance(value, CodeType):
            return _bytecode(value)
        return sorted(map(repr, value)) if isinstance(value, frozenset) else repr(value)

    constants = list(map(constant, code.co_consts))
    return digest(code.co_code.hex(), constants, code.co_names, code.co_varnames, code.co_freevars)
