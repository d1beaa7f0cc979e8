"""Cloning and A2C with continuous actions."""

import gymnasium
import numpy as np
import pytest
from scipy import special, stats

import pipeline
from pipeline.core.streams import stream
from tests import studies

pytest.importorskip("equinox")

LOW, HIGH = np.float32([-2, 10]), np.float32([2, 11])


class Aim(gymnasium.Env):
    """Each step shows a random point, and pays more the nearer the action is to its target."""

    action_space = gymnasium.spaces.Box(LOW, HIGH)
    observation_space = gymnasium.spaces.Box(-1, 1, (2,), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.point = self.np_random.uniform(-1, 1, 2)
        return self.point, {}

    def step(self, action):
        miss = (action - target(self.point)) / (HIGH - LOW) * 2
        return self.reset()[0], -float(miss @ miss), False, False, {}


def target(points):
    x, y = points.T
    return np.stack([1.5 * x * y, 10.5 + 0.3 * x], axis=-1)


@pytest.fixture
def aim():
    gymnasium.registry.pop("Aim-v0", None)
    gymnasium.register("Aim-v0", Aim, max_episode_steps=10)
    return {"name": "gymnasium", "id": "Aim-v0"}


def forward(weights, x):
    """The outputs of a net with two inputs and 8 hidden units."""
    first, bias, last, offset = np.split(weights, [16, 24, 24 + 8 * (len(weights) - 24) // 9])
    return np.maximum(x @ first.reshape(8, 2).T + bias, 0) @ last.reshape(-1, 8).T + offset


def policy(weights, x):
    u, v = forward(weights[:-2], x), np.tile(weights[-2:], (len(x), 1))
    return stats.norm([0, 10.5] + np.tanh(u) * [2, 0.5], (special.softplus(v) + 0.001) * [2, 0.5])


def test_a2c_draws_from_its_gaussian_and_steps_down_its_loss(aim):
    learner = {"name": "a2c", "hidden": "8", "gamma": 0, "alpha": 0.01, "entropy_bonus": 0.5}
    keys = {"steps": 400, "checkpoint_every": 10, "record": True, "progress": False}
    runs = pipeline.run(aim, learner, debug=True, **keys)
    rows, weights = runs.experience(0, 0).reshape(40, 10), np.float64(runs.weights(0, 0))
    draws = []
    for before, own in zip(weights, rows, strict=False):
        pi = policy(before, own["observation"])
        densities = pi.pdf(own["action"]).prod(axis=1)
        np.testing.assert_allclose(own["behaviour_probability"], densities, rtol=1e-3)
        draws.append(pi.cdf(own["action"]))
    assert stats.kstest(np.ravel(draws), "uniform").pvalue > 0.001

    variant, environment = runs.grid.variants[0], runs.experiment.source.environment
    critic = variant.learner.network(variant.recipe, environment, 1).initial(stream(0, 0, "critic"))
    seen, actions = rows[0]["observation"], rows[0]["action"]
    advantages = rows[0]["reward"] - forward(critic, seen)[:, 0]

    def losses(actor):
        pi = policy(actor, seen)
        return -advantages @ pi.logpdf(actions).sum(axis=1), pi.entropy().sum()

    series = runs.series(0, 0)
    found = series["actor_loss"][0], series["entropy"][0]
    np.testing.assert_allclose(found, np.divide(losses(weights[0]), 10), rtol=1e-4)
    nudges = 1e-6 * np.eye(weights.shape[1])
    slopes = [np.subtract(losses(weights[0] + h), losses(weights[0] - h)) for h in nudges]
    # Adam's first step is the step size, against the gradient's sign.
    expected = -0.01 * np.sign(np.array(slopes) @ [1, -0.5])
    np.testing.assert_allclose(weights[1] - weights[0], expected, atol=1e-5)


def test_cloning_recovers_the_means_and_deviations_behind_a_log():
    rng = np.random.default_rng(0)
    seen = rng.uniform(-1, 1, (20_000, 2))
    sd = np.c_[0.2 + 0.1 * seen[:, 1], np.full(len(seen), 0.03)]
    actions = rng.normal(target(seen), sd)
    table = {"observation": seen, "action": actions, "reward": np.zeros(len(seen))}
    experience = {"files": [table], "one_step": True}
    runs = pipeline.run(None, {"name": "cloning"}, experience=experience, progress=False)
    learned, series, test = runs.policy(), runs.series(0, 0), slice(9, None, 10)
    mean, spread = learned.mean(seen[test]), learned.sd(seen[test])
    assert (np.sqrt(np.mean((mean - target(seen[test])) ** 2, axis=0)) < sd.mean(axis=0) / 2).all()
    assert (np.median(abs(spread / sd[test] - 1), axis=0) < 0.15).all()

    loss = -stats.norm.logpdf(actions[test], mean, spread).sum(axis=1).mean()
    assert series["test_loss"][-1] == pytest.approx(loss, abs=1e-4)
    error = np.square(mean - actions[test]).sum(axis=1).mean()
    assert series["test_squared_error"][-1] == pytest.approx(error)
    np.testing.assert_allclose(runs.policy(greedy=True)(seen[9]), mean[0], rtol=1e-5)


@pytest.mark.slow
def test_a2c_learns_to_aim_and_is_evaluated_by_draws_and_by_its_mean(aim):
    learner = {"name": "a2c", "gamma": 0, "alpha": 0.002}
    keys = {"runs": 2, "steps": 40_000, "checkpoint_every": 40_000, "progress": False}
    drawn, greedy = (
        pipeline.run(aim, learner, evaluation={"greedy": greedy}, **keys).returns("episodic")[0]
        for greedy in (False, True)
    )
    (before, after), (_, at_mean) = (returns.mean(axis=2).T for returns in (drawn, greedy))
    # No constant action earns more than -1.8.
    assert (before < -5).all() and (after > -0.5).all() and (at_mean > after).all()


@pytest.mark.slow
def test_a2c_learns_the_pendulum_with_the_shipped_config():
    studies.execute(str(studies.ROOT / "config/pendulum_a2c.yaml"), "evaluate")
    returns = pipeline.load("results/pendulum_a2c")["a2c"].returns("episodic")[0].mean(axis=2)
    print(np.median(returns, axis=0).round(), returns[:, -1].round())
    assert np.median(returns[:, 0]) < -1000 and np.median(returns[:, -1]) > -400


@pytest.mark.slow
def test_cloning_learns_the_pendulum_from_a_controller_s_log():
    env, rng, rows = gymnasium.make("Pendulum-v1"), np.random.default_rng(0), []
    for episode in range(100):
        seen, _ = env.reset(seed=episode)
        for step in range(200):
            cos, sin, speed = seen
            missing_energy = 15 * (1 - cos) - speed**2 / 2
            torque = -10 * sin - 2 * speed if cos > 0.9 else missing_energy * speed
            action = rng.normal(np.clip([torque], -2, 2), 0.3)
            after, reward, *_ = env.step(action)
            rows.append((seen, action, reward, after, step == 199))
            seen = after
    names = ("observation", "action", "reward", "next_observation", "truncated")
    table = dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))
    keys = {"evaluation": {"greedy": True, "episodes": 200}, "progress": False}
    runs = pipeline.run("pendulum", {"name": "cloning"}, experience=table, **keys)
    before, after = runs.returns("episodic")[0, 0, [0, -1]].mean(axis=1)
    print(before, after, table["reward"].sum() / 100)
    assert before < -1000 and after > 1.25 * table["reward"].sum() / 100 > -300
