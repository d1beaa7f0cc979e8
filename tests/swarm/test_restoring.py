"""Whatever the swarm stores comes back in a plain Gymnasium environment, or is refused."""

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers

from pipeline.errors import UserError
from pipeline.experience import continuity
from pipeline.history import History
from pipeline.swarm import Swarm

pytestmark = pytest.mark.usefixtures("worlds")

STACK = {"name": "FrameStackObservation", "stack_size": 3}


def assert_branches_replay(swarm, make):
    branches = continuity.episodes(swarm.experience("branches"))
    assert len(branches) > 1
    for rows in branches:
        game = make()
        game.reset(seed=swarm.summary["seed"])
        for row in rows:
            observation, reward, *_ = game.step(int(row["action"]))
            np.testing.assert_array_equal(row["next_observation"], np.ravel(observation))
            assert row["reward"] == reward


@pytest.mark.parametrize("workers", [1, 2])
def test_the_state_of_wrappers_is_restored(workers):
    listed = [STACK, "NormalizeReward"]
    world = {"name": "gymnasium", "id": "Stairs-v0", "wrappers": listed}
    assert_branches_replay(
        Swarm(world, walkers=8, max_epochs=8, workers=workers).run(),
        lambda: wrappers.NormalizeReward(
            wrappers.FrameStackObservation(gymnasium.make("Stairs-v0"), 3)
        ),
    )


def test_a_running_scale_of_rewards_changes_neither_the_search_nor_its_score():
    plain, scaled = (
        Swarm({"name": "gymnasium", "id": "Stairs-v0", "wrappers": listed}, walkers=8, max_epochs=8)
        for listed in ([STACK], [STACK, "NormalizeReward"])
    )
    assert plain.run().summary["best_reward"] == scaled.run().summary["best_reward"] != 0
    np.testing.assert_array_equal(plain.experience()["action"], scaled.experience()["action"])
    assert plain.experience()["reward"].sum() != scaled.experience()["reward"].sum()
    histories = [History.of(one.experience()).series()["episode_reward"] for one in (plain, scaled)]
    assert histories[0].tolist() == histories[1].tolist() != []


@pytest.mark.slow
def test_a_game_replays_in_another_mode_and_under_wrappers_that_take_steps():
    pytest.importorskip("ale_py")
    kwargs = {"obs_type": "ram", "mode": 8, "frameskip": 1, "repeat_action_probability": 0.5}
    listed = [{"name": "MaxAndSkipObservation", "skip": 2}, STACK]
    world = {"name": "gymnasium", "id": "ALE/Breakout-v5", "kwargs": kwargs, "wrappers": listed}
    assert_branches_replay(
        Swarm(world, walkers=6, max_epochs=30).run(),
        lambda: wrappers.FrameStackObservation(
            wrappers.MaxAndSkipObservation(gymnasium.make(world["id"], **kwargs), 2), 3
        ),
    )


@pytest.mark.parametrize("mode", ["best_state", "branches", "random_nodes"])
def test_state_that_is_not_saved_is_refused_even_if_only_observations_show_it(mode):
    class Drifting(type(gymnasium.make("Stairs-v0").unwrapped)):
        steps = 0

        def step(self, action):
            self.steps += 1
            observation, *rest = super().step(action)
            return observation + self.steps, *rest

    gymnasium.registry.pop("Drifting-v0", None)
    gymnasium.register("Drifting-v0", Drifting)
    with pytest.raises(UserError, match="Drifting-v0 gave another step 0"):
        Swarm({"name": "gymnasium", "id": "Drifting-v0"}, max_epochs=5).run().experience(mode)


@pytest.mark.parametrize("schedule", [[1, 0, 0], [-1, -100, -1], [0, 0, -1], [2, 1, 0]])
def test_the_lakes_goal_is_a_win_and_a_hole_is_not_whatever_they_pay(schedule):
    kwargs = {"is_slippery": False, "reward_schedule": schedule}
    swarm = Swarm({"name": "gymnasium", "id": "FrozenLake-v1", "kwargs": kwargs}).run()
    assert swarm.summary["won"] and swarm.experience()["next_observation"][-1] == 15
