"""Says when held-out transitions cover a policy too poorly for its estimated return to be trusted."""

from collections.abc import Callable, Iterator

import numpy as np

from pipeline.results.analysis import Analysis

FEWEST_EPISODES = 30
FEWEST_TRANSITIONS = 1000
FEWEST_TERMINATIONS = 10
TOLERATED_SHARE = 0.05
TOLERATED_THIN = 0.25
TOLERATED_RATIO = 0.1

Values = Callable[[str], np.ndarray]
"""A diagnostic of the chosen setting, at each checkpoint of each reporting run."""


def warnings(analysis: Analysis) -> list[str]:
    """Sentences about the chosen setting. There are none for objectives that do not estimate."""
    learner, objective = analysis.learner, analysis.objective
    if objective not in _RULES:
        return []

    sound = ~np.isnan(analysis.diagnostic("effective_sample_size"))

    def values(name: str) -> np.ndarray:
        return analysis.diagnostic(name)[sound]

    found = [*_RULES[objective](values), *_data(values, analysis)] if sound.any() else []
    return [f"{learner.label}, {objective}: {sentence}" for sentence in found]


def _often(poor: np.ndarray) -> str:
    """How often something holds, or nothing if that is too seldom to matter."""
    return f"{poor.mean():.0%} of the reported checkpoints" if poor.mean() > 0.1 else ""


def _sample_size(values: Values, least: int, unit: str, remedy: str) -> Iterator[str]:
    size = values("effective_sample_size")
    if often := _often(size < least):
        yield (
            f"coverage is too poor to trust the estimate. The effective sample size is under "
            f"{least:,} {unit} at {often} (median {np.median(size):,.1f}). {remedy}"
        )


def _weighted_is(values: Values) -> Iterator[str]:
    remedy = "Hold out more episodes, or use fqe, which does not need whole episodes to match."
    yield from _sample_size(values, FEWEST_EPISODES, "episodes", remedy)
    ratio = values("mean_ratio")
    if often := _often(np.abs(ratio - 1) > TOLERATED_RATIO):
        yield (
            f"coverage is too poor to trust the estimate. Importance ratios should average 1, but "
            f"are over {TOLERATED_RATIO} from it at {often}: the policy takes actions "
            "that the behaviour hardly ever took, or the behaviour's probabilities are wrong."
        )
    if often := _often(values("unfinished") > TOLERATED_SHARE):
        yield (
            f"the held-out episodes are cut off before max_steps, so later rewards are missing at "
            f"{often}. Set max_steps to the logs' time limit, or hold out longer episodes."
        )


def _fqe(values: Values) -> Iterator[str]:
    yield from _sample_size(values, FEWEST_TRANSITIONS, "transitions", "Hold out more of them.")
    if often := _often(values("uncovered") > TOLERATED_SHARE):
        yield (
            f"coverage is too poor to trust the estimate. At {often}, over {TOLERATED_SHARE:.0%} "
            "of the policy's steps take an action that no held-out transition shows in that state."
        )
    if often := _often(values("thin") > TOLERATED_THIN):
        yield (
            f"coverage is too poor to trust the estimate. At {often}, over {TOLERATED_THIN:.0%} "
            "of the policy's steps are in states that the behaviour hardly visits."
        )
    ended = values("terminations")
    if _often((ended < FEWEST_TERMINATIONS) & (values("cut_off") > TOLERATED_SHARE)):
        yield (
            f"as few as {ended.min():.0f} held-out episodes terminate. If the task has an end, "
            "coverage is too poor to tell how soon the policy reaches it."
        )


def _data(values: Values, analysis: Analysis) -> Iterator[str]:
    if breaks := values("unmarked_breaks").max():
        yield (
            f"up to {breaks:,.0f} held-out rows do not lead on to the next row, yet are neither "
            "terminated nor truncated. Episodes are misread unless rows are in order and ends marked."
        )
    runs = np.arange(analysis.config["runs"])[analysis.reporting]
    if (analysis.diagnostic("test_run")[:, 0] < runs).any():
        yield (
            "runs share test logs, so the interval leaves out their sampling error, and the choice "
            "of setting may fit it. Give each run a test file of its own."
        )


_RULES = {"weighted_is": _weighted_is, "fqe": _fqe}
