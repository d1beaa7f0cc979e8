import numpy as np
import pytest

from pipeline.results.warnings import coverage
from tests import logs, studies
from tests.objectives.test_estimators import ALIASED

POOR = "coverage is too poor to trust"


def warnings(objective, **changes):
    learners = {"ace": ALIASED["learners"]["eta 1"]}
    evaluation = {"objectives": [objective]} | changes.pop("evaluation", {})
    section = ALIASED | {"steps": 2000, "learners": learners, "evaluation": evaluation} | changes
    name = objective if isinstance(objective, str) else objective["name"]
    return " ".join(coverage.warnings(studies.run(section).analysis("ace", name)))


@pytest.mark.parametrize("objective", ["weighted_is", "fqe"])
def test_too_few_transitions(objective):
    found = warnings(objective, evaluation={"test_steps": 40})
    assert f"ace, {objective}: {POOR}" in found and "effective sample size" in found


@pytest.mark.parametrize(
    "objective, expected", [("weighted_is", "should average 1"), ("fqe", "no held-out transition")]
)
def test_a_behaviour_that_never_takes_an_action(objective, expected):
    found = warnings(objective, experience=[1, 0])
    assert POOR in found and expected in found and "effective sample size" not in found


def test_other_objectives_have_none():
    assert warnings("episodic") == ""


def from_logs(change, tests=2):
    made = studies.run(ALIASED | {"runs": 4}, "generate", "made")
    runs = [np.array(made.experience(run)) for run in range(4)]
    names = [logs.write(f"{n}.npz", change(rows) if n > 1 else rows) for n, rows in enumerate(runs)]
    return {"name": "log", "files": names[:2], "test_files": names[2 : 2 + tests]}


def test_sound_logs_have_none_even_if_runs_share_one():
    assert warnings("fqe", experience=from_logs(np.copy)) == ""
    assert warnings("fqe", experience=from_logs(np.copy, tests=1)) == ""


def test_episodes_that_were_all_cut_off():
    def cut(rows):
        rows["truncated"], rows["terminated"] = rows["terminated"].copy(), False
        return rows

    assert "cut off before max_steps" in warnings("weighted_is", experience=from_logs(cut))


def test_a_behaviour_that_never_reaches_the_end():
    changes = {"environment": "mountain_car", "features": studies.TILES, "experience": "uniform"}
    found = warnings(
        "fqe", learners={"ace": studies.ACE}, evaluation={"test_steps": 2000}, **changes
    )
    assert "as few as 0 held-out episodes terminate" in found


def test_boxes_that_blur_cart_pole():
    """fqe gives about half of the true return here."""
    bounds = {"low": [-2.4, -3, -0.21, -3.5], "high": [2.4, 3, 0.21, 3.5]}
    found = warnings(
        "fqe", environment="cart_pole", experience="uniform", steps=50_000, checkpoint_every=25_000,
        features={"name": "tile_coding", "tiles": [2, 2, 4, 4], "tilings": 8, **bounds},
        learners={"ace": {"name": "q_learning", "alpha": 0.1, "gamma": 0.99}},
    )  # fmt: skip
    assert "its likely error is over 10%" in found


def test_a_task_without_an_end_in_discrete_states():
    learners = {"ace": {"name": "q_learning", "alpha": 0.1, "gamma": 0.9}}
    changes = {"environment": "gridworld", "features": "one_hot", "experience": "uniform"}
    assert warnings("fqe", learners=learners, **changes) == ""


def test_rows_out_of_order():
    log = from_logs(np.random.default_rng(0).permutation)
    assert "do not lead on to the next row" in warnings("weighted_is", experience=log)


def test_a_policy_that_lives_where_the_behaviour_hardly_goes():
    # The uniform policy, which never learns, wanders over the square; the behaviour heads one way.
    found = warnings(
        "fqe", environment="puddle_world", features=studies.TILES, experience=[0.45, 0.05, 0.45, 0.05],
        learners={"ace": studies.ACE | {"alpha_actor": 0}},
    )  # fmt: skip
    assert "states that the behaviour hardly visits" in found


def test_a_race_never_chooses_by_a_withheld_estimate():
    """Without `alpha_actor` the policy stays the behaviour; with a huge one it matches no episode."""
    learners = {"ace": studies.ACE | {"alpha_actor": [8, 0]}}
    evaluation = {"objectives": "weighted_is", "test_steps": 2000, "max_steps": 20}
    environment = {"name": "mountain_car", "time_limit": 20}
    section = studies.small(environment=environment, learners=learners, evaluation=evaluation)
    study = studies.run(section | {"search": "race"})
    assert study.summary()[["alpha_actor", "estimate"]].values.tolist() == [[0, pytest.approx(-20)]]
    assert "1 of 2 settings have withheld scores" in " ".join(study.warnings())
