"""The explorer's data, against the stored returns."""

import base64
import json
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.report.explorer import budget, packing
from pipeline.report.explorer.sweeps import sweep
from pipeline.report.figures.style import amount, swept_values
from tests import studies
from tests.report.cases import PUDDLES

WIDE = {"ace": studies.ACE | {"alpha_actor": {"powers_of_two": [-14, -9]}, "lambda": [0, 0.5, 0.9]}}


def floats(written):
    return np.array(written, object).astype(float)


def check(analysis, data):
    """Every parameter, run and median on the page is the stored one."""
    returns = analysis.learner.returns(analysis.objective)
    for setting in data["settings"]:
        number, axes = setting["number"], zip(data["axes"], setting["at"], strict=True)
        named = {axis["title"]: axis["values"][at] for axis, at in axes if at >= 0}
        assert named == swept_values(analysis, number)
        for group in setting["runs"]:
            runs = group["first"] + np.arange(len(group["curves"]))
            assert ((runs >= analysis.reporting.start) == group["reporting"]).all()
            at = np.searchsorted(analysis.learner.steps, group["steps"])
            curves = np.nan_to_num(returns[number, runs][:, at].mean(-1), nan=-np.inf)
            diverged_at = analysis.learner.diverged_at[number, runs]
            np.testing.assert_allclose(floats(group["curves"]), curves, 5e-4)
            assert group["diverged_at"] == diverged_at.tolist()
            if group["reporting"] == setting["reported"]:
                np.testing.assert_allclose(floats(setting["curve"][0]), np.median(curves, 0), 5e-4)
                assert setting["diverged"] == [(diverged_at >= 0).sum(), len(runs)]
        shown = sum(len(group["curves"]) for group in setting["runs"])
        assert shown in (0, analysis.learner.ran[number].sum())


def test_a_grid_is_held_whole_with_its_diverged_runs(puddles):
    analysis = puddles.analysis("swept")
    data = sweep(analysis, budget.MOST_NUMBERS)
    check(analysis, data)
    assert [one["number"] for one in data["settings"]] == analysis.ranking.tolist()
    assert data["settings"][0]["text"] == amount(float(analysis.score.value))
    assert data["settings"][-1]["text"] == "−∞" and not data["notes"]


def test_a_race_shows_each_setting_by_the_runs_that_it_has():
    study = studies.run(PUDDLES | {"search": "race", "learners": WIDE})
    analysis = study.analysis("ace")
    data = sweep(analysis, budget.MOST_NUMBERS)
    check(analysis, data)
    reported = {one["number"] for one in data["settings"] if one["reported"]}
    assert reported == set(analysis.reportable) and 1 < len(reported) < len(data["settings"])
    others = [one for one in data["settings"] if not one["reported"]]
    assert all(len(one["curve"]) == 1 and "selection run" in one["basis"] for one in others)


@pytest.mark.parametrize("share", [0, 300, 700])
def test_a_sweep_that_does_not_fit_keeps_the_chosen_setting_and_says_what_is_missing(share):
    analysis = studies.run(PUDDLES | {"learners": WIDE}).analysis("ace")
    data = sweep(analysis, share)
    check(analysis, data)
    whole, brief = (size[0] for size in budget.sizes(analysis))
    count, kept = len(data["settings"]), sum(bool(one["runs"]) for one in data["settings"])
    assert data["settings"][0]["number"] == analysis.chosen
    assert kept * whole + (count - kept) * brief <= max(share, brief)
    assert f"single runs of {kept} of 18" in data["notes"][0]
    assert f"leaves out {18 - count}" in data["notes"][0] and data["trimmed"]


@given(st.lists(st.integers(0, 1000)), st.integers(0, 3000))
def test_shares_spend_what_is_needed_and_no_more_than_there_is(needs, total):
    shares = budget.shares(needs, total)
    assert all(0 <= share <= need for share, need in zip(shares, needs, strict=True))
    assert sum(shares) == min(sum(needs), total)


@given(st.integers(-(10**6), 10**6), st.sampled_from([20, 50, 2000]))
def test_a_mean_on_a_chart_is_rounded_as_in_the_tables(total, episodes):
    (rounded,) = packing.numbers([total / episodes])
    assert float(amount(total / episodes).replace(",", "").replace("−", "-")) == rounded


@given(st.lists(st.floats(), min_size=1), st.text())
def test_any_number_and_text_survive_packing(values, text):
    packed = packing.packed_json([packing.numbers(values), f"</script>{text}"])
    written, label = json.loads(zlib.decompress(base64.b64decode(packed)))
    np.testing.assert_allclose(floats(written), values, rtol=5e-4)
    assert label == f"</script>{text}" and "<" not in packed
