"""What the results say, in a few sentences."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from pipeline.report.figures.style import amount, amounts, direction, swept_values
from pipeline.results.analysis import Analysis, standing
from pipeline.results.notation import notation
from pipeline.results.study import Study
from pipeline.results.suite import Shared, Suite
from pipeline.results.warnings import coverage, learners
from pipeline.results.wording import counted, listed
from pipeline.stats.comparisons import Comparison, fewest_runs
from pipeline.stats.paired import MOST_RUNS

USUALLY = 2 / 3
"""The share of paired runs that a learner wins if it is usually ahead."""
MOST_NAMED = 4
"""Chosen settings in a sentence. The tables have them all."""


def conclusion(study: Study, objective: str) -> str:
    ranked = [analysis for analysis in study.ranked(objective) if not analysis.withheld]
    withheld = [a.learner.label for a in study.analyses(objective) if a.withheld]
    unsupported = (
        f"The held-out data cannot support a score for {listed(withheld)}" if withheld else ""
    )
    if not ranked:
        return f"{unsupported}, so none is shown and there is no winner; see the warnings."
    pairs = [pair for pair in study.pairs if pair.objective == objective]
    sentences = [_lead(ranked), *_chosen(ranked), *_against_the_leader(ranked, pairs)]
    sentences += _stopping(study)
    sentences += [
        *_too_few(pairs, fewest_runs(len(study.pairs), study.confidence)),
        *_reversals(ranked, pairs),
        *_unbounded(ranked),
    ]
    sentences += _collapses(ranked, study.collapsed(objective))
    leading = [pair for pair in pairs if ranked[0].learner.label in (pair.first, pair.second)]
    sentences += filter(None, map(trade_off, pairs if len(pairs) <= 6 else leading))
    if unchanged := [a.learner.label for a in ranked if any(learners.unchanged_weights(a))]:
        sentences.append(
            f"The stored weights of {listed(unchanged)} never change, so no learning is scored; "
            "see the warnings."
        )
    if doubted := [a.learner.label for a in ranked if coverage.warnings(a)]:
        sentences.append(f"The warnings cast doubt on the estimates for {listed(doubted)}.")
    if withheld:
        sentences.append(f"{unsupported}, which may be better or worse.")
    return " ".join(sentences)


def _lead(ranked: list[Analysis]) -> str:
    best = ranked[0]
    value, low, high = map(float, best.score)
    if not np.isfinite(value):
        return f"No learner has a finite {best.statistic} {best.score_name}."
    spread = "" if np.isnan(low) else f"{amount(low)} to {amount(high)}; "
    if best.too_few and best.runs > 1:
        spread = f"its runs score {amounts(best.reported_scores)}; "
    figure = f"{amount(value)} ({spread}{best.method})"
    score = f"{best.statistic} {best.score_name}"
    if len(ranked) == 1:
        return f"{best.learner.label} has a {score} of {figure}{direction(best)}."
    leading = [analysis.learner.label for analysis in leaders(ranked)]
    extreme = "best" if best.sign > 0 else "best (lowest)"
    verb = "share" if len(leading) > 1 else "has"
    return f"{listed(leading)} {verb} the {extreme} {score}, {figure}."


def leaders(ranked: list[Analysis]) -> list[Analysis]:
    """The learners that share the best score. There are none if it is withheld or not finite."""
    best = standing(ranked[0])[0]
    return [a for a in ranked if standing(a)[0] == best and np.isfinite(best)]


def _values(analysis: Analysis) -> str:
    return ", ".join(map(" ".join, swept_values(analysis, analysis.chosen).items()))


def _chosen(ranked: list[Analysis]) -> Iterator[str]:
    leading = leaders(ranked)
    for analysis in leading[:MOST_NAMED]:
        if values := _values(analysis):
            whose = "Its" if len(leading) == 1 else f"{analysis.learner.label}'s"
            yield f"{whose} chosen setting is {values}."


def beats_all(study: Study, analysis: Analysis) -> bool:
    """Whether the learner has rivals, and is found better than every one of them."""
    own = (analysis.objective, analysis.learner.label)
    return (
        0 < sum(p.decided and (p.objective, p.first) == own for p in study.pairs) == len(study) - 1
    )


def over_conditions(studies: Mapping[str, Study], objective: str) -> str:
    """Who leads how often, and the best and worst conditions. `studies` are by their titles."""
    studies = {title: one for title, one in studies.items() if objective in one.objectives}
    led = [(title, a) for title, one in studies.items() for a in leaders(one.ranked(objective))]
    if not led:
        return "No learner has a score to show; see the warnings."
    clear = Counter(a.learner.label for title, a in led if beats_all(studies[title], a))
    counts = Counter(analysis.learner.label for _, analysis in led)
    rivalled = any(len(one) > 1 for one in studies.values())
    sentences = [
        f"{label} has or shares the best score under {count} of {len(studies)} conditions, and "
        f"beats every other learner under {clear[label] or 'none'}."
        for label, count in counts.most_common(MOST_NAMED * rivalled)
    ]
    led.sort(key=lambda item: standing(item[1]))
    ends = {"The best score of all": led[0], "At worst, the best score": led[-1]}
    for words, (title, analysis) in list(ends.items())[: len({title for title, _ in led})]:
        values = _values(analysis)
        sentences.append(
            f"{words} is {analysis.learner.label}'s {amount(float(analysis.score.value))}"
            f"{f' (with {values})' * bool(values)} under {title}."
        )
    return " ".join(sentences)


def shared_values(shared: Shared) -> dict[str, str]:
    """What sets a suite's shared setting apart from the learner's others."""
    named = (swept_values(analysis, analysis.chosen) for analysis in shared.analyses)
    return {name: value for values in named for name, value in values.items()}


def over_a_suite(suite: Suite, objective: str) -> str:
    """Who does best with one setting for all experiments, and who leans most on tuning."""
    best, *others = ranked = suite.ranked(objective)
    value, low, high = best.performance
    values = ", ".join(map(" ".join, shared_values(best).items()))
    tied = [one.label for one in others if np.isclose(one.performance.value, value, 0, 1e-12)]
    whose = f"{best.label}'s" if tied else "Its"
    sentences = [
        f"With one setting for its {len(suite)} experiments, {listed([best.label, *tied])} "
        f"{'share' if tied else 'has'} "
        f"{'the best' if others else 'a'} performance{',' if others else ' of'} {value:.2f}"
        f"{'' if np.isnan(low) else f' ({low:.2f} to {high:.2f})'}, on a scale from 0 to 1.",
        *[f"{whose} shared setting is {values}."] * bool(values),
    ]
    pairs = [pair for pair in suite.pairs if pair.objective == objective]
    sentences += _verdicts(best.label, pairs)
    if any(pair.decided and pair.second == best.label for pair in pairs):
        sentences.append(
            "That goes against the order of the table, which has mean scaled scores, while a "
            "verdict counts the runs won, however narrowly."
        )
    sentences += _too_few(pairs, fewest_runs(len(suite.pairs), suite.confidence))
    if any(shared_values(one) for one in ranked):
        gains = [f"{one.sensitivity:.2f} for {one.label}" for one in ranked]
        sentences.append(f"The sensitivity, or gain from tuning in each, is {listed(gains)}.")
    return " ".join(sentences)


def _against_the_leader(ranked: list[Analysis], pairs: list[Comparison]) -> Iterator[str]:
    """A learner without one sound run ranks last, however few the runs, so it is no open rival."""
    label, lost = ranked[0].learner.label, {a.learner.label for a in ranked if a.failed == a.runs}
    yield from _verdicts(label, pairs, lost, ranked[0].config.get("margin"))
    tied = [pair for pair in pairs if pair.ties and label in (pair.first, pair.second)]
    for pair in tied[:MOST_NAMED]:
        yield (
            f"Against {pair.second}, {pair.first} has {counted(pair.wins, 'win')}, "
            f"{counted(pair.losses, 'loss', 'losses')} and {counted(pair.ties, 'tie')}; ties count "
            "for neither."
        )


def _verdicts(
    label: str, pairs: list[Comparison], lost: Iterable[str] = (), margin: float | None = None
) -> Iterator[str]:
    """How one learner fares against the others. The `lost` are never called its open rivals."""
    pairs = [pair for pair in pairs if label in (pair.first, pair.second)]
    beaten = [pair.second for pair in pairs if pair.decided and pair.first == label]
    ahead = [pair.first for pair in pairs if pair.decided and pair.second == label]
    others = {pair.second if pair.first == label else pair.first: pair for pair in pairs}
    if beaten:
        losers = "every other learner" if len(beaten) == len(pairs) > 1 else listed(beaten)
        yield f"Run for run, {label} beats {losers}."
    if ahead:
        yield f"Run for run, {label} loses to {listed(ahead)}."
    if alike := [other for other, pair in others.items() if pair.equivalent]:
        yield (
            f"{label} differs from {listed(alike)} by less than the margin of {notation(margin)}, "
            f"and so is equivalent to {'them' if alike[1:] else 'it'}."
        )
    settled = {*beaten, *ahead, *alike, *lost}
    if open_ := [other for other in others if other not in settled]:
        yield f"These runs cannot tell {label} from {listed(open_, 'or')}."


def _stopping(study: Study) -> Iterator[str]:
    if not (most := study.config.get("at_most")):
        return
    runs = study.config["runs"]
    if not study.undecided():
        yield f"It took {runs} runs, of at most {most}, to settle every comparison with a leader."
    elif runs == most:
        yield f"The study stopped at its limit of {most} runs, with comparisons left open."
    else:
        yield f"Comparisons are still open after {runs} runs, of at most {most}."


def _too_few(pairs: list[Comparison], fewest: int) -> Iterator[str]:
    if pairs and (most := max(pair.runs for pair in pairs)) < fewest:
        yield (
            f"There are too few runs to decide anything, however large the difference: that takes "
            f"{fewest} compared runs here, and there {'are' if most > 1 else 'is'} {most}."
        )


def _reversals(ranked: list[Analysis], pairs: list[Comparison]) -> Iterator[str]:
    """Explains the verdicts that go against the order of the summary's table."""
    places = {analysis.learner.label: standing(analysis)[0] for analysis in ranked}
    if against := [p for p in pairs if p.decided and places[p.first] > places[p.second]]:
        named = listed([f"{pair.first} beats {pair.second}" for pair in against], most=MOST_NAMED)
        why = (
            "the table has one chosen setting on the reporting runs, while a verdict uses all runs "
            "and tunes again on resamples of them"
            if any(pair.tuned for pair in against)
            else f"the table has each learner's own {ranked[0].statistic}, while a verdict is on "
            "their differences within each run"
        )
        yield f"That {named} goes against the order of the table, because {why}."


