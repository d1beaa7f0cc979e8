import itertools
import types

import numpy as np
import pytest

from pipeline.core.streams import stream
from pipeline.notebook import training as notebook
from tests import studies

pytest.importorskip("equinox")

POLE = {"name": "cart_pole", "time_limit": 30}
SCALE = [4.8, 1, 24 * np.pi / 180, 1]
A2C = {"name": "a2c", "hidden": "8", "n_steps": 3, "update_every": 20, "twin": True}


def train(learner, environment=POLE, **keys):
    keys = {"steps": 300, "checkpoint_every": 100, "progress": False} | keys
    return notebook.run(environment, A2C | learner, **keys)


def forward(weights, x):
    """A net with 8 hidden units: its outputs, and a function from their gradient to the weights'."""
    outputs = (len(weights) - 40) // 9
    first, bias, last, offset = np.split(weights, [32, 40, 40 + 8 * outputs])
    last, hidden = last.reshape(outputs, 8), np.maximum(x @ first.reshape(8, 4).T + bias, 0)

    def backward(slope):
        inner = slope @ last * (hidden > 0)
        return np.r_[(inner.T @ x).ravel(), inner.sum(0), (slope.T @ hidden).ravel(), slope.sum(0)]

    return hidden @ last.T + offset, backward


def dense_a2c(rows, nets, alpha, gamma, tau, entropy_bonus):
    """Yields, for each update: the step, the actor, and the sums of both losses and the entropy."""
    slow, m, v = [net.copy() for net in nets[1:]], *([0 * net for net in nets] for _ in "mv")
    start, count = 0, 0
    for stop in range(1, len(rows) + 1):
        part = rows[start:stop]
        if not (part[-1]["terminated"] or part[-1]["truncated"] or len(part) == 20):
            continue
        later = np.min([forward(net, part["next_observation"] / SCALE)[0] for net in slow], 0)[:, 0]
        returns = np.zeros(len(part))
        for t in range(len(part)):
            last = min(t + 3, len(part)) - 1
            returns[t] = 0 if part["terminated"][last] else later[last]
            for reward in part["reward"][t : last + 1][::-1]:
                returns[t] = reward + gamma * returns[t]
        (logits, *values), backwards = zip(
            *(forward(net, part["observation"] / SCALE) for net in nets), strict=True
        )
        pi, taken = np.exp(logits) / np.exp(logits).sum(1, keepdims=True), np.eye(2)[part["action"]]
        np.testing.assert_allclose(part["behaviour_probability"], (pi * taken).sum(1), atol=1e-4)
        advantage = returns[:, None] - np.min(values, 0)
        entropy = -(pi * np.log(pi)).sum(1, keepdims=True)
        errors = [value - returns[:, None] for value in values]
        slopes = [advantage * (pi - taken) + entropy_bonus * pi * (np.log(pi) + entropy)]
        start, count = stop, count + 1
        for n, slope in enumerate(slopes + [2 * error for error in errors]):
            gradient = backwards[n](slope)
            m[n], v[n] = 0.9 * m[n] + 0.1 * gradient, 0.999 * v[n] + 0.001 * gradient**2
            spread = np.sqrt(v[n] / (1 - 0.999**count)) + 1e-8
            nets[n] = nets[n] - alpha * m[n] / (1 - 0.9**count) / spread
        slow = [old + tau * (new - old) for old, new in zip(slow, nets[1:], strict=True)]
        actor_loss = -(advantage * taken * np.log(pi)).sum()
        yield stop, nets[0], np.array([actor_loss, np.square(errors).sum(), entropy.sum()])


@pytest.mark.parametrize("twin", [True, False])
def test_updates_and_series_equal_the_equations(twin):
    rates = {"alpha": 0.01, "gamma": 0.8, "tau": 0.4, "entropy_bonus": 0.5}
    runs = train(rates | {"twin": twin}, runs=3, record=True, seed=5)
    variant, environment = runs.grid.variants[0], runs.experiment.source.environment
    critic = variant.learner.network(variant.recipe, environment, outputs=1)
    endings = set()
    for run in range(3):
        rows, weights, series = runs.experience(0, run), runs.weights(0, run), runs.series(0, run)
        critics = [critic.initial(stream(5, run, role)) for role in ("critic", "twin")[: 1 + twin]]
        nets = [np.float64(net) for net in (weights[0], *critics)]
        stops, actors, sums = map(np.array, zip(*dense_a2c(rows, nets, **rates), strict=True))
        latest = np.searchsorted(stops, runs.steps[1:], "right") - 1
        np.testing.assert_allclose(weights[1:], actors[latest], atol=2e-5)

        ends = np.flatnonzero(rows["terminated"] | rows["truncated"]) + 1
        lengths = np.diff(ends, prepend=0)
        totals = np.diff(sums.cumsum(0)[np.isin(stops, ends)], axis=0, prepend=0)
        metrics = [series[name] for name in ("actor_loss", "critic_loss", "entropy")]
        np.testing.assert_allclose(metrics, totals.T / lengths, rtol=1e-4, atol=1e-5)
        np.testing.assert_array_equal(series["episode_length"], lengths)
        np.testing.assert_array_equal(series["episode_reward"], lengths)
        endings |= set(rows["terminated"][ends - 1].tolist())
    assert endings == {True, False}


