"""Metrics and parts' weights, which come from learning a cell again."""

import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pipeline
from pipeline.errors import UserError
from pipeline.kernels.metrics import metric
from pipeline.learners import recorder
from pipeline.learners.ace.parts import Critic
from pipeline.results.metrics import Table, Windows, even_edges
from tests import dense, studies
from tests.learners.test_ace import CAR, REPLAY, learner
from tests.learners.test_control import WORLD
from tests.studies import small, train


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(recorder, "METRIC_CALLS", 256)


@pytest.mark.parametrize("debug", [False, True])
@pytest.mark.slow_except("True")
def test_ace_gives_the_quantities_and_weights_of_the_dense_form(debug):
    chosen = learner("tdrc", "direct", eta=0.5)
    runs = train(CAR, chosen | {"alpha_actor": [0.5, 0.01]}, runs=2, debug=debug, **REPLAY)
    rows, inside = runs.experience(1, 1), []
    list(dense.ace(rows, dense.CAR_TILES, 3, chosen, inside=inside))
    ours, expected = runs.metrics(1, 1), pd.DataFrame(inside)
    assert ours["step"].tolist() == list(range(1, 401))
    np.testing.assert_array_equal(ours["reward"], rows["reward"])
    for name in ("td_error", "rho", "emphasis", "followon"):
        np.testing.assert_allclose(ours[name], expected[name], rtol=1e-9, atol=1e-12)
    for part, name in [("critic", "w"), ("critic.h", "h"), ("emphasis", "f")]:
        weights = runs.weights(1, 1, part=part)
        assert weights.shape == (4, 1, 201) and not weights[0].any()
        at_checkpoints = np.stack(expected[name][runs.steps[1:] - 1])
        np.testing.assert_allclose(weights[1:, 0], at_checkpoints, rtol=1e-9, atol=1e-13)
    np.testing.assert_array_equal(runs.weights(1, 1, part="actor"), runs.weights(1, 1))
    with pytest.raises(UserError, match="no part 'critics' has weights. Did you mean 'critic'"):
        runs.weights(part="critics")


@pytest.mark.parametrize("name", ["q_learning", "sarsa"])
@pytest.mark.slow_except("sarsa")
def test_an_online_runs_td_errors_add_up_to_its_table(name):
    chosen = {"name": name, "alpha": 0.25, "gamma": 0.9}
    runs = train(WORLD, chosen, steps=5000, episodes=30, record=True)
    rows, errors, table = runs.experience(), runs.metrics()["td_error"], np.zeros((4, 23))
    np.add.at(table, (rows["action"], rows["observation"][:, 0].astype(int)), 0.25 * errors)
    assert len(errors) < 5000
    np.testing.assert_allclose(table, runs.weights()[-1], atol=1e-12)


def test_prediction_gives_its_ratios_and_emphasis():
    chosen = {"name": "prediction", "critic": "etd", "alpha_critic": 0.01, "lambda": 0.5}
    keys = {"predict": {"policy": [1, 0], "gamma": 0.9}, "experience": [0.8, 0.2], "steps": 50}
    runs = train("collision", chosen, debug=True, **keys)
    ours = runs.metrics()
    np.testing.assert_allclose(ours["rho"], (runs.experience()["action"] == 0) / 0.8)
    np.testing.assert_allclose(ours["emphasis"], 0.5 + 0.5 * ours["followon"])
    assert ours["followon"].max() > 2 and ours["td_error"].any()
    np.testing.assert_array_equal(runs.weights(part="critic"), runs.weights())


def test_stored_results_give_the_same_and_end_at_a_divergence():
    chosen = learner("tdrc", "direct", alpha_critic=[0.02, 30])
    section = small(learners={"ace": chosen}, runs=2, keep_policies="best")
    stored = studies.run(section)["ace"]
    keys = {key: section[key] for key in ("features", "runs", "steps", "checkpoint_every")}
    runs = train("mountain_car", chosen, experience="uniform", seed=1, **keys)
    for setting in (0, 1):
        pd.testing.assert_frame_equal(stored.metrics(setting, 1), runs.metrics(setting, 1))
        critic = stored.weights(setting, 1, part="critic")
        np.testing.assert_array_equal(critic, runs.weights(setting, 1, part="critic"))
    assert len(stored.metrics(1, 1)) == stored.diverged_at[1, 1] > 0
    lost = stored.steps >= stored.diverged_at[1, 1]
    assert np.isnan(critic[lost]).all() and np.isfinite(critic[~lost]).all()


