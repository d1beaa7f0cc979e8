"""offtrace schema: lets editors complete a config. The checks at planning have the last word."""

import inspect
import json
from argparse import Namespace
from collections.abc import Mapping
from typing import Any

from pipeline.cli import catalogue
from pipeline.component import REQUIRED, Component, Parameter, parameters_of
from pipeline.config.checking import adapter
from pipeline.config.sections import ExperimentSection, Top, evaluation_options
from pipeline.config.settings import is_part, part_parameters
from pipeline.experience.base import Source
from pipeline.experience.behaviours.base import Behaviour
from pipeline.learners.base import Learner
from pipeline.objectives.base import Objective

Schema = dict[str, Any]


def main(options: Namespace) -> None:
    catalogue.load_plugins(options.config)
    print(json.dumps(schema(), indent=1))


def schema() -> Schema:
    evaluation = _section(evaluation_options(), objectives=_listed(_reference(Objective)))
    experiment = _section(
        parameters_of(ExperimentSection),
        evaluation=evaluation | {"required": []},
        learners={"type": "object", "additionalProperties": _learner()},
    )
    top = _section(
        parameters_of(Top), experiments={"type": "object", "additionalProperties": experiment}
    )
    kinds = {_reference(kind)["$ref"]: kind for kind in catalogue.kinds().values()}
    used = json.dumps([top, *map(_component, kinds.values())])
    definitions = {
        kind.__name__: _component(kind) for ref, kind in kinds.items() if f'"{ref}"' in used
    }
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **top, "$defs": definitions}


def _reference(kind: type[Component]) -> Schema:
    return {"$ref": f"#/$defs/{kind.__name__}"}


def _value(parameter: Parameter) -> Schema:
    accepted = (
        _reference(parameter.kind)
        if parameter.kind
        else adapter(parameter.annotation).json_schema()
    )
    return accepted | (
        {} if parameter.default in (REQUIRED, None) else {"default": parameter.default}
    )


def _section(parameters: Mapping[str, Parameter], **special: Schema) -> Schema:
    return {
        "type": "object",
        "properties": {name: _value(parameter) for name, parameter in parameters.items()} | special,
        "required": [
            name for name, parameter in parameters.items() if parameter.default is REQUIRED
        ],
        "additionalProperties": False,
    }


def _listed(item: Schema) -> Schema:
    return {"anyOf": [item, {"type": "array", "items": item}]}


def _component(kind: type[Component]) -> Schema:
    forms: list[Schema] = [{"enum": sorted(kind.registered())}]
    for name, component in sorted(kind.registered().items()):
        summary = " ".join(inspect.cleandoc(component.__doc__ or "").split("\n\n")[0].split())
        forms.append(
            _section(component.parameters(), name={"const": name}) | {"description": summary}
        )
    if kind is Behaviour:
        forms.append({"type": "array", "items": {"type": "number"}})
    if kind is Source:
        forms.append(_reference(Behaviour))
    return {"anyOf": forms}


def _learner() -> Schema:
    exponents = {"type": "array", "items": {"type": "integer"}, "minItems": 2, "maxItems": 2}
    powers = {
        "type": "object",
        "properties": {"powers_of_two": exponents},
        "additionalProperties": False,
    }
    forms: dict[str, list[Schema]] = {"name": [{"enum": sorted(Learner.registered())}]}
    for _, learner in sorted(Learner.registered().items()):
        for parameters in [learner.parameters(), *part_parameters(learner).values()]:
            for key, parameter in parameters.items():
                part = parameter.kind if is_part(parameter) else None
                new = [{"enum": sorted(part.registered())} if part else _value(parameter)]
                for form in new + [powers] * parameter.is_real:
                    if form not in forms.setdefault(key, []):
                        forms[key].append(form)
    properties = {key: _listed({"anyOf": options}) for key, options in sorted(forms.items())}
    return _section({}, **properties) | {"required": ["name"]}
