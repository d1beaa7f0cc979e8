"""Learners across experiments, as in rliable. Scores are (runs, experiments)."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pipeline.errors import UserError
from pipeline.stats import intervals
from pipeline.stats.findings import Findings

RESAMPLES = 2000

RunScores = Mapping[str, Sequence[float]]
"""For each learner of one experiment and objective, the reporting runs' mean returns."""


class Pool(NamedTuple):
    """Learners that several experiments have in common."""

    objective: str
    experiments: list[str]
    scores: dict[str, np.ndarray]
    """In each experiment, 0 is the worst of these learners' runs and 1 the best."""

    @property
    def runs(self) -> int:
        return len(next(iter(self.scores.values())))


def run_scores(study: Findings, objective: str | None = None) -> RunScores:
    return {a.learner.label: a.reported.mean(axis=1).tolist() for a in study.analyses(objective)}


def pool(studies: Sequence[Findings], objective: str | None = None) -> Pool:
    """The learners whose labels are in all of the studies."""
    if not studies:
        raise UserError("there are no studies to pool")
    objective = objective or studies[0].objectives[0]
    if len({study.name for study in studies}) < len(studies):
        raise UserError(f"experiments need distinct names, not {[s.name for s in studies]}")
    return _pool(objective, {study.name: run_scores(study, objective) for study in studies})


def pools(experiments: Mapping[str, Mapping[str, RunScores]]) -> list[Pool]:
    """From `experiments[name][objective]`: a pool for each set that some label is found in."""
    found: dict[tuple[str, str], list[str]] = {}
    for name, objectives in experiments.items():
        for objective, learners in objectives.items():
            for label in learners:
                found.setdefault((objective, label), []).append(name)
    groups = dict.fromkeys((key[0], tuple(names)) for key, names in found.items() if len(names) > 1)
    return [
        _pool(objective, {name: experiments[name][objective] for name in names})
        for objective, names in sorted(groups, key=lambda group: -len(group[1]))
    ]


def _pool(objective: str, experiments: Mapping[str, RunScores]) -> Pool:
    """Each gives the same number of runs, its last, so that all weigh the same."""
    members = list(experiments.values())
    labels = [label for label in members[0] if all(label in member for member in members)]
    if not labels:
        raise UserError(f"no learner's label is in all of {', '.join(experiments)}")
    runs = min(len(member[label]) for member in members for label in labels)
    raw = np.array([[member[label][-runs:] for member in members] for label in labels], float)
    raw = raw.transpose(0, 2, 1)
    low, span = raw.min(axis=(0, 1)), np.ptp(raw, axis=(0, 1))
    scaled = np.divide(raw - low, span, out=np.full_like(raw, 0.5), where=span != 0)
    return Pool(objective, list(experiments), dict(zip(labels, scaled, strict=True)))


def interquartile_mean(scores: np.ndarray, confidence: float = 0.95) -> intervals.Estimate:
    from scipy import stats

    return _stratified(scores, lambda pooled: stats.trim_mean(pooled, 0.25, axis=-1), confidence)


def profile(
    scores: np.ndarray, thresholds: np.ndarray, confidence: float = 0.95
) -> intervals.Estimate:
    """The share of runs that score above each threshold."""
    return _stratified(
        scores,
        lambda pooled: np.array([(pooled > level).mean(axis=-1) for level in thresholds]),
        confidence,
    )


def _stratified(
    scores: np.ndarray, statistic: Callable[[np.ndarray], np.ndarray], confidence: float
) -> intervals.Estimate:
    """A percentile bootstrap that draws each experiment's runs on their own."""
    from scipy import stats

    value = statistic(scores.ravel())
    if len(scores) < 2:
        return intervals.Estimate(value, value * np.nan, value * np.nan)
    ends = stats.bootstrap(
        tuple(scores.T), lambda *strata, axis: statistic(np.concatenate(strata, axis)),
        n_resamples=RESAMPLES, batch=max(intervals.BATCH_VALUES // scores.size, 1),
        confidence_level=confidence, method="percentile", rng=np.random.default_rng(0),
    ).confidence_interval  # fmt: skip
    return intervals.Estimate(value, *ends)