@pytest.mark.usefixtures("forget_plugins")
def test_a_plugin_names_quantities_when_and_as_often_as_it_likes():
    class Chatty(Critic):
        name = "chatty"

        def update(self, step, followon):
            if step.action == 2:
                metric("pushed right", step.observation[1] > 0)
            for n in range(2):
                metric("step", n)
            return step.reward

    chosen = {"name": "ace", "critic": "chatty", "gamma": 1, "alpha_actor": [0.1, 0.2]}
    runs = train(CAR, chosen, debug=True, **REPLAY)
    ours, rows = runs.metrics(1), runs.experience()
    expected = np.where(rows["action"] == 2, rows["observation"][:, 1] > 0, np.nan)
    np.testing.assert_array_equal(ours["pushed right"], expected)
    assert (ours["step_2"] == 0).all() and (ours["step_3"] == 1).all()
    Chatty.update = lambda self, step, followon: 1.0
    pd.testing.assert_frame_equal(runs.metrics(1), ours)  # it keeps to the code of its call


def test_each_agent_of_a_team_has_its_columns_and_weights():
    runs = train("rendezvous", learner("tdrc", agents="own"), steps=30, debug=True)
    assert {"td_error", "td_error_2"} <= set(runs.metrics())
    assert runs.weights(part="critic").shape[1:] == (1, runs.weights().shape[2])


@given(
    steps=st.integers(1, 60),
    chunk=st.integers(1, 20),
    every=st.integers(1, 25),
    start=st.integers(0, 70),
    stop=st.none() | st.integers(0, 70),
)
def test_windows_are_means_of_rows_however_the_log_is_cut(steps, chunk, every, start, stop):
    values = np.where(np.arange(steps) % 7 < 3, np.nan, np.sin(np.arange(steps)))
    table = Table(windows := Windows(even_edges(65, every, start, stop)))
    for first in range(0, steps, chunk):
        calls = [(n, v) for v in values[first : first + chunk] for n in [1] * int(v == v) + [0]]
        table.add(["", "x"], *map(np.array, zip(*calls, strict=True)))
    rows = pd.DataFrame({"step": np.arange(steps) + 1, "x": values})[start:stop]
    expected = rows.groupby(np.arange(len(rows)) // every).agg({"step": "max", "x": "mean"})
    np.testing.assert_allclose(windows.frame().reindex(columns=["step", "x"]), expected)


@pytest.mark.slow
def test_memory_follows_the_rows_that_are_asked_for(monkeypatch):
    monkeypatch.setattr(recorder, "METRIC_CALLS", 2**14)
    runs = train(WORLD, {"name": "sarsa", "alpha": 0.25, "gamma": 0.9}, steps=2_000_000)
    runs.metrics(every=10**6)
    tracemalloc.start()
    assert len(runs.metrics(every=1000)) == 2000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    bookkeeping = 2_000_000 * 16  # room for as many episodes
    assert peak - bookkeeping < 2_000_000 * 8
    monkeypatch.setitem(pipeline.core.limits.LIMITS, "rows of metrics", 1000)
    with pytest.raises(UserError, match="too many rows of metrics.*`every`"):
        runs.metrics()
    with pytest.raises(UserError, match="every is 0"):
        runs.metrics(every=0)


PLUGIN = """
from pipeline.kernels.metrics import metric
from pipeline.learners.ace.parts import Critic

class Mine(Critic):
    name = "mine"
    def setup(self, block, features, policy):
        self.w = block.weights(features)
    def update(self, step, followon):
        pass  # before
        self.w.add(0.5, step.x)
        pass  # after
        return 1.0
"""


@pytest.mark.usefixtures("forget_plugins")
def test_a_line_added_after_a_sweep_shows_without_redoing_it():
    def edit(place, line):
        module = {"before": "kernels.metrics", "after": "plugin"}[place]
        source = PLUGIN.replace("kernels.metrics", module)
        Path("mine.py").write_text(source.replace(f"pass  # {place}", line))
        jobs = studies.execute(studies.write_config(section, plugins=["mine.py"]), "learn")
        return studies.cells_computed(jobs, "learn")

    chosen = {"name": "ace", "critic": "mine", "gamma": 1, "alpha_actor": 0.1}
    section = small(learners={"ace": chosen}, runs=1)
    assert edit("before", "pass") == 1
    for place, first in ("before", 0), ("after", 4.5):
        assert edit(place, 'metric("value", abs(self.w.dot(step.x)))') == 0
        assert pipeline.load("results/study")["ace"].metrics(0, 0)["value"][0] == first
    Path("mine.py").write_text(PLUGIN.replace("pass  # after", 'metric("x", self.sneak())'))
    before = pipeline.load("results/study")["ace"].experiment.code["learners"]
    pipeline.load_plugins("mine.py")
    assert pipeline.load("results/study")["ace"].experiment.code["learners"] != before
