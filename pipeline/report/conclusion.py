"""What the results say, in a few sentences."""

import numpy as np

from pipeline.report.style import amount, named
from pipeline.stats import coverage
from pipeline.stats.comparisons import MOST_RUNS, Comparison
from pipeline.stats.findings import Findings


def conclusion(study: Findings, objective: str) -> str:
    doubted = [a.learner.label for a in study.ranked(objective) if coverage.warnings(a)]
    doubt = f" The warnings cast doubt on the estimates for {listed(doubted)}." if doubted else ""
    return _standing(study, objective) + doubt


def _standing(study: Findings, objective: str) -> str:
    best, *others = study.ranked(objective)
    mean, low, high = map(float, best.estimate(best.reported.mean(axis=1)))
    interval = "" if np.isnan(low) else f"{amount(low)} to {amount(high)}; "
    figure = f"{amount(mean)} ({interval}{best.method})"
    if not others:
        return f"{named(best)} has a mean return of {figure}."
    label = best.learner.label
    pairs = [p for p in study.pairs if p.objective == objective and label in (p.first, p.second)]
    beaten = [pair.second for pair in pairs if pair.decided and pair.first == label]
    ahead = [pair.first for pair in pairs if pair.decided and pair.second == label]
    open_ = [pair for pair in pairs if not pair.decided]
    leaders = [best, *(a for a in others if a.reported.mean() == best.reported.mean())]
    verb = "share" if len(leaders) > 1 else "has"
    sentences = [f"{listed(list(map(named, leaders)))} {verb} the highest mean return, {figure}."]
    subject = label if len(leaders) > 1 else "it"
    if beaten:
        everyone = len(beaten) == len(others) > 1
        losers = "every other learner" if everyone else listed(beaten)
        sentences.append(f"{label if len(leaders) > 1 else 'It'} beats {losers}.")
    if ahead:
        sentences.append(f"On the runs that they share, {subject} loses to {listed(ahead)}.")
    if open_:
        rivals = [pair.second if pair.first == label else pair.first for pair in open_]
        sentences.append(f"These runs cannot tell {subject} from {listed(rivals, 'or')}.")
    return " ".join(sentences)


def verdict(pair: Comparison) -> str:
    if pair.decided:
        return "decided"
    if np.isnan(pair.more_runs):
        return "undecided; no spread to estimate from"
    if np.isinf(pair.more_runs):
        return f"undecided, even with {MOST_RUNS:,} runs"
    return f"undecided; about {pair.more_runs:,.0f} more run{'s' * (pair.more_runs > 1)}"


def listed(labels: list[str], word: str = "and") -> str:
    if len(labels) > 6:
        labels = [*labels[:5], f"{len(labels) - 5} others"]
    return f" {word} ".join(filter(None, [", ".join(labels[:-1]), labels[-1]]))
