"""The statistics on real runs, which are skewed and sometimes collapse.

A table of many runs stands for the truth, and studies of 30 runs are drawn from it. Each bound
allows for the number of studies drawn. `pytest -m slow -s` prints the figures of the docs.
"""

import copy
from collections import defaultdict

import numpy as np
import pytest
from scipy import stats

from pipeline.results.study import pool
from pipeline.results.warnings import edges
from pipeline.stats import comparisons, intervals, paired, pooled
from tests.stats.tables import Resampled, check, default_tables, inside

SMALL = dict(runs=60, labels=["ace-trace", "offpac"], narrow=True), 100
FULL = dict(runs=200), 1000
COMPARED_STUDIES = 300
"""The intervals of differences take longest, so only this many studies get them."""


@pytest.fixture(
    scope="module",
    params=[SMALL, pytest.param(FULL, marks=pytest.mark.slow)],
    ids=["small", "full"],
)
def real(request):
    sizes, studies = request.param
    tables = default_tables(**sizes)
    return tables, np.random.default_rng(0).integers(sizes["runs"], size=(studies, 30))


def curves(table, objective):
    """(settings, runs, checkpoints), without the product's code."""
    return np.nan_to_num(table.returns[objective][..., 0], nan=-np.inf)


def scores(table, objective):
    return curves(table, objective)[..., 1:].mean(axis=2)


def huber_mean(leads):
    """By iteration, without the product's code."""
    centre, leads = np.median(leads), np.nan_to_num(leads, posinf=1e9, neginf=-1e9)
    for _ in range(30):
        limit = 2 * np.median(np.abs(leads - centre))
        centre += np.clip(leads - centre, -limit, limit).mean()
    return centre


def test_every_interval_covers_its_own_quantity(real):
    tables, draws = real
    covered, tuned = defaultdict(lambda: defaultdict(list)), defaultdict(list)

    def note(kind, key, low, truth, high):
        covered[kind][key].append(np.mean((low <= truth) & (truth <= high)))

    for number, runs in enumerate(draws):
        studies = [Resampled(own, runs, name) for name, own in tables.items()]
        gains = defaultdict(list)
        for study in studies:
            truths, bounds, starts = {}, {}, {}
            for row in study.summary().itertuples():
                key, table = (
                    (study.name, row.learner, row.objective),
                    tables[study.name][row.learner],
                )
                analysis, grid = (
                    study.analysis(*key[1:]),
                    curves(table, row.objective)[inside(table)],
                )
                truth = grid[row.setting]
                own = truths[key[1:]] = truth[:, 1:].mean(axis=1)
                note("score", key, row.low, np.median(own), row.high)
                note("final", key, row.final_low, np.median(truth[:, -1]), row.final_high)
                _, low, high = analysis.estimate(analysis.reported)
                note("curve", key, low, np.median(truth, axis=0), high)
                every = analysis.scores(np.arange(len(grid)), analysis.reporting)
                _, low, high = analysis.estimate(every.T)
                note(
                    "sensitivity", key, low - 1e-9, np.median(grid[..., 1:].mean(2), 1), high + 1e-9
                )
                bounds[key[1:]], starts[key[1:]] = row.collapse_rate_high, truth[:, 0]
                _, low, high = intervals.estimate(analysis.reported_scores, "t")
                note("t", key, low, own.mean(), high)
                gains[key[1:]].append(1 - own / truth[:, 0])
            for key, bound in bounds.items():
                peers = [other for other in truths if other[1] == key[1]]
                threshold = intervals.collapse_threshold(
                    [truths[other] for other in peers], np.ravel([starts[other] for other in peers])
                )
                note(
                    "collapse rate", (study.name, *key), 0, np.mean(truths[key] < threshold), bound
                )
            if number >= COMPARED_STUDIES:
                continue
            for pair in study.pairs:
                ends = (
                    (pair.low, pair.high) if pair.first < pair.second else (-pair.high, -pair.low)
                )
                tuned[study.name, pair.objective, *sorted(pair[1:3])].append(ends)
            chosen = {
                name: {
                    a.learner.label: paired.Scores.of_one_setting(a.reported_scores)
                    for a in study.analyses(name)
                }
                for name in study.objectives
            }
            for pair in comparisons.compare(chosen):
                lead = truths[pair.first, pair.objective] - truths[pair.second, pair.objective]
                key = (study.name, pair.objective, *sorted(pair[1:3]))
                note("difference", key, pair.low, huber_mean(lead), pair.high)
                assert pair.decided == (pair.low > 0) == (pair.p_holm <= 0.05)
        for objective in studies[0].objectives:
            for label, own in pool(studies, objective).scores.items():
                truth, key = np.ravel(gains[label, objective]), (label, objective)
                _, low, high = pooled.interquartile_mean(own)
                note("pooled mean", key, low, stats.trim_mean(gains[key], 0.25, 1).mean(), high)
                levels = np.quantile(truth, [0.02, 0.1, 0.25, 0.5, 0.75, 0.98]) + 1e-9
                _, low, high = pooled.profile(own, levels)
                note("pooled profile", key, low, (truth[:, None] > levels).mean(axis=0), high)
    for key, ends in tuned.items():
        name, objective, *labels = key
        grids = [scores(tables[name][n], objective)[inside(tables[name][n])] for n in labels]
        first, second = (grid[grid[:, draws].mean(axis=2).argmax(axis=0)] for grid in grids)
        truth = huber_mean(paired.differences(first, second).ravel())
        covered["tuned difference"][key] = [low <= truth <= high for low, high in ends]
    t = covered.pop("t")
    check("t interval of the mean", t)
    assert min(map(np.mean, t.values())) < 0.9, "these runs would not tell good intervals from bad"
    for kind, outcomes in covered.items():
        check(kind, outcomes, at_least=0.9 if "pooled" in kind else 0.93)


