"""Environments with continuous actions, and the behaviours that act in them."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from pipeline import playing
from pipeline.errors import UserError
from pipeline.history import History
from pipeline.kernels.compiled import interpreted
from pipeline.policies.distributions import BoxUniform, Normal
from tests.environments.test_dynamics import generate, make

PAIRS = [("pendulum", "Pendulum-v1"), ("mountain_car_continuous", "MountainCarContinuous-v0")]


class Echo(gymnasium.Env):
    """Shows the action that it was given, and insists that it lies in its space."""

    def __init__(self, action_space):
        self.action_space = action_space
        self.observation_space = spaces.flatten_space(action_space)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.observation_space.low, {}

    def step(self, action):
        assert action in self.action_space
        return spaces.flatten(self.action_space, action), 0.0, False, False, {}


def echo(name, space):
    if name not in gymnasium.registry:
        gymnasium.register(name, lambda: Echo(space), max_episode_steps=50)
    return {"name": "gymnasium", "id": name}


SQUARE = echo("Square-v0", spaces.Box(np.float32([[-1, 0], [2, -3]]), np.float32([[1, 4], [3, 3]])))
LOW, HIGH = np.array([-1, 0, 2, -3]), np.array([1, 4, 3, 3])


@pytest.mark.parametrize(("name", "id"), PAIRS)
def test_compiled_steps_equal_gymnasiums(name, id):
    rows = generate(name, 12_000, {"name": "gaussian", "sd": 3})
    ours, theirs = make(name), gymnasium.make(id).unwrapped
    assert rows["terminated"].any() == (name != "pendulum")
    assert rows["action"].shape == (12_000, 1) and abs(rows["action"]).max() > 5
    theirs.reset(seed=0)
    for row in rows:
        theirs.state = np.array(ours.restore(row["observation"]))
        seen, reward, terminated, _, _ = theirs.step(row["action"])
        assert terminated == row["terminated"] and abs(reward - row["reward"]) < 1e-12
        assert (abs(seen - row["next_observation"]) <= 1e-7 * abs(seen) + 1e-14).all()  # float32


@pytest.mark.parametrize(("name", "id"), PAIRS)
def test_a_seeded_episode_equals_gymnasiums(name, id):
    ours, theirs = gymnasium.make(f"offtrace/{id[:-3]}-v0"), gymnasium.make(id)
    assert (ours.observation_space, ours.action_space) == (
        theirs.observation_space,
        theirs.action_space,
    )
    assert make(name).horizon == theirs.spec.max_episode_steps
    np.testing.assert_allclose(ours.reset(seed=3)[0], theirs.reset(seed=3)[0], atol=1e-7)
    for action in np.random.default_rng(0).uniform(-1, 1, (50, 1)).astype(np.float32):
        one, other = ours.step(action), theirs.step(action)
        np.testing.assert_allclose(np.hstack(one[:4]), np.hstack(other[:4]), atol=1e-5)
    with pytest.raises(UserError, match="is not in Box"):
        ours.step([0.1, 0.2])


def test_the_counterexample_follows_its_description():
    with interpreted():
        rows = generate("aliased_continuous", 4000, {"name": "gaussian", "mean": 1, "sd": 2})
    first, second = rows[::2], rows[1::2]
    assert not first["observation"].any() and not first["reward"].any()
    assert second["terminated"].all() and not first["terminated"].any()
    left, a = second["observation"][:, 0] == 1, second["action"][:, 0]
    paid = np.where(left, 2 * special.expit(-a), special.expit(a))
    np.testing.assert_allclose(second["reward"], paid, rtol=0, atol=1e-15)
    p = special.expit(-first["action"][:, 0])
    for part in (p < 0.3, p >= 0.3):
        assert abs((left - p)[part].sum()) < 4 * np.sqrt((p * (1 - p))[part].sum())


@pytest.mark.parametrize("name", ["gaussian", "uniform"])
def test_logged_densities_match_the_draws_and_gymnasium_gets_them_clipped(name):
    given = {"mean": [0, 1, 2, 3], "sd": [0.1, 1, 0.2, 2]} if name == "gaussian" else {}
    law = stats.norm(*given.values()) if given else stats.uniform(LOW, HIGH - LOW)
    rows = generate(SQUARE, 4000, {"name": name} | given)
    actions = rows["action"]
    np.testing.assert_allclose(rows["behaviour_probability"], law.pdf(actions).prod(1), rtol=1e-12)
    assert stats.kstest(law.cdf(actions), "uniform").pvalue.min() > 1e-3
    assert abs(np.corrcoef(actions.T) - np.eye(4)).max() < 0.06
    np.testing.assert_array_equal(rows["next_observation"], np.float32(actions.clip(LOW, HIGH)))
    assert (actions > HIGH).any() == (name == "gaussian")


@given(st.integers(1, 5), st.integers(0, 2**32), st.sampled_from([Normal, BoxUniform]))
def test_a_distribution_agrees_with_its_vectorised_form(dimensions, seed, kind):
    rng, distribution = np.random.default_rng(seed), kind(dimensions)
    pi = np.r_[rng.normal(size=dimensions), rng.lognormal(size=dimensions)]
    drawn = distribution.sample(pi, distribution.noise(rng))
    assert distribution.probability(pi, drawn) > 0
    for action in (np.array(drawn), drawn + pi[dimensions:]):
        expected = distribution.of(pi[None], action[None])[0]
        assert distribution.probability(pi, action) == pytest.approx(expected, rel=1e-12, abs=0)


def test_several_boxes_are_one_action_and_mixed_kinds_are_refused():
    arm = spaces.Dict(grip=spaces.Box(0, 1), reach=spaces.Box(-1, 1, (2,)))
    environment = make(echo("Arm-v0", arm))
    taken = environment.gymnasium_action([2.0, 0.5, -3.0])
    assert taken in arm and np.hstack(list(taken.values())).tolist() == [1, 0.5, -1]
    with pytest.raises(UserError, match="mixes discrete and continuous"):
        make(echo("Mixed-v0", spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 1)])))


def test_playing_and_histories_keep_the_drawn_actions(tmp_path):
    pendulum = make("pendulum")
    rows = playing.play(pendulum, lambda seen: (3 * seen[:, 2:], 0.5), seed=1).transitions
    density = stats.norm(3 * rows["observation"][:, 2], 0.5).pdf(rows["action"][:, 0])
    np.testing.assert_allclose(rows["behaviour_probability"], density)
    again = playing.sample(pendulum, rows["observation"], rows["action"])
    np.testing.assert_allclose(again["next_observation"], rows["next_observation"], atol=1e-12)
    History.of(rows).save(tmp_path / "history.json")
    (episode,) = History.load(tmp_path / "history.json").episodes
    np.testing.assert_array_equal(episode.actions, rows["action"])

    certain = playing.play(pendulum, lambda seen: seen[:, :1], max_steps=5).transitions
    np.testing.assert_array_equal(certain["action"], certain["observation"][:, :1])
    with pytest.raises(UserError, match=r"actions of shape \(1, 1\)"):
        playing.play(pendulum, lambda seen: seen)
