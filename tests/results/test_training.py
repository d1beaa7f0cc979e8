import signal

import gymnasium
import numpy as np
import pytest

from pipeline.errors import UserError
from tests import studies
from tests.studies import ACE, TILES, train

Q = {"name": "q_learning", "alpha": 0.5, "gamma": 0.9}
WORLD = {"name": "gridworld", "time_limit": 7}


def test_it_gives_the_bits_that_the_pipeline_stores():
    section = studies.small()
    stored = studies.run(section)["ace"]
    keys = {
        key: section[key] for key in ("features", "runs", "steps", "checkpoint_every", "evaluation")
    }
    runs = train(
        "mountain_car",
        ACE | {"alpha_actor": np.array([0.01, 0.1])},
        experience="uniform",
        seed=1,
        **keys,
    )
    assert runs.settings.tolist()[1][0] == stored.settings.tolist()[1][0] == "ace"
    np.testing.assert_array_equal(runs.weights(1, 3), stored.weights(1, 3))
    np.testing.assert_array_equal(runs.returns(), stored.returns("episodic"))


@pytest.mark.parametrize("experience", ["online", "uniform"])
def test_callbacks_see_every_step_episode_and_checkpoint(experience):
    steps, episodes, checkpoints = [], [], []
    keys = {
        "experience": experience,
        "steps": 30,
        "checkpoint_every": 20,
        "runs": 2,
        "record": True,
    }
    runs = train(
        WORLD,
        Q,
        on_step=steps.append,
        on_episode=episodes.append,
        on_checkpoint=checkpoints.append,
        **keys,
    )
    assert [(event.run, event.step) for event in steps] == [
        (r, t) for r in (0, 1) for t in range(1, 31)
    ]
    assert [event.transition["action"] for event in steps[30:]] == runs.experience(0, 1)[
        "action"
    ].tolist()
    assert [(event.episode, event.step, event.episode_length) for event in episodes[:4]] == [
        (n, 7 * n, 7) for n in (1, 2, 3, 4)
    ]
    assert [event.step for event in checkpoints] == [0, 20, 30] * 2
    np.testing.assert_array_equal(checkpoints[-1].weights, runs.weights(0, 1)[-1])
    np.testing.assert_array_equal(runs.weights(), train(WORLD, Q, **keys).weights())


def test_ctrl_c_returns_the_finished_runs():
    def interrupt(event):
        if (event.run, event.step) == (2, 50):
            signal.raise_signal(signal.SIGINT)

    runs = train(WORLD, Q, steps=100, runs=5, on_checkpoint=interrupt)
    assert runs.interrupted and len(runs) == 2 and runs.returns().shape[:2] == (1, 2)


def test_a_checkpoint_drives_gymnasiums_mountain_car():
    learner = ACE | {"eta": 0, "alpha_actor": 1, "alpha_critic": 0.25}
    runs = train("mountain_car", learner, features=TILES, experience="uniform", steps=100_000)
    policy, car = runs.policy(seed=0), gymnasium.make("MountainCar-v0")
    (observation, _), terminated, truncated = car.reset(seed=0), False, False
    while not (terminated or truncated):
        observation, _, terminated, truncated, _ = car.step(policy(observation))
    assert terminated
    with pytest.raises(UserError, match="NaN in dimension 1"):
        policy(np.array([0, np.nan]))


def test_runs_in_memory_play_and_keep_histories():
    runs = train(WORLD, Q, steps=30, runs=2, seed=4, record=True)
    history, played = runs.history(run=1), runs.play(run=1, episodes=2, seed=1)
    assert history.seed == 4 and history.series()["episode_length"].tolist() == [7] * 4
    tested = runs.test_history(run=1, episodes=2).episodes
    assert np.concatenate([one.actions for one in tested]).tolist() == played["action"].tolist()
    assert "cut off after 7 steps" in runs.film(frames=2).note
    with pytest.raises(IndexError, match="no run 2; the number of them is 2"):
        runs.weights(run=2)
    with pytest.raises(UserError, match="its first item"):
        runs.policy()((0, {}))


def test_mistakes_name_the_argument():
    with pytest.raises(UserError, match=r"^learner\.gamma: found 2;"):
        train(WORLD, Q | {"gamma": 2}, steps=5)
    with pytest.raises(UserError, match="^step: unknown key 'step'. Did you mean 'steps'"):
        train(WORLD, Q, step=5)
    with pytest.raises(UserError, match="write {name: gymnasium, id: Taxi-v4}"):
        train("Taxi-v4", Q, steps=5)


def test_a_run_that_stops_by_episodes_needs_no_room_for_its_steps():
    keys = {"steps": 10**9, "checkpoint_every": 10**9, "episodes": 3, "record": True}
    runs = train(WORLD, Q, features="one_hot", **keys)
    assert len(runs.experience()) == 21
