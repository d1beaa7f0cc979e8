import gymnasium
import numpy as np
import pytest

import pipeline
from pipeline.errors import UserError
from pipeline.swarm import Swarm
from tests.studies import ROOT

pytestmark = pytest.mark.usefixtures("worlds")


def ledge(seed=0, environment=(), **parameters):
    return Swarm({"name": "ledge", **dict(environment)}, seed, **parameters).run()


def stretches(rows):
    assert rows["terminated"][-1] or rows["truncated"][-1]
    return np.split(rows, np.flatnonzero(rows["terminated"] | rows["truncated"])[:-1] + 1)


def assert_replays(id, seed, rows):
    game = gymnasium.make(id, max_episode_steps=-1)
    observation, _ = game.reset(seed=seed)
    for row in rows:
        assert (row["observation"].astype(np.float32) == observation).all()
        observation, reward, terminated, _, _ = game.step(int(row["action"]))
        assert (row["next_observation"].astype(np.float32) == observation).all()
        assert (row["reward"], row["terminated"]) == (reward, terminated)


@pytest.mark.parametrize("dt", [1, 5])
def test_mountain_car_is_solved(dt):
    for seed in range(10):
        swarm = Swarm("mountain_car", seed, dt=dt).run()
        rows = swarm.experience()
        assert rows["terminated"][-1] and swarm.summary["won"]
        assert_replays("MountainCar-v0", swarm.summary["seed"], rows)


def test_every_branch_of_a_random_environment_is_an_episode_of_its_seed():
    lake = {"name": "gymnasium", "id": "FrozenLake-v1"}
    swarm = Swarm(lake, max_epochs=12).run()
    branches = stretches(swarm.experience("branches"))
    assert len(branches) > 1
    for rows in branches:
        assert_replays("FrozenLake-v1", swarm.summary["seed"], rows)
    assert Swarm(lake).run().experience()["reward"].sum() == 1


def test_the_end_of_the_cliff_is_a_win():
    assert Swarm({"name": "gymnasium", "id": "CliffWalking-v1"}).run().summary["won"]


def test_the_reward_term_steers_the_swarm():
    """Observations are all alike here. Random play earns 4.5 a step, and the best play 9."""

    def mean_pay(reward_scale):
        varied = {"base": 0.0, "bonus": 1.0}
        swarms = [ledge(n, varied, max_epochs=100, reward_scale=reward_scale) for n in range(10)]
        return np.mean([swarm.notes["epochs"]["mean_reward"][-1] for swarm in swarms]) / 100

    assert mean_pay(0) < 6 < mean_pay(1)


def test_the_swarm_backs_out_of_a_trap_that_kills_every_walker():
    """Four walkers mostly fall into it together, and die 100 steps later."""
    trap = {"trap": 30, "fuse": 100, "time_limit": 200}
    swarms = [ledge(seed, trap, walkers=4, distance_scale=0) for seed in range(10)]
    assert sum(swarm.summary["back_ups"] > 0 for swarm in swarms) >= 5
    for swarm in swarms:
        rows = swarm.experience()
        assert len(rows) == 200 and rows["action"][30] == 0


def test_a_hopeless_search_ends_with_its_best_ever():
    swarm = ledge(0, {"trap": 1, "fuse": 5, "masked": True}, max_epochs=100)
    assert (swarm.summary["ending"], swarm.summary["epochs"]) == ("max_epochs", 400)
    assert swarm.experience()["reward"].sum() == 6


def test_a_swarm_that_is_back_at_the_root_has_no_experience():
    swarm = Swarm({"name": "ledge", "dead_end": 1}).run(1)
    assert swarm.summary["back_ups"] == 1
    assert len(swarm.experience("branches")) == len(swarm.experience()) == 0


def test_limits_end_a_search():
    assert len(ledge(reward_limit=17).experience()) == 17
    assert len(ledge(max_epochs=9, dt=3).experience()) == 27
    limited = ledge(0, {"time_limit": 10}, dt=3)
    assert limited.experience()["truncated"].tolist() == [False] * 9 + [True]
    assert (limited.summary["epochs"], limited.summary["back_ups"]) == (4, 0)


def test_actions_and_their_repeats_stay_within_the_mask():
    rows = ledge(0, {"masked": True}, max_epochs=200, dt=3).experience("random_nodes")
    assert ((rows["action"] + rows["observation"][:, 0]) % 2 == 0).all()
    assert set(rows["action"]) == set(range(10))
    with pytest.raises(UserError, match="allows nothing at the start"):
        ledge(0, {"dead_end": 0})


def test_the_four_modes_read_one_tree():
    swarm = Swarm("cart_pole", max_epochs=12, dt={"mean": 2, "deviation": 1}).run()
    branches, nodes = stretches(swarm.experience("branches")), swarm.experience("random_nodes")
    for rows in branches:
        assert_replays("CartPole-v1", swarm.summary["seed"], rows)

    def distinct(rows):
        return {(row["observation"].tobytes(), row["action"]) for row in rows}

    assert distinct(nodes) == set().union(*map(distinct, branches))
    assert len(stretches(nodes)) == swarm.planner.search.tree.size - 1
    for node in stretches(nodes):
        assert len(set(node["action"])) == 1
        assert (node["observation"][1:] == node["next_observation"][:-1]).all()
    assert (nodes["observation"][0] != branches[0]["observation"][0]).any()
    longest = max(len(rows) for rows in branches if not rows["terminated"][-1])
    assert len(swarm.experience("best_leaf")) == longest <= len(swarm.experience("best_state"))


def test_best_state_stops_at_the_peak_and_best_leaf_goes_on():
    falling = {"base": -8.5, "bonus": 1.0}
    swarm = ledge(0, falling, max_epochs=300, reward_scale=0)
    state, leaf = swarm.experience("best_state"), swarm.experience("best_leaf")
    assert state["reward"].sum() == swarm.notes["epochs"]["best_reward"].max() > 0
    assert leaf["reward"].sum() <= state["reward"].sum() and len(leaf) > len(state)


def test_memory_follows_the_live_branches_at_ten_times_the_epochs():
    for epochs in (2000, 20_000):
        swarm = Swarm("cart_pole", max_epochs=epochs).run()
        tree, trunk = swarm.planner.search.tree, swarm.summary["best_steps"]
        live = set().union(*(tree.path(leaf).tolist() for leaf in tree.leaves()))
        assert trunk == epochs and tree.size == len(live) + 1 < trunk + 1000
        assert swarm.planner.simulator.states.count <= 2 * tree.capacity <= 6 * (trunk + 1000)


def test_stopping_and_reading_on_the_way_changes_nothing():
    whole, parts = (Swarm("cart_pole", 3, max_epochs=300) for _ in range(2))
    while parts.run(37).summary["ending"] == "searching":
        parts.experience("random_nodes")
    assert whole.run().notes.tobytes() == parts.notes.tobytes()


def test_a_distance_plugin_is_what_is_measured():
    pipeline.load_plugins([ROOT / "examples/scaled_distance.py"])
    distance = {"name": "scaled", "power": 1}
    walkers = Swarm("mountain_car", walkers=2, dt=9, distance=distance).run(1).notes["walkers"]
    gap = abs(walkers["observation"][0] - walkers["observation"][1])
    assert walkers["distance"] == pytest.approx(gap[0] / 1.8 + gap[1] / 0.14) and gap.all()
    with pytest.raises(UserError, match="bounded"):
        Swarm("cart_pole", distance="scaled")


def test_an_overflowing_reward_is_named():
    with pytest.raises(UserError, match="the reward was not a finite number in epoch 2"):
        ledge(0, {"base": -1e308})
