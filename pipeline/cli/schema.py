"""offtrace schema: a JSON Schema with which editors complete a config.

Pydantic writes it, from models that are built here out of the components' parameters. They serve
nothing else: `pipeline.config` checks a config, and is stricter.
"""

import inspect
import json
from argparse import Namespace
from collections.abc import Iterable, Mapping
from typing import Any, ForwardRef, Literal, Union

from pydantic import ConfigDict, Field, RootModel, create_model
from pydantic.json_schema import GenerateJsonSchema

from pipeline.cli import catalogue
from pipeline.component import REQUIRED, Component, Parameter, parameters_of
from pipeline.config.ranges import RANGES
from pipeline.config.sections import (
    RUNS,
    ExperimentSection,
    OpenRuns,
    Top,
    evaluation_options,
)
from pipeline.config.sweeps import OPTIONS
from pipeline.experience.base import Source
from pipeline.experience.behaviours.base import Behaviour
from pipeline.experience.target import Target
from pipeline.experience.targets.policy_value import PolicyValue
from pipeline.experiments.settings import is_part, part_parameters
from pipeline.features.base import Features
from pipeline.learners.base import Learner
from pipeline.learners.members import AGENT
from pipeline.objectives.base import Objective

SHORT_FORMS: dict[type[Component], list[Any]] = {
    Behaviour: [list[float]],
    Source: [ForwardRef("AnyBehaviour")],
}
"""What may stand for a component, besides its name and its section."""


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def main(options: Namespace) -> None:
    catalogue.load_plugins(options.config)
    print(json.dumps(schema(), indent=1))


def schema() -> dict[str, Any]:
    options = _fields(evaluation_options()) | {"objectives": (_listed(_named(Objective)), None)}
    optional = {key: (hint, None) for key, (hint, default) in options.items() if default is ...}
    evaluation = _model("Evaluation", options | optional)
    ranges = [_model(key, _fields({key: parameter})) for key, parameter in RANGES.items()]
    open_runs = _model("OpenRuns", _fields(parameters_of(OpenRuns)))
    sections = {
        "runs": (_union([RUNS.annotation, open_runs]), None),
        "features": (_listed(_named(Features)), None),
        "evaluation": (evaluation, None),
        "vary": (_by_label(_union([list[Any], *ranges[:2]])), None),
        "predict": (
            _union([_model("Predict", _fields(PolicyValue.parameters())), _named(Target)]),
            None,
        ),
        "learners": (_by_label(_learner(ranges)), ...),
    }
    experiment = _model("Experiment", _fields(parameters_of(ExperimentSection)) | sections)
    labelled = {"experiments": (_by_label(experiment), ...), "suites": (_by_label(list[str]), None)}
    top = _model("Config", _fields(parameters_of(Top)) | labelled)
    # Components nest, as features do in a learner, so they refer to their kinds by name.
    kinds = {f"Any{kind.__name__}": _kind(kind, ranges) for kind in catalogue.kinds().values()}
    top.model_rebuild(_types_namespace=kinds)
    written = top.model_json_schema(schema_generator=_Untitled)
    sweep = written["$defs"]["Sweep"]
    agent = {"anyOf": [{"$ref": "#/$defs/Sweep"}, sweep["properties"]["name"]]}
    sweep["patternProperties"] = {f"^{AGENT.pattern}$": agent}
    return {"$schema": _Untitled.schema_dialect} | written


def _kind(kind: type[Component], ranges: list[Any]) -> Any:
    """Any component of a kind: its name, or a section with its name and parameters."""
    forms = [_one_of(kind.registered()), *SHORT_FORMS.get(kind, [])]
    for name, component in sorted(kind.registered().items()):
        summary = " ".join(inspect.cleandoc(component.__doc__ or "").split("\n\n")[0].split())
        fields = _fields(component.parameters())
        if kind is Features:
            fields = {
                key: (_listed(_union([hint, *ranges])), d) for key, (hint, d) in fields.items()
            }
        fields = {"name": (_one_of([name]), ...)} | fields
        forms.append(_model(f"{kind.__name__}_{name}", fields, summary))
    return create_model(kind.__name__, __base__=RootModel, root=(_union(forms), ...))


def _learner(ranges: list[Any]) -> Any:
    """One section for all learners and their parts. Any value may be a list, to sweep it."""
    tie = _model("Tie", {"times": (_listed(_union([float, *ranges])), ...), "of": (str, ...)})
    forms: dict[str, list[Any]] = {}
    for _, learner in sorted(Learner.registered().items()):
        for parameters in [learner.parameters(), *part_parameters(learner).values()]:
            for key, parameter in parameters.items():
                part = parameter.kind if is_part(parameter) else None
                form = _one_of(part.registered()) if part else _hint(parameter)
                whole = int in (form, getattr(form, "__origin__", None))
                short = [*ranges, tie] if parameter.is_real else ranges * whole
                forms.setdefault(key, []).extend([form, *short])
    fields = {key: (_listed(_union(own)), None) for key, own in sorted(forms.items())}
    fields = _fields(OPTIONS) | fields
    return _model("Sweep", {"name": (_listed(_one_of(Learner.registered())), ...)} | fields)


def _model(name: str, fields: Mapping[str, tuple[Any, Any]], doc: str = "") -> Any:
    """`fields` gives each key's type and default. Aliases let a key be any text, such as `json`."""
    aliased: dict[str, Any] = {
        f"field_{key}": (hint, Field(default, alias=key, json_schema_extra=_without_null_default))
        for key, (hint, default) in fields.items()
    }
    return create_model(name, __config__=ConfigDict(extra="forbid"), __doc__=doc, **aliased)


def _without_null_default(field: dict[str, Any]) -> None:
    """Here a default of None only says that the key may be left out."""
    if field.get("default") is None:
        field.pop("default", None)


def _fields(parameters: Mapping[str, Parameter]) -> dict[str, tuple[Any, Any]]:
    return {
        key: (_hint(parameter), ... if parameter.default is REQUIRED else parameter.default)
        for key, parameter in parameters.items()
    }


def _hint(parameter: Parameter) -> Any:
    return _named(parameter.kind) if parameter.kind else parameter.annotation


def _named(kind: type[Component]) -> Any:
    return ForwardRef(f"Any{kind.__name__}")


def _one_of(names: Iterable[str]) -> Any:
    return Literal[tuple(sorted(names))]


def _union(forms: list[Any]) -> Any:
    return Union[tuple(forms)]  # noqa: UP007


def _listed(hint: Any) -> Any:
    return _union([hint, list[hint]])


def _by_label(model: Any) -> Any:
    return dict[str, model]
