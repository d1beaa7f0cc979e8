"""Figures from the papers, and from the tests of the ACE authors' code."""

import numpy as np
import pytest

import pipeline
from tests import studies
from tests.studies import COLLISION, ROOMS, ROOT, TILES, train


@pytest.mark.parametrize(
    ("own", "published"),
    [
        ({"eta": 0, "alpha_actor": 1}, [-153.6, -99.6]),
        ({"emphasis": "direct", "alpha_actor": 2**-5, "alpha_emphasis": 2**-4}, [-154.0, -101.2]),
    ],
)
def test_mountain_car_comes_within_12_percent(own, published):
    learner = {"name": "ace", "critic": "tdrc", "gamma": 0.95, "alpha_critic": 0.5} | own
    objectives = ["episodic", "excursions"]
    runs = train(
        "mountain_car", learner, features=TILES, experience="uniform", runs=30, steps=100_000,
        checkpoint_every=1000, evaluation={"objectives": objectives, "episodes": 50},
    )  # fmt: skip
    # The published figures are means over runs and all checkpoints, step 0 included.
    assert [runs.returns(name).mean() for name in objectives] == pytest.approx(published, rel=0.12)


def test_in_the_counterexample_only_ace_finds_the_optimum():
    studies.execute(str(ROOT / "config/counterexample.yaml"))
    final = pipeline.load("results/counterexample").summary().set_index("learner")["final"]
    assert final.to_dict() == pytest.approx({"ace": 1.25, "offpac": 0.875}, abs=0.005)


def test_online_all_actions_ace_averages_above_minus_250_in_its_tenth_episode():
    studies.execute(str(ROOT / "config/authors_examples.yaml"), "learn")
    ace = pipeline.load("results/online_all_actions")["ace-all-actions"]
    assert np.mean([ace.series(0, run)["episode_reward"][9] for run in range(10)]) > -250


@pytest.mark.parametrize(
    ("critic", "decay", "exponent", "published"),
    [("td", 0, -5, 0.32), ("td", 1, -9, 0.10), ("etd", 0, -9, 0.12), ("tree_backup", 1, -6, 0.16)],
)
def test_collision_comes_within_12_percent(critic, decay, exponent, published):
    sizes = 3 * 2.0 ** np.arange(exponent - 3, exponent + 4)
    learner = {"name": "prediction", "critic": critic, "lambda": decay, "alpha_critic": sizes}
    runs = train("collision", learner, **COLLISION, runs=100, steps=20_000, checkpoint_every=200)
    assert np.nanmin(runs.returns().mean(axis=(1, 2, 3))) == pytest.approx(published, rel=0.12)


def test_on_bairds_counterexample_td_diverges_and_tdc_converges():
    studies.execute(str(ROOT / "config/baird.yaml"))
    study = pipeline.load("results/baird")
    td, tdc = (
        study[label].returns("projected_bellman_error")[0, ..., 0] for label in ("td", "tdc")
    )
    assert (td[:, -1] > 1000 * td[:, 0]).all()
    assert (tdc[:, -1] < 0.01 * tdc[:, 0]).all()


@pytest.mark.parametrize(
    ("behaviour", "critic", "exponent", "published", "tolerance"),
    [
        ("uniform", "td", -4, 0.238, 0.05),
        ("uniform", "etd", -11, 0.171, 0.1),
        pytest.param("high_variance", "td", -7, 0.302, 0.05, marks=pytest.mark.slow),
        pytest.param("high_variance", "etd", -12, 0.41, 0.1, marks=pytest.mark.slow),
    ],
)
def test_rooms_has_the_errors_of_the_authors_equations(
    behaviour, critic, exponent, published, tolerance
):
    learner = {"name": "prediction", "critic": critic, "alpha_critic": 3 * 2.0**exponent}
    runs = train(
        "rooms", learner, **ROOMS, experience=behaviour, runs=50, steps=50_000, checkpoint_every=500
    )
    assert runs.returns().mean() == pytest.approx(published, rel=tolerance)


@pytest.mark.slow
def test_on_11_states_true_ace_ends_above_1_4_in_nine_runs_of_ten():
    learner = {"name": "ace", "critic": "true_values", "emphasis": "exact", "gamma": 1}
    runs = train(
        {"name": "aliased_states", "length": 5}, learner | {"alpha_actor": 2e-4}, features="aliased",
        experience=[0.25, 0.75], runs=100, steps=110_000, evaluation={"objectives": "exact"},
    )  # fmt: skip
    assert (runs.returns()[0, :, -1, 0] > 1.4).mean() >= 0.9


OFFICE = {
    "trace-etd-episodic": (0.65, 0.28),
    "trace-etd": (0.68, 0.26),
    "offpac-etd": (0.60, 0.23),
    "trace-tdrc": (0.67, 0.25),
    "offpac-tdrc": (0.58, 0.22),
}
"""The last returns under the authors' protocol, and as trained."""


@pytest.mark.slow
def test_the_offices_five_settings_come_within_0_15_under_both_evaluations():
    studies.execute(str(ROOT / "config/virtual_office_published.yaml"))
    both = [pipeline.load(f"results/office_as_{name}") for name in ("published", "trained")]
    for label, expected in OFFICE.items():
        found = [study[label].returns("episodic")[0, :, -1].mean() for study in both]
        assert found == pytest.approx(expected, abs=0.15)
