"""The keys of a config file. `Any` marks a section that is checked on its own."""

from typing import Annotated, Any, Literal

from annotated_types import Ge, Gt, Lt

from pipeline.component import Count, parameters_of
from pipeline.environments.base import Environment
from pipeline.experience.base import Source
from pipeline.features.base import Features


class Top:
    seed: Annotated[int, Ge(0)] = 0
    results: str = "results"
    plugins: list[str] | None = None
    experiments: Any


class ExperimentSection:
    environment: Environment | None = None
    features: Features | None = None
    experience: Source = Source.expand("uniform")
    runs: Count | None = None
    steps: Count | None = None
    episodes: Count | None = None
    checkpoint_every: Count | None = None
    evaluation: Any = None
    learners: Any
    search: Literal["grid", "race"] = "grid"
    keep_policies: Literal["all", "best"] = "all"
    selection_runs: Count | None = None
    rank_by: Literal["mean", "final", "last_sixth"] = "mean"
    interval: Literal["t", "bootstrap"] = "t"
    confidence: Annotated[float, Gt(0), Lt(1)] = 0.95


SEED = parameters_of(Top)["seed"]
