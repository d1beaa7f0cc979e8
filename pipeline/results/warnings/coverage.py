"""Says when held-out transitions cover a policy too poorly for its estimated return to be trusted."""

from collections.abc import Iterator

import numpy as np

from pipeline.results.analysis import Analysis
from pipeline.results.estimates import EstimateAnalysis
from pipeline.stats import support

OFTEN, MANY_RUNS = 0.1, 0.25
POOR = "coverage is too poor to trust the estimate."

REASONS = {
    "wide": (
        f"{POOR} At {{often}}, its likely error is over {support.TOLERATED_ERROR:.0%} of its size: "
        "it moves that much with the episodes drawn, or with the size of the model's boxes. Hold "
        "out more episodes."
    ),
    "few": (
        f"{POOR} The effective sample size is too small at {{often}} (median {{size:,.1f}}). Hold "
        "out more episodes; fqe and doubly_robust do not need whole episodes to match."
    ),
    "ratio": (
        f"{POOR} Importance ratios should average 1, but are over {support.TOLERATED_RATIO} from it "
        "at {often}: the policy takes actions that the behaviour hardly ever took, or the "
        "behaviour's probabilities are wrong."
    ),
    "beyond": (
        f"{POOR} At {{often}}, the policy reaches beyond the behaviour's support: in over "
        f"{support.TOLERATED_BEYOND:.1%} of its episodes it takes an action that the behaviour never "
        "takes there, so the log cannot tell what it earns. More of the same episodes will not "
        "help; use a behaviour that covers the policy's actions."
    ),
    "dimensions": (
        f"{POOR} The model's boxes divide more than {support.MOST_DIMENSIONS} dimensions, and are "
        "then so wide that the other checks miss large errors. weighted_is needs no boxes."
    ),
    "unfinished": (
        "the held-out episodes are cut off before max_steps, so later rewards are missing at "
        "{often}. Set max_steps to the logs' time limit, or hold out longer episodes."
    ),
    "uncovered": (
        f"{POOR} At {{often}}, over {support.TOLERATED_SHARE:.0%} of the policy's steps take an "
        "action that no held-out transition shows in that state."
    ),
    "thin": (
        f"{POOR} At {{often}}, over {support.TOLERATED_THIN:.0%} of the policy's steps are in states "
        "that the behaviour hardly visits."
    ),
    "endless": (
        "as few as {ended:.0f} held-out episodes terminate. If the task has an end, coverage is too "
        "poor to tell how soon the policy reaches it."
    ),
}


def warnings(analysis: Analysis) -> list[str]:
    """Sentences about the chosen setting. There are none for objectives that do not estimate."""
    learner, objective = analysis.learner, analysis.objective
    if "test_run" not in learner.diagnostics(objective):
        return []
    found = [*_withheld(analysis), *doubts(analysis), *_shared(analysis)]
    return [f"{learner.label}, {objective}: {sentence}" for sentence in found]


def doubts(analysis: Analysis) -> list[str]:
    """A sentence for each doubt about the chosen setting's estimates."""
    names = analysis.learner.diagnostics(analysis.objective)
    values = {name: analysis.diagnostic(name) for name in names}
    return list(_doubts(values, analysis.reported).values())


def of_settings(objective: str, values: support.Diagnostics, estimates: np.ndarray) -> list[str]:
    """A sentence for each doubt about any setting. The arrays are (settings, runs, checkpoints)."""
    found: dict[str, list[str]] = {}
    for setting, own in enumerate(estimates):
        for reason, sentence in _doubts({n: v[setting] for n, v in values.items()}, own).items():
            found.setdefault(reason, []).append(sentence)
    count = len(estimates)
    return [
        objective + f", for {len(said):,} of {count:,} settings" * (count > 1) + f": {said[0]}"
        for said in found.values()
    ]


def _doubts(values: support.Diagnostics, estimates: np.ndarray) -> dict[str, str]:
    """The doubts that hold in many runs, at the last checkpoint or often after step 0.

    The arrays are (runs, checkpoints).
    """
    values = {name: own[:, 1:] for name, own in values.items()}
    if not (sound := ~np.isnan(values["test_run"])).any():
        return {}
    size = np.median(values["effective_sample_size"][sound])
    ended = values.get("terminations", values["test_run"])[sound].min()
    found = {}
    for reason, holds in support.doubts(values, estimates[:, 1:]).items():
        if np.mean((holds.mean(axis=1) > OFTEN) | holds[:, -1]) > MANY_RUNS:
            often = f"{holds[sound].mean():.0%} of the reported checkpoints"
            found[reason] = REASONS[reason].format(often=often, size=size, ended=ended)
    if breaks := values["unmarked_breaks"][sound].max():
        found["breaks"] = (
            f"up to {breaks:,.0f} held-out rows do not lead on to the next row, yet are neither "
            "terminated nor truncated. Episodes are misread unless rows are in order and ends marked."
        )
    return found


def _withheld(analysis: Analysis) -> Iterator[str]:
    if analysis.undecided:
        yield (
            "every setting's score is withheld, and none is chosen: the held-out data cannot "
            "support an estimate at some of their checkpoints. `rank_by: final` needs only the last."
        )
    elif analysis.withheld:
        yield (
            "the score is withheld: the held-out data cannot support an estimate at "
            f"{np.isnan(analysis.reported[:, 1:]).mean():.0%} of the reported checkpoints."
        )
    elif isinstance(analysis, EstimateAnalysis) and (count := analysis.passed_over):
        yield (
            f"{count:,} of {len(analysis.settings):,} settings have withheld scores, and so could "
            "not be chosen. They may be better."
        )


def _shared(analysis: Analysis) -> Iterator[str]:
    runs = np.arange(analysis.config["runs"])[analysis.reporting]
    handled = isinstance(analysis, EstimateAnalysis) and analysis.resampled
    if (analysis.diagnostic("test_run")[:, 0] < runs).any() and (
        not handled or analysis.learner.raced
    ):
        yield (
            "runs share test logs, so the interval may leave out their sampling error, and the choice "
            "of setting may fit it. Give each run a test file of its own."
        )
