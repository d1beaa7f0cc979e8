"""Learners across experiments, on a scale that they share. Scores are (runs, experiments)."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pipeline.errors import UserError
from pipeline.stats import intervals

RESAMPLES = 2000
FEWEST_RUNS = 5

RunScores = Mapping[str, Sequence[float | None] | np.ndarray]
"""For each learner of one experiment and objective, the reporting runs' gains; None if failed."""


class Pool(NamedTuple):
    """Learners that several experiments have in common."""

    objective: str
    experiments: list[str]
    scores: dict[str, np.ndarray]
    """Each run's gain over the untrained policy: see `gains`."""

    @property
    def runs(self) -> int:
        return len(next(iter(self.scores.values())))

    def failed(self, label: str) -> int:
        return int(np.isinf(self.scores[label]).sum())


def gains(scores: np.ndarray, untrained: np.ndarray) -> np.ndarray:
    """(score - u) / max(|u|, 1) for each run, where u is that run's return at step 0.

    So 0 is no better than untrained, and where returns are costs 1 is no cost at all. A run's gain
    depends on no other run, and on nothing that any learner learned. Where step 0 has no finite
    return, u is 0.
    """
    untrained = np.where(np.isfinite(untrained), untrained, 0)
    return (scores - untrained) / np.maximum(np.abs(untrained), 1)


def pools(experiments: Mapping[str, Mapping[str, RunScores]]) -> list[Pool]:
    """From `experiments[name][objective]`: a pool for each set that some label is found in."""
    found: dict[tuple[str, str], list[str]] = {}
    for name, objectives in experiments.items():
        for objective, learners in objectives.items():
            for label in learners:
                found.setdefault((objective, label), []).append(name)
    groups = dict.fromkeys((key[0], tuple(names)) for key, names in found.items() if len(names) > 1)
    return [
        common(objective, {name: experiments[name][objective] for name in names})
        for objective, names in sorted(groups, key=lambda group: -len(group[1]))
    ]


def common(objective: str, experiments: Mapping[str, RunScores]) -> Pool:
    """The learners that all have. Each gives its last runs, equally many, so all weigh the same."""
    members = list(experiments.values())
    labels = [label for label in members[0] if all(label in member for member in members)]
    if not labels:
        raise UserError(f"no learner's label is in all of {', '.join(experiments)}")
    runs = min(len(member[label]) for member in members for label in labels)
    scores = np.array([[member[label][-runs:] for member in members] for label in labels], float)
    scores = np.where(np.isfinite(scores), scores, -np.inf).transpose(0, 2, 1)
    return Pool(objective, list(experiments), dict(zip(labels, scores, strict=True)))


def interquartile_mean(scores: np.ndarray, confidence: float = 0.95) -> intervals.Estimate:
    """The mean over experiments of the mean of the middle half of each one's runs, with its interval.

    Trimming all experiments' runs together would drop the best and the worst experiments whole.

    The interval is a bootstrap, stratified by experiment. Plain percentiles are too narrow for few
    runs, so they are moved out as far as Student's t is from the normal distribution (Hesterberg's
    expanded percentile interval). As in Yuen's test, only the runs left after trimming count as
    degrees of freedom. Few runs often hold no collapse, so in each resample of an experiment, half
    a run on average is replaced by its lowest score.
    """
    from scipy import special

    runs, experiments = scores.shape
    value = _middle_mean(scores)
    if runs < FEWEST_RUNS:
        return intervals.Estimate(value, value * np.nan, value * np.nan)
    rng, values, lowest = np.random.default_rng(0), [], scores.min(axis=0)
    batches = -(-RESAMPLES * scores.size // intervals.BATCH_VALUES)
    shape = (-(-RESAMPLES // batches), runs, experiments)
    for _ in range(batches):
        drawn = scores[rng.integers(runs, size=shape), np.arange(experiments)]
        values.append(_middle_mean(np.where(rng.random(shape) < 0.5 / runs, lowest, drawn)))
    critical = special.stdtrit(runs - 2 * (runs // 4) - 1, (1 - confidence) / 2)
    tail = special.ndtr(critical * (runs / (runs - 1)) ** 0.5)
    return intervals.Estimate(value, *np.quantile(values, [tail, 1 - tail], method="inverted_cdf"))


def _middle_mean(scores: np.ndarray) -> np.ndarray:
    runs = scores.shape[-2]
    return np.sort(scores, axis=-2)[..., runs // 4 : runs - runs // 4, :].mean(axis=(-2, -1))


def profile(
    scores: np.ndarray, thresholds: np.ndarray, confidence: float = 0.95
) -> intervals.Estimate:
    """The share of all runs that score above each threshold, with an exact binomial interval."""
    above = scores.size - np.searchsorted(np.sort(scores, axis=None), thresholds, "right")
    return intervals.share(above, scores.size, confidence)
