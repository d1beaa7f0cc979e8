"""Ties, samples and lists inside features, in results, races, figures and warnings."""

import contextlib
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline import plots
from pipeline.config.reading import read_config
from pipeline.experiments.design import BEST_SAMPLES
from pipeline.report.reproduce import recipe
from pipeline.results.warnings import edges
from pipeline.stats import trends
from pipeline.store.layout import records
from tests import studies
from tests.report.cases import drawn
from tests.stats.tables import Resampled, table_of

LEARNERS = {
    "tied": studies.ACE | {
        "features": studies.TILES | {"tiles": [[16, 16], [4, 4]]},
        "alpha_critic": [0.1, 0.2],
        "alpha_actor": {"times": [0.5, 3], "of": "alpha_critic"},
    },
    "random": studies.ACE | {
        "samples": 12, "alpha_actor": {"log_uniform": [1e-3, 1]}, "lambda": {"uniform": [0, 1]},
    },
}  # fmt: skip


@pytest.fixture(scope="module", params=["grid", "race"])
def study(request, tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("sweeps")):
        return studies.run(studies.small(learners=LEARNERS, search=request.param))


def test_settings_are_found_and_labelled_by_their_axes(study):
    tied = study["tied"]
    number = tied.setting(tiles=[4, 4], alpha_critic=0.1, alpha_actor={"times": 3})
    assert number == tied.setting(**{"features.tiles": [4, 4], "alpha_actor": 0.3})
    returns = tied.to_xarray().sel({"tiles": "[4, 4]", "alpha_critic": 0.1, "alpha_actor.times": 3})
    assert (returns["number"], returns["alpha_actor"]) == (number, 3 * 0.1)
    frame = tied.to_dataframe()
    assert (frame["alpha_actor"] == frame["alpha_actor.times"] * frame["alpha_critic"]).all()
    assert study.summary()["tiles"][0] == tied.settings["tiles"][tied.chosen()].tolist()


def test_figures_have_a_point_for_each_value(study):
    for name, title in (("alpha_critic",) * 2, ("alpha_actor.times", "alpha_actor / alpha_critic")):
        axes = drawn(plots.sensitivity, study, name)
        assert axes.get_xlabel() == title and np.isfinite(axes.lines[0].get_ydata()).sum() == 2
    labels = drawn(plots.sensitivity, study, "features.tiles").get_xticklabels()
    assert [label.get_text() for label in labels] == ["[4, 4]", "[16, 16]"]
    random, axes = study["random"], drawn(plots.sensitivity, study, "alpha_actor")
    assert axes.lines[0].get_xdata().tolist() == sorted(random.settings["alpha_actor"])
    assert (axes.lines[0].get_linestyle(), axes.get_xscale()) == ("None", "log")
    dots = drawn(plots.parameter_map, study, "random").collections[0].get_offsets()
    assert set(map(tuple, dots.tolist())) == set(
        random.settings[["alpha_actor", "lambda"]].tolist()
    )
    assert len(random.analysis().reportable) == (BEST_SAMPLES if random.raced else 12)


def test_the_config_on_the_page_gives_the_same_settings(study):
    Path("again.yaml").write_text(recipe([study]).config)
    for label, grid in read_config("again.yaml").experiments["study"].grids.items():
        for name, column in grid.columns().items():
            np.testing.assert_array_equal(column, study[label].settings[name])


def advice(written, scores, **more):
    """The warnings for a sweep of Q-learning, whose `scores` are a function of a setting."""
    learner = {"name": "q_learning", "gamma": 0.9, "alpha": written} | more
    config = read_config(studies.write_config(studies.small(learners={"a": learner})))
    experiment = config.experiments["study"]
    grid, noise = experiment.grids["a"], np.random.default_rng(0).normal(size=(99, 30, 2))
    columns = grid.columns()
    table = table_of(scores(columns["alpha"])[:, None, None] - 500 + noise[: grid.count])
    table.sweep, table.settings = columns, records(columns)
    kept = {key: experiment.config.get(key, {}) for key in ("learners", "shorthand", "designs")}
    return list(edges.warnings(Resampled({"a": table}, **kept).analysis("a")))


def rising(alpha):
    return 400 * np.argsort(np.argsort(alpha)) / len(alpha)


def falling(alpha):
    return rising(-alpha)


@pytest.mark.parametrize(
    ("written", "scores", "more", "words"),
    [
        ({"powers_of_two": [-9, -4, 2]}, rising, {}, "2⁻⁵, * {powers_of_two: [-9, -1, 2]}."),
        ({"powers_of_two": [-4, -8, 2]}, falling, {}, "{powers_of_two: [-4, -12, 2]}."),
        ({"linspace": [0.1, 0.3, 3]}, rising, {}, "0.3, * {linspace: [0.1, 0.5, 5]}."),
        ({"linspace": [0.1, 0.5, 3]}, falling, {}, "Add 0."),
        (
            {"times": {"powers_of_two": [-5, -3]}, "of": "gamma"}, rising, {},
            "alpha / gamma tried, 0.125, * {times: {powers_of_two: [-5, -1]}, of: gamma}.",
        ),
        ({"times": [1, 2, 4], "of": "gamma"}, rising, {}, "Add 8 and 16 to its `times`."),
        (
            [0.1, 0.2, 0.4], rising, {"lambda": [0, 0, 0], "together": ["alpha", "lambda"]},
            "Add 0.8 and 1.6, with as many more values of lambda.",
        ),
        ({"log_uniform": [1e-3, 0.1]}, falling, {"samples": 32}, "{log_uniform: [0.0001, 0.1]}, "),
        ({"uniform": [0.1, 0.3]}, rising, {"samples": 32}, "upper end * {uniform: [0.1, 0.4]}, "),
    ],
)  # fmt: skip
def test_edge_warnings_use_the_configs_notation(written, scores, more, words):
    (warning,) = advice(written, scores, **more)
    assert re.search(re.escape(words).replace(r"\*", ".*"), warning), warning


def test_samples_get_no_warning_for_an_inner_peak_or_at_a_bound():
    assert not advice({"uniform": [0.1, 0.3]}, lambda a: -4000 * abs(a - 0.24), samples=32)
    assert not advice({"uniform": [0, 0.3]}, falling, samples=32)


@given(st.integers(16, 200))
def test_samples_that_tie_crowd_no_end(count):
    assert trends.crowded_end(np.linspace(0, 1, count), np.full((count, 3), -1000.0)) is None


def test_a_parameter_without_effect_seldom_crowds_an_end():
    rng, scores = np.random.default_rng(0), -np.arange(64.0)[:, None]
    found = [trends.crowded_end(rng.random(64), scores) for _ in range(3000)]
    assert 1 - found.count(None) / 3000 < 2 / 120
