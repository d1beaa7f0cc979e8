"""Which learners and parts a sweep combines, and the parameters that then apply."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

from pipeline.component import Component, NonNegative, Parameter
from pipeline.config.design import TIMES, Design, Sweep
from pipeline.core import limits
from pipeline.core.libraries import is_users
from pipeline.learners.base import Learner
from pipeline.learners.members import prefixes
from pipeline.learners.team import Team

Owned = dict[str, tuple[type[Component], Parameter]]


def is_part(parameter: Parameter) -> bool:
    """Whether it is a part, such as a critic: chosen by name, its parameters beside the learner's."""
    return bool(parameter.kind and not parameter.kind.nested)


def part_parameters(learner: type[Learner]) -> dict[tuple[str, str], dict[str, Parameter]]:
    """The parameters of every part that the learner could have, by role and name."""
    return {
        (role, name): part.parameters()
        for role, parameter in learner.parameters().items()
        if parameter.kind and is_part(parameter)
        for name, part in parameter.kind.registered().items()
    }


def combinations(sweep: Sweep) -> Iterator[tuple[dict[str, type[Component]], Owned]]:
    """Each choice of learner and parts, with the parameters that then apply."""
    for learner in map(Learner.named, dict.fromkeys(sweep["name"])):
        if issubclass(learner, Team):
            yield from _teams(learner, sweep)
            continue
        options: dict[str, list[type[Component]]] = {"name": [learner]}
        for role, parameter in learner.parameters().items():
            if parameter.kind and is_part(parameter):
                options[role] = list(
                    map(parameter.kind.named, dict.fromkeys(sweep.get(role, [parameter.default])))
                )
        for chosen in itertools.product(*options.values()):
            owners = sorted(chosen, key=is_users)  # of two with one name, a user's is the one
            tables = {owner: owner.parameters() for owner in owners}
            tables[learner] = learner.swept_parameters(sweep)
            yield (
                dict(zip(options, chosen, strict=True)),
                {key: (owner, p) for owner, table in tables.items() for key, p in table.items()},
            )


def _teams(team: type[Team], sweep: Sweep) -> Iterator[tuple[dict[str, type[Component]], Owned]]:
    """Each choice of all agents' learners and parts. Agents that share a part have the same one."""
    each = [list(_agents(prefix, sweep)) for prefix in prefixes(sweep)]
    limits.check("combinations of names in a learner", math.prod(map(len, each)))
    for chosen in itertools.product(*each):
        classes: dict[str, type[Component]] = {"name": team}
        owned: Owned = {key: (team, parameter) for key, parameter in team.parameters().items()}
        for own, parameters in chosen:
            classes, owned = classes | own, owned | parameters
        if all(own.items() <= classes.items() for own, _ in chosen):
            yield classes, owned


def _agents(prefix: str, sweep: Sweep) -> Iterator[tuple[dict[str, type[Component]], Owned]]:
    """One agent's combinations, under the keys that the team has for them."""
    written = {axis.removesuffix(TIMES) for axis in sweep}

    def key_for(name: str) -> str:
        return name if name in written and prefix + name not in written else prefix + name

    names = {axis.removeprefix(prefix) for axis in sweep}
    for classes, owned in combinations(
        {n: sweep[key_for(n)] for n in names if key_for(n) in sweep}
    ):
        del owned["agents"]
        yield {key_for(k): v for k, v in classes.items()}, {key_for(k): v for k, v in owned.items()}


def annotation_of(design: Design, axis: str) -> Any:
    """The type of an axis's values. A multiple may be any number from 0."""
    if axis.endswith(TIMES):
        return NonNegative
    if axis in design.inner:
        key, name = design.inner[axis]
        entry = next(entry for entry in design.sweep[key] if entry and name in entry)
        kind: Any = _parameter(design, key).kind
        return kind.named(entry["name"]).parameters()[name].annotation
    return _parameter(design, axis).annotation


def _parameter(design: Design, key: str) -> Parameter:
    return next(own[key][1] for _, own in combinations(design.sweep) if key in own)
