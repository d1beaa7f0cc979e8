import gymnasium
import numpy as np
import pytest

from pipeline.config.reading import read_config
from pipeline.errors import UserError
from pipeline.swarm import Swarm
from tests.studies import ACE, run, small, write_config

CART_POLE = {"name": "cart_pole", "time_limit": 500}
Q = {"q": {"name": "q_learning", "alpha": 0.01, "gamma": 0.9}}


def section(environment=CART_POLE, learners=Q, runs=2, steps=1200, **swarm):
    return small(
        environment=environment, features="identity", experience={"name": "swarm", **swarm},
        learners=learners, runs=runs, steps=steps,
    )  # fmt: skip


def test_cart_pole_is_balanced_and_every_path_replays_in_gymnasium():
    study = run(section(runs=30, walkers=50, max_epochs=500, reward_scale=2), "generate")
    searches = [study.notes(number)[0]["searches"] for number in range(30)]
    assert sum(found["rows"][0] == 500 for found in searches) >= 27
    assert len({seed for found in searches for seed in found["seed"]}) == sum(map(len, searches))
    game = gymnasium.make("CartPole-v1")
    for number, found in enumerate(searches):
        rows = study.experience(number)
        assert len(rows) == found["rows"].sum() == 1200
        assert np.isnan(rows["behaviour_probability"]).all()
        ends = found["rows"].cumsum()
        assert np.flatnonzero(rows["truncated"]).tolist() == (ends - 1).tolist()
        for seed, episode in zip(found["seed"].tolist(), np.split(rows, ends[:-1]), strict=True):
            seen = [game.reset(seed=seed)[0]]
            for action in episode["action"].tolist():
                observation, _, terminated, _, _ = game.step(action)
                seen.append(observation)
                assert not terminated
            assert (episode["observation"].astype(np.float32) == seen[:-1]).all()
            assert (episode["next_observation"].astype(np.float32) == seen[1:]).all()


@pytest.mark.parametrize("mode", ["best_state", "best_leaf", "branches", "random_nodes"])
def test_a_run_begins_with_the_notebook_s_search_and_is_filled(mode):
    rows = run(section(steps=5000, max_epochs=40, mode=mode), "generate").experience(0)
    first = Swarm(CART_POLE, seed=1, max_epochs=40, mode=mode).run().experience()
    assert len(first) < len(rows) == 5000
    for name in rows.dtype.names:
        np.testing.assert_array_equal(rows[name][: len(first)], first[name])
    follows = (rows["observation"][1:] == rows["next_observation"][:-1]).all(axis=1)
    assert (follows | rows["terminated"][:-1] | rows["truncated"][:-1]).all()


def test_no_more_is_planned_than_the_run_needs():
    (search,) = run(section("cart_pole", steps=30), "generate").notes(0)[0]["searches"]
    assert (search["epochs"], search["ending"]) == (30, "steps")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"learners": {"ace": ACE}}, "ace needs the behaviour's probability"),
        ({"walkers": 1}, "walkers: found 1; it should be greater than or equal to 2"),
        ({"mode": "best"}, "unknown name 'best'.*best_leaf"),
        ({"distance": "euclid"}, "Did you mean 'euclidean'"),
        ({"dt": 0}, "dt: found 0; it should be a whole number from 1"),
        ({"dt": 1.5}, "dt: found 1.5"),
        ({"dt": [1, 2]}, r"dt: found \[1, 2\]"),
        ({"dt": {"mean": 5}}, "'deviation' is missing"),
        ({"dt": {"mean": 5, "devation": 1}}, "Did you mean 'deviation'"),
        ({"dt": {"mean": 5, "deviation": 1, "low": 4, "high": 3}}, "dt.high: found 3.* from 4"),
    ],
)
def test_mistakes_are_refused_at_planning(changes, message):
    with pytest.raises(UserError, match=rf"grid.yaml.*{message}"):
        read_config(write_config(section(**changes)))


def test_screens_are_too_large_for_many_walkers():
    pytest.importorskip("ale_py")
    with pytest.raises(UserError, match="obs_type: ram"):
        Swarm({"name": "gymnasium", "id": "ALE/MsPacman-v5"}, walkers=500)