def _unbounded(ranked: list[Analysis]) -> Iterator[str]:
    for analysis in [analysis for analysis in ranked if analysis.unbounded.any()][:MOST_NAMED]:
        start, end = np.median(analysis.reported[analysis.unbounded][:, [0, -1]], axis=0)
        yield (
            f"{analysis.learner.label}'s {analysis.quantity} "
            f"{'grows' if analysis.sign < 0 else 'falls'} without bound in "
            f"{analysis.unbounded.sum()} of {analysis.runs} runs, from {amount(start)} to "
            f"{amount(end)} in their median."
        )


def _collapses(ranked: list[Analysis], collapsed: Mapping[str, int]) -> Iterator[str]:
    if failed := [f"{a.learner.label} in {a.failed} of {a.runs} runs" for a in ranked if a.failed]:
        yield (
            "Runs that diverged or have no finite score rank below every sound one: "
            f"{listed(failed, most=len(failed))}."
        )
    fallen = [
        f"{a.learner.label} in {collapsed[a.learner.label]} of {a.runs} runs"
        for a in ranked
        if collapsed[a.learner.label] > a.failed + a.unbounded.sum()
    ]
    if fallen:
        yield f"Collapsed or never learned: {listed(fallen)}."


def trade_off(pair: Comparison) -> str:
    """A sentence if one of the two is usually ahead, yet collapses more often."""
    sides = [
        (pair.first, pair.wins, pair.first_collapsed),
        (pair.second, pair.losses, pair.second_collapsed),
    ]
    for (one, wins, collapses), (other, _, fewer) in (sides, sides[::-1]):
        if wins >= USUALLY * pair.runs and collapses > fewer:
            usually = (
                "is usually better than" if pair.decided and one == pair.first else "usually led"
            )
            return (
                f"{one} {usually} {other} (in {wins} of {pair.runs} runs), but collapses more "
                f"often ({collapses} against {fewer})."
            )
    return ""


def verdict(pair: Comparison) -> str:
    if pair.decided:
        riskier = pair.statistic != "mean" and pair.first_collapsed > pair.second_collapsed
        words = "usually better, but collapses more often" if riskier else "better"
        return f"{pair.first} is {words}" + ", by less than the margin" * pair.equivalent
    if pair.equivalent:
        riskiest = pair.first if pair.first_collapsed > pair.second_collapsed else pair.second
        alike = pair.first_collapsed == pair.second_collapsed
        return "equivalent" if alike else f"usually equivalent, but {riskiest} collapses more often"
    if np.isnan(pair.more_runs):
        return "undecided"
    if np.isinf(pair.more_runs):
        return f"undecided, even with {MOST_RUNS:,} runs"
    return f"undecided; about {pair.more_runs:,.0f} more run{'s' * (pair.more_runs > 1)}"
