"""`temperature` divides a softmax policy's preferences wherever it is scored."""

from pathlib import Path

import numpy as np
import pytest

import pipeline
from pipeline.errors import UserError
from pipeline.kernels.network import Architecture
from pipeline.policies.linear import Softmax
from pipeline.policies.network import NetworkFamily
from pipeline.policies.neural import NeuralFamily
from pipeline.spaces import Space
from tests import dense
from tests.studies import train

ACE = {"name": "ace", "gamma": 1, "alpha_actor": 0.1, "alpha_critic": 0.1}
KEYS = {"features": "aliased", "experience": [0.25, 0.75], "steps": 100, "debug": True}
KEYS["checkpoint_every"] = 100


@pytest.mark.parametrize("temperature", [0.1, 4])
def test_scores_are_those_of_the_divided_preferences(temperature):
    evaluation = {"objectives": ["exact", "episodic"], "episodes": 400, "temperature": temperature}
    runs = train("aliased_states", ACE, **KEYS, evaluation=evaluation)
    start, aliased = (dense.softmax(own / temperature) for own in runs.weights()[-1].T)
    sides = aliased * [2, 1]
    exact = start @ sides / 2 + sides @ [0.125, 0.375]
    assert runs.returns("exact")[0, 0, -1, 0] == pytest.approx(exact)
    episodes = runs.returns("episodic")[0, 0, -1]
    assert abs(episodes.mean() - start @ sides) < 4 * episodes.std() / 20
    policy = runs.policy(temperature=temperature)
    np.testing.assert_allclose(policy.table(np.array([[0.0], [2.0]])), [start, aliased])


PLUGIN = """
from pipeline.objectives.exact import Exact

class Cooled(Exact):
    name = "cooled"
    temperature: float = 1.0
    def evaluate(self, weights, step, samples):
        return super().evaluate(weights / self.temperature, step, samples)
"""


@pytest.mark.usefixtures("forget_plugins")
def test_an_objective_with_a_temperature_of_its_own_is_not_divided_twice():
    Path("mine.py").write_text(PLUGIN)
    pipeline.load_plugins("mine.py")
    evaluation = {"objectives": ["exact", "cooled"], "temperature": 0.5}
    runs = train("aliased_states", ACE, **KEYS, evaluation=evaluation)
    np.testing.assert_array_equal(runs.returns("cooled"), runs.returns("exact"))


def test_a_nets_preferences_are_divided():
    rng, seen = np.random.default_rng(0), np.array([[0.3, -1.0]])
    design = Architecture(Space((-1, -1), (1, 1)), (4,), 3, "tanh", False, "none")
    for family in (
        NetworkFamily(Softmax, design),
        NeuralFamily(lambda w, x: x @ w.reshape(2, 3), 6, 3),
    ):
        weights, cold = rng.normal(size=family.shape), family.at_temperature(0.5)
        squared = family.table(weights, seen) ** 2
        found = cold.table(cold.tempered(weights), seen)
        np.testing.assert_allclose(found, squared / squared.sum(), rtol=1e-4)


@pytest.mark.parametrize(
    ("evaluation", "message"),
    [
        ({"temperature": 0}, "found 0; it should be greater than 0"),
        ({"temperature": 2, "greedy": True}, "a greedy policy has no softmax"),
    ],
)
def test_mistakes_are_named(evaluation, message):
    with pytest.raises(UserError, match=message):
        train("aliased_states", ACE, **KEYS, evaluation=evaluation)
