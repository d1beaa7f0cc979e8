"""Reads YAML 1.2 as plain data, remembering the line of every key."""

import itertools
import os
import re
import unicodedata
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from pipeline.core import limits
from pipeline.errors import UserError

Path = tuple[str | int, ...]

_CORE = "tag:yaml.org,2002:"


def plain_key(key: object) -> str:
    """Keys and names may be typed in any letter case, with hyphens or spaces for underscores."""
    return re.sub(r"[\s\-]+", "_", unicodedata.normalize("NFKC", str(key)).strip().lower())


class Document:
    """A config file's `data`, and the `place` in the file of any key."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._lines: dict[Path, int] = {}
        self._values = 0
        self._yaml = YAML(typ="safe", pure=True)
        self._yaml.max_depth = limits.LIMITS["levels of nesting in a config"]
        try:
            limits.check("bytes in a config file", os.path.getsize(path))
            with open(path, "rb") as file:
                source = file.read()
            limits.check(
                "commas and lines in a config file", source.count(b",") + source.count(b"\n")
            )
            root = self._yaml.compose(source)
            self.data = {} if root is None else self._convert(root, ())
        except OSError as error:
            raise UserError(f"{path}: {error.strerror}") from None
        except YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            problem = getattr(error, "problem", None) or str(error)
            context, began = getattr(error, "context", None), getattr(error, "context_mark", None)
            if context and began:
                problem = f"{context} on line {began.line + 1}, {problem}"
            hint = " (indent with spaces, not tabs)" if "'\\t'" in problem else ""
            hint += " (replace the file's no-break spaces)" * ("\xa0".encode() in source)
            line = f", line {mark.line + 1}" if mark else ""
            raise UserError(f"{path}{line}: this is not valid YAML: {problem}{hint}") from None
        except UserError as error:
            raise UserError(
                f"{path}{', ' if str(error).startswith('line ') else ': '}{error}"
            ) from None

    def place(self, path: Path) -> str:
        """The file, and the line of the innermost key of `path` that it holds."""
        keys = tuple(map(plain_key, path))
        lines = [self._lines[keys[:n]] for n in range(len(keys) + 1) if keys[:n] in self._lines]
        dotted = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path)
        return (
            self.path + (f", line {lines[-1]}" if lines else "") + (f", {dotted[1:]}" * bool(path))
        )

    def _convert(self, node: Node, path: Path) -> Any:
        self._values += 1
        limits.check("values in a config, with aliases expanded", self._values)
        limits.check("levels of nesting in a config", len(path))
        line, kind = node.start_mark.line + 1, str(node.tag).removeprefix(_CORE)
        if kind not in ("map", "seq", "str", "int", "float", "bool", "null", "timestamp"):
            raise UserError(
                f"line {line}: the tag {node.tag} is not allowed; a config is plain data"
            )
        if isinstance(node, MappingNode):
            return self._mapping(node, path)
        if not isinstance(node, ScalarNode):
            _refuse_decimal_commas(node)
            items = []
            for index, item in enumerate(node.value):
                self._lines[(*path, str(index))] = item.start_mark.line + 1
                items.append(self._convert(item, (*path, str(index))))
            return items
        try:
            return (
                node.value if kind == "timestamp" else self._yaml.constructor.construct_object(node)
            )
        except (ValueError, KeyError):
            raise UserError(f"line {line}: cannot read {node.value[:40]!r} as {kind}") from None

    def _mapping(self, node: MappingNode, path: Path) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, ScalarNode):
                raise UserError(f"line {line}: a key must be a word, not a list or a mapping")
            if key.value in own:
                raise UserError(f"line {line}: duplicate key {key.value!r}; keep one of the two")
            if key.tag == _CORE + "merge":
                parents = self._convert(value, (*path, "<<"))
                for parent in parents if isinstance(parents, list) else [parents]:
                    if not isinstance(parent, dict):
                        raise UserError(f"line {line}: << takes a mapping, not {parent!r}")
                    merged |= {name: item for name, item in parent.items() if name not in merged}
            else:
                self._lines[(*path, plain_key(key.value))] = line
                own[key.value] = self._convert(value, (*path, plain_key(key.value)))
        return merged | own


def _refuse_decimal_commas(node: Node) -> None:
    """`[0,1, 0,5]` is valid YAML for four numbers, but was likely meant as two."""
    pairs = list(itertools.pairwise(node.value))
    joined = [(a, b) for a, b in pairs if b.start_mark.index == a.end_mark.index + 1]
    for a, b in joined if len(joined) < len(pairs) else ():
        if a.value == "0" and str(b.value).isdigit():
            raise UserError(
                f"line {a.start_mark.line + 1}: 0,{b.value} is ambiguous; write 0.{b.value} for one "
                "number, or a space after the comma for two"
            )
