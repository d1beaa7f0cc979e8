"""The trial builds of an experiment's components, whose products are part of its keys."""

import contextlib
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from pipeline.component import REQUIRED, Parameter
from pipeline.core.construction import FILE, Built
from pipeline.core.digests import file_digest
from pipeline.environments.base import Environment
from pipeline.environments.gymnasium_id import GymnasiumId
from pipeline.experience.base import Source
from pipeline.experiments.settings import Variant


def has_own_gymnasium_code(environment: Environment) -> bool:
    """Whether it is an id whose numbers the version of Gymnasium does not vouch for."""
    if not isinstance(environment, GymnasiumId) or environment.prototype:
        return False
    from pipeline.environments.adapter import probes

    return not probes.is_library(environment.inner) or bool(_named_files(environment))


def _named_files(environment: GymnasiumId) -> list[str]:
    """An engine such as MuJoCo opens its `xml_file` where Python does not see it."""
    given = environment.inner.unwrapped.spec.kwargs.values()
    paths = (os.path.expanduser(one) for one in given if isinstance(one, str | os.PathLike))
    return list(filter(os.path.isfile, paths))


def of_experience(new_source: Callable[[], Source]) -> Built:
    source = new_source()
    environment: Any = source.environment
    if not has_own_gymnasium_code(environment):
        return Built([source, environment])
    from pipeline.environments.adapter import making, probes

    shown = {FILE + os.path.basename(p): file_digest(p) for p in _named_files(environment)}
    with contextlib.closing(environment.inner) as inner:
        shown |= probes.description(inner)
    return Built([source, environment, *making.layers(inner)], shown)


def of_learner(variant: Variant, source: Source) -> Built:
    """A cell must not depend on the grid around it, so the real parameters get stand-in values.

    Only if `setup` refuses those does the grid's first setting serve.
    """
    parameters = [variant.parameters[name] for name in variant.names]
    inside = [_inside(parameter, 0.37 + 0.001 * n) for n, parameter in enumerate(parameters)]
    usual = [1.0 if p.default in (REQUIRED, None) else p.default for p in parameters]
    for values in (inside, usual):
        with contextlib.suppress(Exception):
            variant.learner.check(variant.recipe, np.array([values], float), source)
            break
    else:
        variant.learner.check(variant.recipe, variant.values, source)
    variant.family(source.environment)
    return Built([source, source.environment])


def _inside(parameter: Parameter, share: float) -> float:
    """A value within the parameter's bounds that is neither 0 nor 1, which could hide a factor."""
    bounds = {
        side: getattr(bound, side)
        for bound in getattr(parameter.annotation, "__metadata__", ())
        for side in ("ge", "gt", "le", "lt")
        if hasattr(bound, side)
    }
    low, high = bounds.get("ge", bounds.get("gt")), bounds.get("le", bounds.get("lt"))
    low = min(0, (1 if high is None else high) - 1) if low is None else low
    return float(low + share * (1 if high is None else high - low))
