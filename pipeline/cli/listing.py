"""offtrace list: the components and their parameters."""

import inspect
import json
import textwrap
from argparse import Namespace
from typing import Any

from pipeline.cli import catalogue
from pipeline.component import REQUIRED, Parameter
from pipeline.config.checking import adapter

_BOUNDS = {"minimum": ">=", "exclusiveMinimum": ">", "maximum": "<=", "exclusiveMaximum": "<"}
_TYPES = {
    "integer": "whole number",
    "boolean": "true or false",
    "string": "text",
    "object": "mapping",
}


def main(options: Namespace) -> None:
    catalogue.load_plugins(options.config)
    for key, kind in catalogue.kinds().items():
        print(f"\n{key}")
        for name, component in sorted(kind.registered().items()):
            summary = inspect.cleandoc(component.__doc__ or "").split("\n\n")[0]
            print(textwrap.fill(f"  {name}: {summary}", 100, subsequent_indent="    "))
            for word, parameter in component.parameters().items():
                print(f"      {word:<20} {accepted(parameter)}; {default(parameter)}")


def default(parameter: Parameter) -> str:
    if parameter.default is REQUIRED:
        return "required"
    return "optional" if parameter.default is None else f"default {json.dumps(parameter.default)}"


def accepted(parameter: Parameter) -> str:
    if parameter.kind:
        return " | ".join(sorted(parameter.kind.registered()))
    return _in_words(adapter(parameter.annotation).json_schema())


def _in_words(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        return " or ".join(_in_words(one) for one in schema["anyOf"] if one.get("type") != "null")
    if "enum" in schema or "const" in schema:
        return " | ".join(map(str, schema.get("enum", [schema.get("const")])))
    if "prefixItems" in schema:
        return f"[{', '.join(map(_in_words, schema['prefixItems']))}]"
    if "items" in schema:
        return f"[{_in_words(schema['items'])}, ...]"
    bounds = " and ".join(f"{sign} {schema[key]}" for key, sign in _BOUNDS.items() if key in schema)
    kind = schema.get("type", "anything")
    return f"{_TYPES.get(kind, kind)} {bounds}".strip()