def test_a_cell_has_the_same_bits_alone_and_beside_others_that_diverge():
    alone = train({"alpha": 0.01}, runs=7, checkpoint_every=300)
    among = train({"alpha": [1e38, 0.01, 0.1]}, runs=7)
    for run in range(7):
        np.testing.assert_array_equal(among.weights(1, run)[[0, -1]], alone.weights(0, run))
        first_update = min(among.series(0, run)["episode_length"][:1].sum() or 20, 20)
        assert first_update <= among.diverged_at[0, run] <= 40
        sound = np.isfinite(among.weights(0, run)).all(axis=1)
        np.testing.assert_array_equal(sound, among.steps < among.diverged_at[0, run])
    assert (among.diverged_at[1:] == -1).all()


def test_episodes_stop_a_run_and_observers_hear_of_everything():
    steps, episodes, checkpoints = [], [], []
    listeners = {"on_step": steps, "on_episode": episodes, "on_checkpoint": checkpoints}
    runs = train({}, runs=2, episodes=6, **{key: seen.append for key, seen in listeners.items()})
    for run in range(2):
        lengths, weights = runs.series(0, run)["episode_length"], runs.weights(0, run)
        assert len(lengths) == 6
        assert [e.step for e in steps if e.run == run] == list(range(1, int(lengths.sum()) + 1))
        assert [e.episode_length for e in episodes if e.run == run] == lengths.tolist()
        np.testing.assert_array_equal([e.weights for e in checkpoints if e.run == run], weights)
        assert (weights[2] == weights[3]).all() and (weights[0] != weights[2]).any()


def test_each_episode_is_charged_its_own_share_of_the_time(monkeypatch):
    """By a clock that ticks once in each stretch of stepping, acting or updating."""
    clock = types.SimpleNamespace(process_time=itertools.count().__next__)
    monkeypatch.setattr("pipeline.learners.neural.a2c.time", clock)
    series = train({}).series(0, 0)
    lengths = series["episode_length"]
    np.testing.assert_allclose(series["seconds_acting"], lengths)
    np.testing.assert_allclose(series["seconds_updating"], np.ceil(lengths / 20))
    assert (abs(series["seconds_environment"] - lengths - np.ceil(lengths / 20)) < 1.001).all()
    shared = train({}, runs=4).series(0, 0)
    np.testing.assert_allclose(shared["seconds_acting"], lengths / 4)


@pytest.mark.slow
def test_each_run_plays_its_own_gymnasium_object():
    runs = train({}, {"name": "gymnasium", "id": "CartPole-v1"}, runs=3, record=True)
    for run in range(3):
        rows = runs.experience(0, run)
        before, after = rows["observation"], rows["next_observation"]
        np.testing.assert_allclose(after[:, 0], before[:, 0] + 0.02 * before[:, 1], atol=1e-6)
        np.testing.assert_array_equal(after[:, 1] > before[:, 1], rows["action"])
        assert 5 < rows["terminated"].sum() == len(runs.series(0, run)["entropy"])


def test_the_defaults_learn_a_small_sandbox_through_the_stages():
    section = studies.small(
        environment={"name": "sandbox", "rows": 3, "columns": 4, "time_limit": 100},
        experience="online",
        runs=2,
        steps=20000,
        checkpoint_every=20000,
        evaluation={"episodes": 200, "max_steps": 8},
        learners={"a2c": {"name": "a2c"}},
    )
    a2c = studies.run(section)["a2c"]
    before, after = a2c.returns("episodic").mean(axis=(0, 1, 3))
    assert before < 0.5 and after > 0.95
    series = a2c.series(0, 1)
    assert all(series[f"seconds_{n}"].min() > 0 for n in ("acting", "updating", "environment"))
    replayed = a2c.experience(0, 1)
    assert (replayed["terminated"] | replayed["truncated"]).sum() == len(series["episode_length"])
