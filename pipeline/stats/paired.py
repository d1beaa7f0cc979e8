"""The paired t test of one learner's lead over another, with the interval that inverts it.

Higher scores are better, and a failed run scores -inf.
"""

import bisect
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

STATISTICS = {"median": "Huber mean", "t": "mean", "bootstrap": "mean"}
"""What is compared under each value of the config's `interval`."""
ROUNDING = 1e-13
"""A difference under this share of its scores is a tie."""
HUBER = 2.0
"""In median absolute deviations. For normal data that is Huber's usual 1.35 standard deviations."""
RUN_WEIGHT, TUNING_WEIGHT = 1.25, 1.75
"""Weights of the variances between runs and between repeated tunings. A run both tunes and
tests, so the plain sum is too small. They were set on real runs: see docs/statistics.md."""
LARGEST = 1e100
"""Scores are clipped to this size, so that their squares stay finite."""
PRECISION, MOST_STEPS = 1e-10, 200
"""When to stop the search for an estimate and the ends of its interval."""
POWER = 0.8
MOST_RUNS = 10_000


class Scores(NamedTuple):
    """One learner's `values` (runs, tunings): what the setting of each tuning scores in each run."""

    runs: np.ndarray
    """Their numbers, in order."""
    values: np.ndarray
    unseen: np.ndarray
    """(runs, tunings): whether the setting was chosen without that run."""

    @classmethod
    def of_one_setting(cls, scores: np.ndarray, first_run: int = 0) -> "Scores":
        """From its scores (runs,), which had no part in choosing it."""
        values = np.asarray(scores, float)[:, None]
        return cls(first_run + np.arange(len(values)), values, np.ones(values.shape, bool))


def side_by_side(one: Scores, other: Scores) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Both learners' values on the runs that they share, and where neither has seen the run."""
    _, a, b = np.intersect1d(one.runs, other.runs, return_indices=True)
    return one.values[a], other.values[b], one.unseen[a] & other.unseen[b]


