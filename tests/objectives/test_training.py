import itertools

import numpy as np
import pytest

from pipeline.errors import UserError
from tests import studies
from tests.learners.test_control import WORLD
from tests.studies import small, train

SARSA = {"name": "sarsa", "alpha": [0.1, 0.5, 1e30], "gamma": 0.95}
KEYS = {
    "runs": 4,
    "steps": 900,
    "checkpoint_every": 250,
    "evaluation": {"objectives": "online_reward"},
}


def from_rewards(rewards, steps):
    edges = np.unique(steps.clip(max=len(rewards)))
    rates = np.add.reduceat(rewards, edges[:-1]) / np.diff(edges)
    return rates[(np.arange(len(steps)) - 1).clip(0, len(rates) - 1)]


@pytest.mark.parametrize(
    ("world", "episodes"),
    [(WORLD, None), (WORLD, 40), (WORLD | {"time_limit": None, "terminal_cells": []}, None)],
    ids=["episodic", "ending early", "continuing"],
)
def test_it_is_the_mean_of_the_rewards_between_checkpoints(world, episodes):
    keys = KEYS | {"episodes": episodes}
    together, alone = train(world, SARSA, **keys), train(world, SARSA, record=True, **keys)
    returns = together.returns()
    assert returns.shape == (3, 4, 5, 1)
    np.testing.assert_array_equal(returns, alone.returns())
    for cell in np.ndindex(2, 4):
        expected = from_rewards(alone.experience(*cell)["reward"], alone.steps)
        np.testing.assert_allclose(returns[cell][:, 0], expected, rtol=1e-12)
    assert (together.diverged_at[2] > 0).all() and np.isnan(returns[2, :, -1]).all()


@pytest.mark.parametrize(
    ("world", "episodes"),
    [(WORLD, None), (WORLD, 3), (WORLD | {"time_limit": None, "terminal_cells": []}, None)],
    ids=["episodic", "ending early", "continuing"],
)
def test_the_training_return_is_the_mean_of_the_episodes_between_checkpoints(world, episodes):
    keys = KEYS | {"episodes": episodes, "evaluation": {"objectives": "training_return"}}
    keys["checkpoint_every"] = 12  # so that some checkpoints see no episode end
    together, alone = train(world, SARSA, **keys), train(world, SARSA, record=True, **keys)
    np.testing.assert_array_equal(together.returns(), alone.returns())
    for cell in np.ndindex(2, 4):
        rows, expected = alone.experience(*cell), [0.0]
        ends = np.flatnonzero(rows["terminated"] | rows["truncated"]) + 1
        totals = np.diff(rows["reward"].cumsum()[ends - 1], prepend=0)
        for before, step in itertools.pairwise(alone.steps):
            recent = totals[(ends > before) & (ends <= step)]
            standing = expected[-1] if (ends <= step).any() else rows["reward"][:step].sum()
            expected.append(recent.mean() if len(recent) else standing)
        np.testing.assert_allclose(together.returns()[cell][:, 0], expected, rtol=1e-12)


@pytest.mark.parametrize("keys", [{}, {"keep_policies": "best"}, {"search": "race"}])
def test_a_study_stores_it_and_chooses_by_it(keys):
    section = small(environment=WORLD, features=None, experience="online", learners={"s": SARSA})
    stored = studies.run(section | KEYS | keys)["s"]
    expected = train(WORLD, SARSA, seed=1, **KEYS).returns()
    best = stored.chosen()
    np.testing.assert_array_equal(stored.returns("online_reward")[best, 2:], expected[best, 2:])
    assert best == expected[:2, :2, 1:].mean(axis=(1, 2, 3)).argmax()


@pytest.mark.slow
def test_a2c_earns_too():
    pytest.importorskip("equinox")
    runs = train(WORLD, {"name": "a2c"}, record=True, **KEYS | {"runs": 1, "steps": 600})
    expected = from_rewards(runs.experience()["reward"], runs.steps)
    np.testing.assert_allclose(runs.returns()[0, 0, :, 0], expected, rtol=1e-12)
    with pytest.raises(UserError, match="does not learn step by step"):
        runs.metrics()


def test_replay_earns_nothing():
    with pytest.raises(UserError, match="use `experience: online`"):
        train(WORLD, SARSA, experience="uniform", **KEYS)
