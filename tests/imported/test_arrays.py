"""From a long table to arrays."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.errors import UserError
from pipeline.imported.arrays import arrange


def grid(**axes):
    axes = {"learner": ["a"], "alpha": [0.5, 0.1], "run": range(3), "step": [0, 10, 20]} | axes
    table = pd.MultiIndex.from_product(axes.values(), names=axes).to_frame(index=False)
    return table.assign(value=table.index * 1.0)


def plainly(rows, steps):
    """The rule for one run, a checkpoint at a time."""
    found = []
    for previous, step in zip([0 if steps[0] else -1, *steps], steps, strict=False):
        earlier = rows[rows.step <= step]
        own = earlier[earlier.step > previous]
        own = own if len(own) else earlier[earlier.step == earlier.step.max()]
        found.append(own.value.mean() if np.isfinite(earlier.value).all() else np.nan)
    return found


@given(st.integers(0, 1000), st.sampled_from([None, [0, 7, 20, 21, 45]]))
def test_checkpoints_follow_the_rule_in_any_order_of_rows(seed, steps):
    rng = np.random.default_rng(seed)
    table = grid(learner=["a", "b"], step=range(8))
    table = table.assign(step=rng.integers(50, size=96), value=rng.normal(size=96))
    table.loc[rng.integers(96, size=2), "value"] = np.nan, -np.inf
    found = arrange(table.sample(frac=1, random_state=seed), steps)[None]
    for (learner, alpha, run), rows in table.groupby(["learner", "alpha", "run"]):
        own, place = found.learners[learner], (int(alpha == 0.5), run)
        np.testing.assert_allclose(own.values[place], plainly(rows, found.steps))
        if steps is None:
            failed = np.isnan(own.values[place])
            assert own.failed_at[place] == (failed.argmax() if failed.any() else -1)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (range(0, 1001, 10), range(0, 1001, 250)),
        (range(0, 1001, 100), [0, *range(104, 1005, 100)]),
        (range(100, 1001, 100), range(128, 1025, 128)),
    ],
)
def test_one_curve_scores_alike_however_often_it_is_logged(one, other):
    table = pd.concat([grid(learner=["a"], step=one), grid(learner=["b"], step=other)])
    found = arrange(table.assign(value=table.step))[None]
    a, b = (own.values[0, 0, found.steps > 0].mean() for own in found.learners.values())
    assert abs(a - b) <= np.diff(other).max() / 10  # a tenth of the rise between two of its values


def test_shared_steps_are_kept_and_nothing_is_said():
    found = arrange(grid(step=[0, 1, 10, 1000]))[None]
    assert found.steps.tolist() == [0, 1, 10, 1000] and not found.notes + found.warnings
    own = found.learners["a"]
    assert own.settings["alpha"].tolist() == [0.1, 0.5]
    assert (own.values == np.arange(24).reshape(2, 3, 4)[::-1]).all()


def test_learners_that_log_at_different_rates_meet_once_the_slower_one_has_a_value():
    tables = grid(step=[10, 20, 30]), grid(learner=["b"], step=range(5, 31, 5))
    found = arrange(pd.concat(tables))[None]
    assert found.steps[[0, -1]].tolist() == [10, 30] and not found.warnings
    for own, rows in zip(found.learners.values(), tables, strict=True):
        assert own.values[1, 0].tolist() == plainly(rows.query("alpha > 0.1 > run"), found.steps)


def test_a_column_that_names_tasks_is_not_tuned_without_a_word():
    (warning,) = arrange(grid(env=["easy", "hard"], game=["one"]))[None].warnings
    assert "chosen and reported alone: env. " in warning


def test_runs_that_stop_early_or_are_missing_are_named():
    table = grid().drop(index=[2, 12, 13, 14])
    found = arrange(table)[None]
    own = found.learners["a"]
    assert own.values[1, 0].tolist() == [0, 1, 1] and np.argwhere(own.stopped_early).tolist() == [
        [1, 0]
    ]
    assert (
        own.runs.tolist() == [["0", "", "2"], ["0", "1", "2"]] and np.isnan(own.values[0, 1]).all()
    )
    early, missing = found.warnings
    assert "run 0 of a (alpha=0.5), at step 10" in early
    assert "a (alpha=0.1) has 2 of 3 runs (it lacks 1)" in missing


def test_of_runs_that_log_by_episode_only_one_that_ends_far_sooner_stops_early():
    rng = np.random.default_rng(0)
    steps = [rng.integers(50, 500, 400).cumsum() for _ in range(10)]
    steps = [own[own < (30_000 if run == 7 else 50_000)] for run, own in enumerate(steps)]
    table = pd.concat(
        pd.DataFrame({"run": n, "step": own, "value": 1}) for n, own in enumerate(steps)
    )
    own = arrange(table)[None].learners["curves"]
    assert np.flatnonzero(own.stopped_early).tolist() == [7] and (own.values == 1).all()


@pytest.mark.parametrize("later", [[10, 20], [5, 10, 15, 20]], ids=["shared", "denser"])
def test_an_untrained_value_does_not_count_against_the_learner_that_logs_it(later):
    table = pd.concat([grid(), grid(learner=["b"], step=later)])
    found = arrange(table.assign(value=100.0 * (table.step > 0)))[None]
    assert found.steps[[0, -1]].tolist() == [10, 20]
    assert all((own.values == 100).all() for own in found.learners.values())


def test_shared_steps_keep_their_own_values_when_a_run_begins_late():
    table = grid(step=[10, 20, 30, 40]).assign(value=lambda rows: rows.step * 1.0)[2:]
    table.loc[4, "value"] = np.nan
    own = arrange(table)[None].learners["a"]
    assert own.failed_at.tolist() == [[-1, -1, -1], [-1, 0, -1]]
    assert (own.values[own.failed_at < 0] == [30, 40]).all()


def test_a_late_start_a_late_end_and_repeated_steps_are_named():
    table = grid(step=range(0, 100, 10))
    assert "begin late: run 0 of a (alpha=0.5), at step 50" in arrange(table[5:])[None].warnings[0]
    assert "past the last checkpoint, 50" in arrange(table, [0, 50])[None].warnings[0]
    assert "30 values share" in arrange(table.drop(columns="alpha"))[None].warnings[0]


def test_each_environment_and_learner_has_its_own_parameters():
    words = grid(learner=["b"], alpha=["auto", "3e-4"], run=["x"]).assign(layers=[[64, 64]] * 6)
    table = pd.concat([grid(alpha=["3e-4", "0.00001"]), words])
    found = arrange(pd.concat([table.assign(environment=name) for name in ("pong", "cliff")]))
    assert list(found) == ["pong", "cliff"]
    a, b = found["cliff"].learners.values()
    assert a.settings.tolist() == [(1e-5,), (3e-4,)]
    assert b.settings.tolist() == [("3e-4", "[64, 64]"), ("auto", "[64, 64]")]
    assert "a has 3; b has 1" in found["pong"].warnings[0]


def test_a_row_without_its_parameter_is_named():
    table = grid(step=[10, 20, 30])
    found = arrange(table.assign(alpha=table.alpha.where(table.index > 0)))[None]
    early, late, missing = found.warnings
    assert "(alpha=nan), at step 10" in early and "(alpha=0.5), at step 20" in late
    assert "(alpha=nan) has 1 of 3 runs (it lacks 1, 2)" in missing


def test_runs_with_names_of_their_own_line_up_in_order():
    found = arrange(grid().assign(run=lambda table: "id" + (8 + table.index // 3).astype(str)))[
        None
    ]
    assert found.learners["a"].runs.tolist() == [["id11", "id12", "id13"], ["id8", "id9", "id10"]]
    assert not found.warnings


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda t: t.rename(columns={"run": "seed"}), "no column run, only learner, alpha, seed"),
        (lambda t: t.assign(step=t.step - 1), "row 0 of the curves: step is -1"),
        (lambda t: t.assign(value=["1"] * 17 + ["1,5"]), "row 17 of the curves: value is '1,5'"),
        (lambda t: t.assign(run=t.run.where(t.index != 4)), "row 4 of the curves: run is nan"),
        (lambda t: t.assign(learner=""), "row 0 of the curves: learner is ''"),
        (lambda t: t.assign(loss=t.index / 7), "the column loss changes from step to step"),
        (lambda t: t.assign(epoch=t.step // 10), "the column epoch changes from step to step"),
        (lambda t: t.assign(step=pd.Timestamp(2020, 1, 1)), "step is Timestamp"),
        (lambda t: t.assign(learner=["Ppo"] + ["ppo"] * 17), "learner is both 'Ppo' and 'ppo'"),
        (
            lambda t: pd.concat([t, t[:1].assign(run="Total", step=180)]),
            "Total .* most runs have ended",
        ),
        (lambda t: t[:0], "has no rows"),
        (lambda t: t.to_numpy(), "must be a DataFrame"),
    ],
)
def test_bad_tables_are_refused(change, message):
    with pytest.raises(UserError, match=message):
        arrange(change(grid()))
