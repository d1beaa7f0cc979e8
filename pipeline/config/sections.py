"""The keys of a config file. `Any` marks a section that is checked on its own."""

from typing import Annotated, Any, Literal

from annotated_types import Ge, Gt, Lt

from pipeline.component import Count, Parameter, Positive, parameters_of
from pipeline.config.checking import UnknownKey
from pipeline.environments.base import Environment
from pipeline.errors import choices
from pipeline.experience.base import Source
from pipeline.experience.target import Target
from pipeline.experiments.settings import part_parameters
from pipeline.learners.base import Learner
from pipeline.objectives.base import Objective


class Top:
    seed: Annotated[int, Ge(0)] = 0
    results: str = "results"
    plugins: list[str] | None = None
    experiments: Any
    suites: Any = None


class OpenRuns:
    at_most: Count
    until: Literal["decided"]


class ExperimentSection:
    environment: Environment | None = None
    features: Any = None
    experience: Source = Source.expand("uniform")
    predict: Target | None = None
    runs: Any = None
    steps: Count | None = None
    episodes: Count | None = None
    checkpoint_every: Count | None = None
    evaluation: Any = None
    learners: Any
    vary: Any = None
    precision: Literal["double", "single"] = "double"
    search: Literal["grid", "race"] = "grid"
    keep_policies: Literal["all", "best"] = "all"
    selection_runs: Count | None = None
    rank_by: Literal["mean", "final", "last_sixth"] = "mean"
    interval: Literal["median", "t", "bootstrap"] = "median"
    confidence: Annotated[float, Gt(0), Lt(1)] = 0.95
    margin: Positive | None = None


SEED, RUNS = parameters_of(Top)["seed"], parameters_of(OpenRuns)["at_most"]


def evaluation_options() -> dict[str, Parameter]:
    """What may stand beside `objectives`."""
    kinds = Objective.registered().values()
    return {key: parameter for kind in kinds for key, parameter in kind.parameters().items()}


def misplaced(error: UnknownKey) -> str | None:
    """A better message, if another section takes the key."""
    path = error.path
    learners = Learner.registered().values()
    tables = [t for one in learners for t in (one.parameters(), *part_parameters(one).values())]
    homes = {
        "at the top level": parameters_of(Top),
        "directly under an experiment": parameters_of(ExperimentSection),
        "under `runs:`": parameters_of(OpenRuns),
        "under `evaluation:`": ["objectives", *evaluation_options()],
    }
    if "learners" not in path[2:3]:
        homes["under a learner"] = [key for table in tables for key in table]
    if found := [home for home, keys in homes.items() if path[-1] in keys]:
        return f"{path[-1]!r} belongs {' or '.join(found)}, not here. {choices('', error.known)}"
    return None
