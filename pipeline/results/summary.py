"""Tables over several learners' analyses: the summary, the comparisons and the pooled gains."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pipeline.results.analysis import Analysis
from pipeline.results.warnings import coverage
from pipeline.stats import intervals, pooled, sequential
from pipeline.stats.comparisons import Comparison, compare


def collapses(analyses: Sequence[Analysis]) -> dict[str, np.ndarray]:
    """Which of each learner's reporting runs collapsed, by one threshold for all under an objective."""
    shown = [analysis for analysis in analyses if not analysis.withheld]
    threshold = intervals.collapse_threshold(
        [a.sign * a.reported_scores for a in shown],
        np.concatenate([[], *(a.sign * a.untrained(a.reporting) for a in shown)]),
    )
    return {
        a.learner.label: (
            np.isinf(a.reported[:, 1:]).any(axis=1)
            if a.withheld
            else a.sign * a.reported_scores < threshold
        )
        for a in analyses
    }


def pairs(groups: Sequence[Sequence[Analysis]]) -> list[Comparison]:
    """Every two analyses of each objective's group, tested as one family. Give the best first."""
    groups = [[analysis for analysis in group if not analysis.withheld] for group in groups]
    if not (groups := [group for group in groups if len(group) > 1]):
        return []
    scores = {group[0].objective: {a.learner.label: a.compared for a in group} for group in groups}
    collapsed = {group[0].objective: collapses(group) for group in groups}
    config, found = groups[0][0].config, []
    confidence = sequential.confidence(config)
    for pair in compare(scores, config["interval"], confidence, config.get("margin")):
        both = [collapsed[pair.objective][label] for label in (pair.first, pair.second)]
        first, second = (int(own[-min(map(len, both)) :].sum()) for own in both)
        found.append(pair._replace(first_collapsed=first, second_collapsed=second))
    return found


def gains(analyses: Sequence[Analysis]) -> dict[str, np.ndarray]:
    """Each learner's reporting runs, measured from the untrained score: see `pooled.gains`.

    Imported curves may lack that score. They then use the other learners', and if all lack it, the
    result is empty. So it is for `training_return`, which is 0 at step 0 whatever the task.
    """
    starts = (a.sign * a.untrained(slice(None)) for a in analyses)
    known = [start for start in starts if not np.isnan(start).any()]
    if not known or analyses[0].objective == "training_return":
        return {}
    untrained = np.median(known, axis=0)
    return {
        a.learner.label: pooled.gains(a.sign * a.reported_scores, untrained[a.reporting])
        for a in analyses
        if not a.withheld
    }


def row(analysis: Analysis, collapsed: int) -> dict[str, Any]:
    """One line of summary.csv."""
    learner, chosen = analysis.learner, analysis.chosen
    final = [part[-1] for part in analysis.curve]
    bound = intervals.share_bound(collapsed, analysis.runs, analysis.config["confidence"])
    found = {
        "learner": learner.label,
        "objective": analysis.objective,
        "statistic": analysis.statistic,
        **dict(zip(("estimate", "low", "high"), map(float, analysis.score), strict=True)),
        "mean": analysis.mean,
        "runs": analysis.runs,
        "collapsed": collapsed,
        "collapse_rate_high": float(bound),
        "diverged": int(analysis.diverged(chosen)),
        "unbounded": int(analysis.unbounded.sum()),
        **dict(zip(("final", "final_low", "final_high"), map(float, final), strict=True)),
        **_over_time(analysis),
        **_diagnostics(analysis),
        **_verdict(analysis),
        "method": analysis.method,
        "setting": np.nan if analysis.undecided else chosen,
    }
    parameters = {}.items() if analysis.undecided else analysis.parameters(chosen).items()
    return found | {f"parameter.{key}" if key in found else key: value for key, value in parameters}


def _over_time(analysis: Analysis) -> dict[str, float]:
    """The statistic of the mean over all checkpoints after step 0, where that is not the score."""
    if analysis.config["rank_by"] == "mean":
        return {}
    means = analysis.reported[:, analysis.learner.steps > 0].mean(axis=1) * (
        np.nan if analysis.undecided else 1
    )
    return {"over_time": float(intervals.centre(means, analysis.config["interval"]))}


def _verdict(analysis: Analysis) -> dict[str, str]:
    """In experiments that estimate: whether the held-out data support this estimate."""
    learner = analysis.learner
    if not any("withheld" in learner.diagnostics(name) for name in learner.store.objectives):
        return {}
    if "withheld" not in learner.diagnostics(analysis.objective):
        return {"support": ""}
    flagged = "flagged" if coverage.doubts(analysis) else "ok"
    return {"support": "withheld" if analysis.withheld else flagged}


def _diagnostics(analysis: Analysis) -> dict[str, float]:
    """Over the reported checkpoints that came before any divergence."""
    learner, found = analysis.learner, {}
    for name, average in (("cut_off", np.mean), ("effective_sample_size", np.median)):
        if any(name in learner.diagnostics(objective) for objective in learner.store.objectives):
            found[name] = np.nan
        if name in learner.diagnostics(analysis.objective):
            values = analysis.diagnostic(name)
            values = values[~np.isnan(values)]
            found[name] = float(average(values)) if len(values) else np.nan
    return found


def as_html(table: Any) -> str:
    """A summary's DataFrame as a notebook shows it, without the columns that would crowd it."""
    shown = table.drop(columns=["final_low", "final_high", "method"], errors="ignore")
    return shown.to_html(index=False, na_rep="", float_format="{:.5g}".format)
