"""What Python code says, apart from its comments, docstrings, annotations, layout and location."""

import ast
import dis
import itertools
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple

from pipeline.core.digests import digest

__incidental__ = True

_FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_UNREAD = {"annotation", "returns", "type_comment", "kind", "simple", "module", "level"}
"""Fields of syntax nodes that say nothing of what is computed."""
IMPORTERS = {"import_module", "__import__"}
_METRIC = {"pipeline.plugin.metric", "pipeline.kernels.metrics.metric"}


class Outline(NamedTuple):
    """One function."""

    code: str
    """A digest of its syntax, without its `metric` lines and what its `raise` statements say."""
    messages: str
    """A digest of those."""
    globals: dict[str, bool]
    """The global names that it reads, and whether it only ever takes an attribute of each."""
    attributes: list[str]
    imports: list[tuple[str, int, list[str] | None]]
    """The module, level and names of each import statement."""
    statements: list[int]
    """The line on which each statement starts."""


class File(NamedTuple):
    """One module: digests as in `Outline`, the modules that it imports, and its functions' outlines."""

    code: str
    messages: str
    imports: list[str]
    functions: dict[str, Any]


def parse(text: str) -> File:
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
        elif isinstance(node, ast.Call) and _name(node.func) in IMPORTERS:
            imports += [str(one.value) for one in node.args[:1] if isinstance(one, ast.Constant)]
    for code in nested(compile(tree, "", "exec", dont_inherit=True)):
        # Two lambdas on one line cannot be told apart.
        if len(found := nodes.get((code.co_firstlineno, code.co_name), [])) == 1:
            if "metric" in code.co_names and not _METRIC.isdisjoint(imports):
                _mark_metrics(found[0], code)
            functions[key_of(code)] = _read_function(found[0], code)
    messages: list[Any] = []
    return File(digest(_syntax(tree, messages, set())), digest(messages), imports, functions)


def _name(node: ast.AST) -> str | None:
    return getattr(node, "attr", None) or getattr(node, "id", None)


def _read_function(node: ast.AST, code: CodeType) -> Outline:
    messages: list[Any] = []
    words: set[str] = set()
    syntax, (names, attributes, imports) = _syntax(node, messages, words), references(code)
    statements = [part for part in ast.walk(node) if hasattr(part, "lineno") and _is_step(part)]
    return Outline(
        digest(syntax),
        digest(messages),
        {name: dotted for name, dotted in names.items() if name in words},
        [name for name in attributes if name in words],
        imports,
        sorted(statement.lineno for statement in statements),
    )


def _mark_metrics(function: ast.AST, code: CodeType) -> None:
    """A line that names a quantity changes no result, if it only reads the function's own variables.

    It counts as a message. Where it stands matters too, so it carries its function's whole syntax.
    """
    whole = digest(_syntax(function, [], set()))
    for node in ast.walk(function):
        match node:
            case ast.Expr(ast.Call(ast.Name("metric"), [ast.Constant(), value], [])):
                if all(_only_reads(part, code) for part in ast.walk(value)):
                    vars(node)["metric_in"] = whole


def _only_reads(node: ast.AST, code: CodeType) -> bool:
    match node:
        case ast.Name(name):
            return name in (*code.co_varnames, "abs")
        case ast.Call(ast.Name("abs") | ast.Attribute(attr="dot" | "dot_trace" | "get")):
            return True
    return not isinstance(node, ast.Call | ast.NamedExpr)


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
        messages += [item.metric_in for item in node if hasattr(item, "metric_in")]
        kept = (item for item in node if not _is_inert(item) and not hasattr(item, "metric_in"))
        return [_syntax(item, messages, words) for item in kept]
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


def references(code: CodeType) -> tuple[dict[str, bool], list[str], list[Any]]:
    names: dict[str, bool] = {}
    attributes, imports = set(), []
    for inner in nested(code):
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


def nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def key_of(code: CodeType) -> str:
    return f"{code.co_firstlineno} {code.co_name} {bytecode(code)}"


def bytecode(code: CodeType) -> str:
    def constant(value: Any) -> Any:
        if isinstance(value, CodeType):
            return bytecode(value)
        return sorted(map(repr, value)) if isinstance(value, frozenset) else repr(value)

    constants = list(map(constant, code.co_consts))
    return digest(code.co_code.hex(), constants, code.co_names, code.co_varnames, code.co_freevars)
