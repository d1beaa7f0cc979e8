"""How often verdicts are false, and how often they are reached, on tables of real runs.

Studies are drawn from the tables. `pytest -m slow -s` prints the figures of the docs.
"""

import itertools
from collections import defaultdict

import numpy as np
import pytest
from scipy import stats

from pipeline.stats import comparisons, paired, selection, sequential
from tests.stats import tasks
from tests.stats.tables import check

SMALL = {"collision": ["td", "etd"]}, 60, 30
FULL = dict.fromkeys(tasks.TASKS), 150, 200


@pytest.fixture(
    scope="module",
    params=[SMALL, pytest.param(FULL, marks=pytest.mark.slow)],
    ids=["small", "full"],
)
def real(request):
    """The tables `[task][label]`, their number of runs, and how many studies to draw."""
    labels, runs, studies = request.param
    return {task: tasks.scores(task, runs, own) for task, own in labels.items()}, runs, studies


@pytest.fixture(autouse=True)
def without_intervals(monkeypatch):
    """No verdict here depends on them, and they take most of the time."""
    monkeypatch.setattr(paired.Test, "_root", lambda *_: np.nan)
    monkeypatch.setattr(paired.Test, "runs_needed", lambda *_: np.nan)


def verdicts(tables, confidence=0.95):
    """Of learners with these scores (settings, runs)."""
    compared = {
        str(n): selection.out_of_bag(own, own)
        if len(own) > 1
        else paired.Scores.of_one_setting(own[0])
        for n, own in enumerate(tables)
    }
    return comparisons.compare({"": compared}, confidence=confidence)


def best_alone(table):
    return table[[table.mean(axis=1).argmax()]]


def each_learner(tables, swept):
    for task, learners in tables.items():
        for label, table in learners.items():
            yield task, label, table if swept else best_alone(table)


def each_pair(tables, swept=True):
    for task, learners in tables.items():
        for pair in itertools.combinations(learners, 2):
            yield task, pair, [learners[n] if swept else best_alone(learners[n]) for n in pair]


def by_half(outcomes):
    """The outcomes of the tasks that set the constants, and of the others."""
    halves = defaultdict(list)
    for (task, _), own in outcomes.items():
        halves["tuned on" if task in tasks.TUNED_ON else "held out"] += own
    return halves


@pytest.mark.parametrize("swept", [True, False], ids=["swept", "one setting"])
@pytest.mark.parametrize("runs", [5, 10, 30])
def test_one_algorithm_is_seldom_declared_different_from_itself(real, runs, swept):
    tables, total, studies = real
    rng, copies = np.random.default_rng(0), min(total // runs, 5)
    two, five = defaultdict(list), defaultdict(list)
    for task, label, table in each_learner(tables, swept):
        for _ in range(studies):
            own = rng.permutation(total)[: copies * runs].reshape(copies, runs)
            pairs = verdicts([table[:, numbers] for numbers in own])
            two[task, label].append(np.mean([pair.p <= 0.05 for pair in pairs]))
            five[task, label].append(any(pair.decided for pair in pairs))
    for learners, outcomes in ((2, two), (copies, five)):
        check(f"false, {learners} learners, {runs} runs", outcomes, at_most=0.05)
        check("  tuned on, held out", by_half(outcomes), at_most=0.05)


def plain_bootstrap(first, second):
    """Whether the percentiles of the mean out-of-bag difference exclude 0."""
    draws = selection.resamples(first.shape[1], 1000)
    first, second = (table.clip(-1e4) for table in (first, second))
    leads = first[(draws @ first.T).argmax(axis=1)] - second[(draws @ second.T).argmax(axis=1)]
    low, high = np.quantile(np.ma.array(leads, mask=draws > 0).mean(1).compressed(), [0.025, 0.975])
    return low > 0 or high < 0


@pytest.mark.parametrize("runs", [10, 30])
def test_tuned_learners_are_told_apart_at_least_as_often_as_by_the_plain_bootstrap(real, runs):
    """Power depends on the pairs, so the bound is what that method reaches on the same studies."""
    tables, total, studies = real
    rng, ours, plain = np.random.default_rng(0), defaultdict(list), defaultdict(list)
    for task, pair, both in each_pair(tables):
        for _ in range(studies):
            numbers = rng.permutation(total)[:runs]
            study = [table[:, numbers] for table in both]
            ours[task, pair].append(verdicts(study)[0].decided)
            plain[task, pair].append(plain_bootstrap(*study))
    least = np.mean(sum(plain.values(), []))
    check(f"power, {runs} runs", {"all": sum(ours.values(), [])}, at_least=least)
    check("  the plain bootstrap's", {"all": [least]})
    check("  tuned on, held out", by_half(ours))


@pytest.mark.parametrize("runs", [5, 10, 30])
def test_single_settings_are_told_apart_as_often_as_by_a_plain_paired_t_test(real, runs):
    tables, total, studies = real
    rng, ours, plain = np.random.default_rng(0), [], []
    for _, _, both in each_pair(tables, swept=False):
        draws = np.array([rng.permutation(total)[:runs] for _ in range(studies)])
        ours += [verdicts([table[:, own] for table in both])[0].decided for own in draws]
        plain += list(stats.ttest_rel(*(table[0, draws] for table in both), axis=1).pvalue <= 0.05)
    check(f"power with one setting, {runs} runs", {"all": ours}, at_least=np.mean(plain))
    check("  the plain t test's", {"all": plain})


def stops_at(tables):
    """The runs at which `until: decided` decides a pair with these scores, or else inf."""
    config = {"at_most": tables[0].shape[1], "selection_runs": None, "confidence": 0.95}
    for runs in sequential.looks(config):
        confidence = sequential.confidence(config | {"runs": runs})
        if verdicts([table[:, :runs] for table in tables], confidence)[0].decided:
            return runs
    return np.inf


@pytest.mark.parametrize("swept", [True, False], ids=["swept", "one setting"])
def test_adding_runs_until_decided_is_seldom_false(real, swept):
    """Runs are drawn with replacement, since two learners need more than a table has."""
    tables, total, studies = real
    rng, false = np.random.default_rng(0), defaultdict(list)
    for task, label, table in each_learner(tables, swept):
        for numbers in rng.integers(total, size=(studies // 2, 2, 130)):
            false[task, label].append(stops_at([table[:, own] for own in numbers]) < np.inf)
    check("false, until decided, up to 130 runs", false, at_most=0.05)
    check("  tuned on, held out", by_half(false), at_most=0.05)


def test_clear_pairs_stop_within_30_runs(real):
    """A pair is clear if one's best setting beats the other's in nine runs of ten.

    Beside the tasks' own pairs, each learner meets itself with only its smallest step size.
    """
    tables, total, studies = real
    rng, stopped = np.random.default_rng(0), defaultdict(list)
    slowest = ((*key, [own, own[:3]]) for *key, own in each_learner(tables, True))
    for task, pair, both in (*each_pair(tables), *slowest):
        if abs(np.mean(best_alone(both[0]) > best_alone(both[1])) - 0.5) >= 0.4:
            for _ in range(studies):
                numbers = rng.permutation(total)[:30]
                stopped[task, pair].append(stops_at([table[:, numbers] for table in both]) <= 30)
    check(f"{len(stopped)} clear pairs stop within 30 runs", stopped, at_least=0.95)
