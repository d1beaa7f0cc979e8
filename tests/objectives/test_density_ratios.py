"""weighted_is with continuous actions."""

import numpy as np
import pytest
from scipy import special, stats

from pipeline.experience.transitions import transition_dtype
from pipeline.objectives.base import Objective, Trial
from pipeline.policies.family import GaussianFamily
from tests import logs


class Table(GaussianFamily):
    """Weights are the means and the deviations themselves, (2, states, dimensions)."""

    def __init__(self, dimensions):
        self.actions, self.shape = dimensions, (2, 3, dimensions)

    def gaussian(self, weights, observations):
        return weights[:, observations[:, 0].astype(int)]


def two_steps(episodes, dimensions, sd):
    """aliased_continuous, on the sum of an action's dimensions, under a behaviour with mean 0."""
    rng = np.random.default_rng(0)
    rows = np.zeros((episodes, 2), transition_dtype(1, ("<f8", (dimensions,))))
    rows["action"] = drawn = rng.normal(0, sd, (episodes, 2, dimensions))
    rows["behaviour_probability"] = stats.norm.pdf(drawn, 0, sd).prod(axis=2)
    first, second = special.expit(drawn.sum(axis=2)).T
    state = 1 + (rng.random(episodes) < first)
    rows["next_observation"][..., 0] = state[:, None]
    rows["observation"][:, 1, 0], rows["terminated"][:, 1] = state, True
    rows["reward"][:, 1] = np.where(state == 1, 2 * (1 - second), second)
    return rows


def evaluate(rows, policy, **parameters):
    files = [logs.write("train.npz", rows[:50].ravel())]
    source = logs.source(files, test_files=[logs.write("test.npz", rows.ravel())], autoreset="none")
    objective = Objective.create({"name": "weighted_is", **parameters})
    objective.setup(Trial(source, Table(policy.shape[-1]), 0, 0, None))
    found = objective.evaluate(policy[None], 0, 1)
    return found.returns.item(), {name: value.item() for name, value in found.diagnostics.items()}


@pytest.mark.parametrize("dimensions", [1, 3])
def test_it_equals_its_equations_where_densities_exceed_one(dimensions):
    rows, rng = two_steps(200, dimensions, 0.1), np.random.default_rng(1)
    rows["reward"][:, 0] = rng.normal(size=200)
    policy = rng.uniform([[[-0.05]], [[0.08]]], [[[0.05]], [[0.12]]], (2, 3, dimensions))
    mean, sd = policy[:, rows["observation"][..., 0].astype(int)]
    ratios = stats.norm.pdf(rows["action"], mean, sd).prod(axis=2) / rows["behaviour_probability"]
    steps = np.average(rows["reward"], axis=0, weights=ratios.cumprod(axis=1))
    value, diagnostics = evaluate(rows, policy, discount=0.9)
    assert rows["behaviour_probability"].max() > 1
    assert value == pytest.approx(steps @ [1, 0.9])
    assert diagnostics["mean_ratio"] == pytest.approx(ratios.mean())


def test_it_finds_the_return_that_quadrature_gives():
    policy = np.array([[[-1.0], [-0.8], [0.5]], [[0.7], [1.0], [0.6]]])
    right = [stats.norm(*own).expect(special.expit) for own in policy[..., 0].T]
    truth = (1 - right[0]) * 2 * (1 - right[1]) + right[0] * right[2]
    value, diagnostics = evaluate(two_steps(20_000, 1, 1.5), policy)
    assert abs(value - truth) < 3 * diagnostics["standard_error"] < 0.03 < abs(truth - 0.75)


@pytest.mark.parametrize("sd", [1e-6, 0.0])
def test_a_policy_that_no_logged_action_comes_near_is_withheld(sd):
    value, diagnostics = evaluate(two_steps(200, 1, 1), np.full((2, 3, 1), sd))
    assert np.isnan(value) and diagnostics["withheld"]