def differences(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A failed run (-inf) loses to a sound one by infinity, and ties with a failed one."""
    with np.errstate(over="ignore", invalid="ignore"):
        return np.where(np.isclose(first, second, rtol=ROUNDING, atol=0), 0.0, first - second)


def finite_leads(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The differences, with a failed run as far below the worst sound score as the best is above."""
    sound = np.r_[first[np.isfinite(first)], second[np.isfinite(second)]].clip(-LARGEST, LARGEST)
    worst, best = (sound.min(), sound.max()) if len(sound) else (0.0, 0.0)
    failed = worst - (best - worst or abs(worst) or 1.0)
    return differences(
        *(np.where(np.isfinite(one), one.clip(worst, best), failed) for one in (first, second))
    )


def smallest_p(runs: int) -> float:
    """The chance that one of two equal learners succeeds in every run, and the other in none.

    Runs often end in one of two ways. Such a streak then has no variance, and so an infinite t.
    """
    return 2 * 0.25 ** min(runs, 500)


def fewest_runs(level: float) -> int:
    """The fewest runs whose p can reach a level."""
    return max(math.ceil(math.log(2 / level, 4)), 2)


class Test:
    """A t test of leads (runs, tunings), of which those count that are `unseen`, as in `Scores`.

    With one tuning, the test of the mean is Student's. With several, a run's lead is its mean over
    the tunings that did not see it, and the variance between tunings is added to the error.

    To test a Huber mean m, the deviations from m are first clipped at `HUBER` times their median
    size, so that no collapse decides alone. Ties do not set that size. Neither ties nor clipped runs
    count as degrees of freedom.
    """

    def __init__(self, leads: np.ndarray, unseen: np.ndarray, statistic: str) -> None:
        self.leads, self.unseen, self.statistic = leads, unseen, statistic
        self.runs, self.tuned, self.robust = len(leads), leads.shape[1] > 1, statistic != "mean"
        self._weights = unseen / unseen.sum(axis=1, keepdims=True)
        self._counted = unseen & (leads != 0)
        self._untied = leads[self._counted]
        self.by_run = self._by_run(self._deviations(0.0))
        """Each run's clipped lead. Its sign says who won the run."""
        self.lead, self.error, self.freedom = self._moments(0.0)

    def reversed(self) -> "Test":
        return Test(-self.leads, self.unseen, self.statistic)

    def _by_run(self, values: np.ndarray) -> np.ndarray:
        return (values * self._weights).sum(axis=1)

    def _deviations(self, centre: float) -> np.ndarray:
        """The leads less `centre`, clipped, and scaled to lie between -1 and 1."""
        deviations = self.leads - centre
        if self.robust and len(self._untied):
            limit = HUBER * np.median(np.abs(self._untied - centre))
        else:
            limit = np.abs(deviations).max()
        return deviations.clip(-limit, limit) / limit if limit else np.sign(deviations)

    def _moments(self, centre: float) -> tuple[float, float, float]:
        """The mean of the deviations from a centre, its standard error and degrees of freedom."""
        deviations = self._deviations(centre)
        by_run = self._by_run(deviations)
        if self.runs < 2:
            return float(by_run.mean()), np.inf, 1
        variance = by_run.var(ddof=1) / self.runs
        if self.tuned:
            within_runs = self._by_run((deviations - by_run[:, None]) ** 2).mean() / self.runs
            between_tunings = within_runs + deviations.mean(axis=0).var()
            variance = RUN_WEIGHT * variance + TUNING_WEIGHT * between_tunings
        clipped = self.robust * self._by_run((np.abs(deviations) == 1) & self._counted).sum()
        freedom = max(self._counted.any(axis=1).sum() - clipped - 1, 1)
        return float(by_run.mean()), math.sqrt(variance), float(freedom)

    @property
    def t(self) -> float:
        return abs(self.lead) / self.error if self.error else np.inf if self.lead else 0.0

    @property
    def p(self) -> float:
        """Two-sided."""
        from scipy import special

        return max(2 * float(special.stdtr(self.freedom, -self.t)), smallest_p(self.runs))

    def estimate(self) -> float:
        """The mean or Huber mean of the leads, which must not favour the second learner."""
        if not self.robust:
            return max(float(self._by_run(self.leads).mean()), 0.0)
        return self._root(lambda at: self._by_run(self._deviations(at)).sum(), 0, self.leads.max())

    def interval(self, level: float, estimate: float) -> tuple[float, float]:
        """The values around the estimate that the test does not reject, or NaN if runs are too few.

        It excludes 0 exactly when p is at most `level`.
        """
        from scipy import special

        if self.runs < fewest_runs(level):
            return np.nan, np.nan

        def excess(centre: float, side: int) -> float:
            mean, error, freedom = self._moments(centre)
            return float(mean + side * special.stdtrit(freedom, level / 2) * error)

        least, most = self.leads.min(), self.leads.max()
        reach = (1 - special.stdtrit(1, level / 2)) * (most - least)
        bounds = (0.0, estimate) if self.p <= level else (min(least - reach, 0.0), 0.0)
        low = self._root(lambda centre: excess(centre, 1), *bounds)
        return low, self._root(lambda centre: excess(centre, -1), estimate, most + reach)

    def _root(self, falling: Callable[[float], float], low: float, high: float) -> float:
        """Where a function falls through 0 between two bounds. Far values are searched by their log."""
        low, high = float(low), float(high)
        if not (above := falling(low)) > 0:
            return low
        if not (below := falling(high)) < 0:
            return high
        # Regula falsi, in its Illinois form. Importing SciPy's would take longer than all the tests.
        unit = float(np.median(np.abs(self.leads[self.leads != 0])))
        left, right, moved = math.asinh(low / unit), math.asinh(high / unit), 0
        for _ in range(MOST_STEPS):
            place = left + (right - left) * above / (above - below)
            if (value := falling(unit * math.sinh(place))) == 0 or right - left < PRECISION:
                break
            if value > 0:
                left, above, below, moved = place, value, below / (1 + (moved > 0)), 1
            else:
                right, below, above, moved = place, value, above / (1 + (moved < 0)), -1
        return min(max(unit * math.sinh(place), low), high)

    def runs_needed(self, level: float) -> float:
        """The runs in all at which a lead like this one would be decided four times in five.

        It is always more than there are, and infinite past `MOST_RUNS`.
        """
        from scipy import special

        if self.runs < 2:
            return np.nan
        effect = min(self.t / self.runs**0.5, 10)

        def power(runs: int) -> float:
            critical = special.stdtrit(runs - 1, 1 - level / 2)
            return 1 - special.nctdtr(runs - 1, effect * runs**0.5, critical)

        counts = range(max(self.runs + 1, fewest_runs(level)), MOST_RUNS + 1)
        found = bisect.bisect_left(counts, True, key=lambda runs: not power(runs) < POWER)
        return counts[found] if found < len(counts) else np.inf