def edge_warnings(study):
    analyses = (analysis for name in study.objectives for analysis in study.analyses(name))
    return [text for analysis in analyses for text in edges.warnings(analysis)]


def test_the_default_grids_seldom_get_an_edge_warning(real):
    tables, draws = real
    warned = {
        name: [bool(edge_warnings(Resampled(own, runs))) for runs in draws]
        for name, own in tables.items()
    }
    check("any edge warning in a default report", warned, at_most=0.1)


def test_edge_warnings_follow_where_the_best_value_lies(real):
    """Each grid is three or four neighbouring step sizes. Clearly better is by 5%."""
    tables, draws = real
    warned = defaultdict(lambda: defaultdict(list))
    for name, learners in tables.items():
        for label, table in learners.items():
            column = table.settings["alpha_actor"]
            values = np.unique(column)
            for objective in table.returns:
                means = scores(table, objective).mean(axis=1)
                best = np.array([means[column == value].max() for value in values])
                for low, high in ((n, n + w) for w in (2, 3) for n in range(len(values) - w)):
                    clearly = best[low : high + 1].max() * 0.95
                    if low < best.argmax() < high:
                        kind, word = "best inside", "alpha_actor tried"
                    elif high + 2 < len(values) and best[high + 2] > clearly:
                        kind, word = "best above", "largest alpha_actor"
                    elif low >= 2 and best[low - 2] > clearly:
                        kind, word = "best below", "smallest alpha_actor"
                    else:
                        continue
                    cut = copy.copy(table)
                    cut.sweep = table.sweep | {"alpha_actor": values[low : high + 1].tolist()}
                    cut.returns = {objective: table.returns[objective]}
                    for runs in draws[: len(draws) // 5]:
                        found = edge_warnings(Resampled({label: cut}, runs))
                        warned[kind][name, label].append(any(word in text for text in found))
    check("warned, best inside", warned["best inside"], at_most=0.1)
    check("warned, best above", warned["best above"], at_least=0.8)
    below = warned["best below"]
    check("warned, best below, by learner", below)
    check("warned, best below", {"all": sum(below.values(), [])}, at_least=0.8)
