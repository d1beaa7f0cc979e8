"""The wrapper that records a user's own Gymnasium loop."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from hypothesis import given
from hypothesis import strategies as st

from pipeline import recording
from pipeline.errors import UserError
from pipeline.gym import Record
from tests import dense
from tests.studies import train


class Clock(gymnasium.Env):
    """Shows its step, in an array that it changes in place, and draws it as a shade."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}
    observation_space = spaces.Box(0, np.inf, (1,))
    action_space = spaces.MultiDiscrete([2, 3])

    def __init__(self, length, render_mode=None):
        self.length, self.render_mode, self.time = length, render_mode, np.zeros(1, np.float32)

    def reset(self, *, seed=None, options=None):
        self.time[0] = 0
        return self.time, {}

    def step(self, action):
        self.time += 1
        return self.time, 1.0, bool(self.time[0] == self.length), False, {}

    def render(self):
        return np.full((100, 100, 3), self.time[0], np.uint8)


def loop(env, steps, choose, **given):
    """What the user saw: observation, action, reward, next observation, terminated, truncated."""
    (observation, _), seen = env.reset(seed=0), []
    for _ in range(steps):
        *result, _ = env.step(action := choose(), **given)
        seen.append((observation, action, result[1], result[0], *result[2:]))
        observation = env.reset()[0] if any(result[2:]) else result[0]
    return seen


@pytest.mark.parametrize("id", ["FrozenLake-v1", "CartPole-v1", "Blackjack-v1", "Pendulum-v1"])
def test_the_rows_are_what_an_unrecorded_loop_sees(id):
    bare, env = gymnasium.make(id), Record(gymnasium.make(id))
    bare.action_space.seed(0)
    actions = [bare.action_space.sample() for _ in range(1100)]
    expected, _ = (loop(one, 1100, iter(actions).__next__) for one in (bare, env))
    rows = env.transitions
    names = ("observation", "action", "reward", "next_observation", "terminated", "truncated")
    for name, column in zip(names, zip(*expected, strict=True), strict=True):
        np.testing.assert_array_equal(rows[name].ravel(), np.ravel(column))
    assert np.isnan(rows["behaviour_probability"]).all() and env.visits.counts.sum() == 1100
    assert len(env.history().episodes) == sum(any(step[4:]) for step in expected)


@given(st.lists(st.sampled_from(["step", "step", "step", "reset", "look", "zero", "clear"])))
def test_counts_follow_the_steps_since_they_were_last_reset(calls):
    env, times, counted, now = Record(Clock(99), bins=3), [], [], 0
    env.reset()
    for call in calls:
        if call == "step":
            env.step([1, 1])
            times, counted, now = [*times, now], [*counted, now], now + 1
        elif call == "reset":
            now = int(env.reset()[0][0])
            assert not times or env.transitions["truncated"][-1]
        elif call == "look":
            assert env.visits.counts.sum() == len(counted)
        else:
            env.visits.reset() if call == "zero" else env.clear()
            times, counted = times * (call == "zero"), []
    assert env.transitions["observation"][:, 0].tolist() == times
    bins = np.minimum(np.array(counted) / (max(times, default=0) or 1) * 3, 2).astype(int)
    assert env.visits.counts[:, 4].tolist() == np.bincount(bins, minlength=3).tolist()


def test_an_automatic_reset_is_no_transition():
    env = Record(wrappers.Autoreset(Clock(2)))
    env.reset()
    for _ in range(5):
        env.step([0, 0])
    assert env.transitions["observation"][:, 0].tolist() == [0, 1, 0, 1]
    assert env.transitions["terminated"].tolist() == [False, True] * 2


def test_a_film_is_of_the_latest_episode_thinned_evenly(monkeypatch):
    monkeypatch.setattr(recording, "MOST_FRAMES", 8)
    env = Record(Clock(21, "rgb_array"), video=True)
    loop(env, 21, lambda: [0, 0])
    assert [frame[0, 0, 0] for frame in env.film().frames] == [0, 4, 8, 12, 16, 20, 21]
    assert env.film().note == "return 21, terminated after 21 steps"
    env.video = False
    loop(env, 3, lambda: [0, 0])
    assert len(env.film().frames) == 7


def test_a_recording_is_a_log_that_gives_the_weights_of_the_same_experience():
    ace = {"name": "ace", "gamma": 0.9, "alpha_actor": 0.1, "alpha_critic": 0.1}
    world = {"rows": 2, "columns": 2, "walls": [], "success_probability": 1, "time_limit": 7}
    keys = {"checkpoint_every": 20, "debug": True}
    direct = train({"name": "gridworld"} | world, ace, experience="uniform", steps=70, **keys)
    env = Record(gymnasium.make("offtrace/Gridworld-v0", **world))
    loop(env, 70, iter(direct.experience()["action"]).__next__, probability=0.25)
    np.save("log.npy", env.transitions)
    for experience in (env.transitions, {"files": "log.npy"}):
        learned = train(env, ace, experience=experience, **keys).weights()
        np.testing.assert_array_equal(learned, direct.weights())
    assert learned.any() and len(env.transitions) == 70

    env.clear()
    loop(env, 14, lambda: 1)
    with pytest.raises(UserError, match="probability"):
        train(env, ace, experience=env.transitions, **keys)


def test_continuous_actions_are_learned_from_with_their_densities():
    ace = {
        "name": "ace",
        "actor": "gaussian",
        "gamma": 0.9,
        "alpha_actor": 1e-4,
        "alpha_critic": 1e-3,
    }
    keys = {"features": "identity", "debug": True}
    env = Record(gymnasium.make("Pendulum-v1"))
    online = train(env, ace | {"sd": 0.1}, steps=30, record=True, **keys)
    assert not len(env.transitions)
    env.reset(seed=0)
    for row in (rows := online.experience()):
        env.step(row["action"], row["behaviour_probability"])
    for name in ("action", "behaviour_probability"):
        np.testing.assert_array_equal(env.transitions[name], rows[name])
    assert rows["behaviour_probability"].max() > 1
    learned = train(env, ace, experience=env.transitions, **keys).weights()[-1]
    p = ace | {"sd": 1}
    *_, expected = dense.ace(env.transitions, lambda seen: np.r_[seen, 1], 1, p, binary=False)
    np.testing.assert_allclose(learned, expected, rtol=1e-9)


def test_mistakes_are_named_before_the_step_is_taken():
    env = Record(Clock(5))
    with pytest.raises(UserError, match="call `reset`"):
        env.step([0, 0])
    env.reset()
    for action, probability, words in [([0, 3], 1, "is not in"), ([0, 0], -0.7, "above 0")]:
        with pytest.raises(UserError, match=words):
            env.step(action, probability)
    assert env.unwrapped.time == 0
    with pytest.raises(UserError, match="video=True"):
        env.film()
    with pytest.raises(UserError, match="rgb_array"):
        Record(Clock(5), video=True).reset()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_recorded_environment_passes_gymnasiums_checks_and_is_made_again_from_its_spec():
    from gymnasium.utils.env_checker import check_env

    env = Record(gymnasium.make("CartPole-v1", render_mode="rgb_array"), bins=7)
    check_env(env, skip_render_check=True)
    assert (env.spec.id, env.spec.max_episode_steps) == ("CartPole-v1", 500)
    again = gymnasium.make(env.spec)
    assert isinstance(again, Record) and again.bins == 7
