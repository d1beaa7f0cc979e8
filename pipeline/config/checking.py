"""Checks written values against the annotations of components and config sections."""

import contextlib
import functools
import re
import reprlib
import typing
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pydantic

from pipeline.component import REQUIRED, Component, Parameter, Spec
from pipeline.config.yaml_file import Path, plain_key
from pipeline.errors import UserError, choices
from pipeline.experience.base import Source
from pipeline.experience.behaviours.base import Behaviour

_PLAIN_WORDS = {
    "bool": "true or false",
    "int": "a whole number",
    "list": "a list, in [brackets]",
    "string": "text; put it in quotes",
    "tuple": "a list, in [brackets]",
}
"""For pydantic's errors, by the first word of their type."""


class ConfigError(UserError):
    """A mistake at `path`, which the reader of the file turns into a line number."""

    def __init__(self, path: Path, message: str) -> None:
        super().__init__(message)
        self.path = path


class UnknownKey(ConfigError):
    """The last key of `path` is not among the `known` keys of its section."""

    def __init__(self, path: Path, hint: str, known: Iterable[str]) -> None:
        super().__init__(path, f"unknown key {path[-1]!r}. {hint}")
        self.known = known


@contextlib.contextmanager
def at(*path: str | int) -> Iterator[None]:
    """Attach this place in the config to any error raised inside that has none."""
    try:
        yield
    except ConfigError:
        raise
    except UserError as error:
        raise ConfigError(path, str(error)) from None


def mapping(written: Any, path: Path) -> dict[str, Any]:
    """A section with its keys in plain form. An empty one is allowed."""
    if not isinstance(written, dict | None):
        raise ConfigError(path, f"expected keys and values, and found {shown(written)}")
    section: dict[str, Any] = {}
    for key, item in (written or {}).items():
        if plain_key(key) in section:
            raise ConfigError((*path, key), f"duplicate key {key!r}; keep one of the two")
        section[plain_key(key)] = item
    return section


def refuse_unknown(section: Mapping[str, Any], known: Mapping[str, Any], path: Path) -> None:
    for key, item in section.items():
        if key not in known:
            hint = choices(key, known)
            if item is None and (key.isdigit() or ":" in key):
                hint = "Put a space after each colon, and no comma inside a number."
            raise UnknownKey((*path, key), hint, known)


def fields(parameters: Mapping[str, Parameter], written: Any, path: Path) -> dict[str, Any]:
    """A value for every parameter: checked, or else its default."""
    section = mapping(written, path)
    refuse_unknown(section, parameters, path)
    for name, parameter in parameters.items():
        if name not in section and parameter.default is REQUIRED:
            raise ConfigError(path, f"the key {name!r} is missing")
    return {
        name: value(parameter, section.get(name, parameter.default), (*path, name))
        for name, parameter in parameters.items()
    }


def named(kind: type[Component], written: Any, path: Path) -> type[Component]:
    """The class of this kind that a written name stands for."""
    if isinstance(written, str):
        for name in (plain_key(written), written):
            if kind.exists(name):
                return kind.named(name)
    known = [*kind.registered(), *(Behaviour.registered() if kind is Source else ())]
    if isinstance(written, str):
        raise ConfigError(path, f"unknown name {written!r}. {choices(written, known)}")
    raise ConfigError(
        path, f"expected a name, and found {shown(written)}. {choices('', known)}{_sweep(written)}"
    )


def component(
    kind: type[Component], written: Any, path: Path, inherited: Mapping[str, Any] | None = None
) -> Spec:
    """A name, or `{name: ..., its parameters}`. `inherited` values stand in for defaults."""
    with at(*path):
        expanded = kind.expand(written)
    section = mapping(expanded, path) if isinstance(expanded, dict) else {"name": expanded}
    if "name" not in section:
        raise ConfigError(path, f"the key 'name' is missing. {choices('', kind.registered())}")
    chosen = named(kind, section.pop("name"), path)
    shared = {key: item for key, item in (inherited or {}).items() if key in chosen.parameters()}
    return {"name": chosen.name} | fields(chosen.parameters(), shared | section, path)


def value(parameter: Parameter, written: Any, path: Path) -> Any:
    """A written value, checked against the parameter's annotation and converted."""
    annotation = parameter.annotation
    if annotation is Any or (written is None and parameter.default is None):
        return written
    if parameter.kind:
        return component(parameter.kind, written, path)
    if typing.get_origin(annotation) is typing.Literal and isinstance(written, str):
        options = typing.get_args(annotation)
        if plain_key(written) not in options:
            raise ConfigError(path, f"unknown name {written!r}. {choices(written, options)}")
        written = plain_key(written)
    try:
        result = adapter(annotation).validate_python(written)
    except pydantic.ValidationError as failure:
        error, *others = failure.errors()
        named = {e["ctx"]["expected"] for e in others if e["type"] == "literal_error"}
        words = "" if error["type"] == "literal_error" else "".join(f", or {n}" for n in named)
        inner = [key for key in error["loc"] if isinstance(key, int)]
        hint = _sweep(error["input"]) if error["type"].endswith("_type") else ""
        message = f"found {shown(error['input'])}; {_right(error)}{words}{'.' * bool(hint)}{hint}"
        raise ConfigError((*path, *inner), message) from None
    if _truth_as_number(written, result):
        raise ConfigError(path, f"found {shown(written).lower()}; it should be a number")
    return result + 0.0 if isinstance(result, float) else result  # -0.0 is 0.0


def _right(error: Mapping[str, Any]) -> str:
    """Pydantic's error as the end of our message: what the value should be."""
    kind, _, detail = error["type"].partition("_")
    if detail == "parsing_size":
        return "it should be smaller"
    if kind in _PLAIN_WORDS and detail in ("type", "parsing", "from_float"):
        return f"it should be {_PLAIN_WORDS[kind]}"
    if kind == "missing":
        return "it should have more items"
    words = re.sub(r"^\w+ should", "it should", error["msg"]).replace("a valid", "a")
    return re.split(", unable to| after validation", words)[0]


def shown(written: Any) -> str:
    return "nothing" if written is None else reprlib.repr(written)


def _sweep(written: Any) -> str:
    """A hint for a list that stands where nothing can be swept."""
    if not isinstance(written, list):
        return ""
    return " A list sweeps only under a learner, or in `features`."


def _truth_as_number(written: Any, result: Any) -> bool:
    if isinstance(written, list):
        return any(map(_truth_as_number, written, result))
    return isinstance(written, bool) and not isinstance(result, bool)


@functools.cache
def adapter(annotation: Any) -> pydantic.TypeAdapter[Any]:
    return pydantic.TypeAdapter(annotation, config={"allow_inf_nan": False})
