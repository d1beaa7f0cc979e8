"""Tables over several learners' analyses: the summary, the comparisons and the pooled gains."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pipeline.results.analysis import Analysis, reporting_runs
from pipeline.results.warnings import coverage
from pipeline.stats import intervals, pooled
from pipeline.stats.comparisons import Comparison, compare


def pairs(analyses: Sequence[Analysis]) -> list[Comparison]:
    """Every two analyses that share an objective, tested as one family. Give the best first."""
    scores: dict[str, dict[str, dict[int, float]]] = {}
    if not (analyses := [analysis for analysis in analyses if not analysis.withheld]):
        return []
    for analysis in analyses:
        own = zip(reporting_runs(analysis), analysis.sign * analysis.reported_scores, strict=True)
        scores.setdefault(analysis.objective, {})[analysis.learner.label] = dict(own)
    config = analyses[0].config
    return compare(scores, config["interval"], config["confidence"])


def gains(analyses: Sequence[Analysis]) -> dict[str, np.ndarray]:
    """Each learner's reporting runs, measured from the untrained score: see `pooled.gains`."""
    starts = [a.sign * a.curves([a.chosen], slice(None))[0, :, 0] for a in analyses]
    untrained = np.median(starts, axis=0)
    return {
        a.learner.label: pooled.gains(a.sign * a.reported_scores, untrained[a.reporting])
        for a in analyses
        if not (a.withheld or np.isnan(untrained).any())
    }


def row(analysis: Analysis) -> dict[str, Any]:
    """One line of summary.csv."""
    learner, chosen = analysis.learner, analysis.chosen
    final = [part[-1] for part in analysis.curve]
    bound = intervals.share_bound(analysis.collapsed, analysis.runs, analysis.config["confidence"])
    found = {
        "learner": learner.label,
        "objective": analysis.objective,
        "statistic": analysis.statistic,
        **dict(zip(("estimate", "low", "high"), map(float, analysis.score), strict=True)),
        "mean": analysis.mean,
        "runs": analysis.runs,
        "collapsed": analysis.collapsed,
        "collapse_rate_high": float(bound),
        "diverged": int(analysis.diverged(chosen)),
        **dict(zip(("final", "final_low", "final_high"), map(float, final), strict=True)),
        **_diagnostics(analysis),
        **_verdict(analysis),
        "method": analysis.method,
        "setting": np.nan if analysis.undecided else chosen,
    }
    parameters = {}.items() if analysis.undecided else analysis.parameters(chosen).items()
    return found | {f"parameter.{key}" if key in found else key: value for key, value in parameters}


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
