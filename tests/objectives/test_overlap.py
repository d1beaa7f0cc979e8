"""Estimates of policies that reach beyond the behaviour's support are flagged, and others are not."""

import numpy as np
import pytest
from scipy import stats

from pipeline.objectives.base import Objective, Trial
from pipeline.policies.distributions import Categorical, Normal
from pipeline.policies.family import Family
from pipeline.stats import support
from tests import logs


class Fixed(Family):
    """One policy, whatever the weights."""

    shape = (1,)

    def __init__(self, policy, kind):
        self.policy, self.kind, self.actions = policy, kind, kind.fields or kind.size

    def table(self, weights, observations, greedy=False):
        return self.policy(observations)

    def distribution(self, width=1):
        return self.kind


def diagnosed(name, observations, actions, logged, policy, length=1):
    """The doubts about an estimate of `policy`, and its `beyond_support`."""
    continuous, count = actions.ndim == 2, len(actions)
    observations = np.reshape(observations, (count, -1))
    np.savez(
        "test.npz", observation=observations, next_observation=np.roll(observations, -1, axis=0),
        action=actions, reward=np.ones(count), terminated=np.arange(count) % length == length - 1,
        **{} if logged is None else {"propensity": logged},
    )  # fmt: skip
    np.savez("train.npz", other=0, **np.load("test.npz"))
    keys = {} if continuous else {"actions": [0, 1, 2]}
    source = logs.source(["train.npz"], test_files=["test.npz"], autoreset="none", **keys)
    family = Fixed(policy, Normal(actions.shape[1]) if continuous else Categorical(3))
    objective = Objective.create({"name": name})
    objective.setup(Trial(source, family, 0, 0, None))
    scores = objective.evaluate(np.zeros((1, 1)), 0, 1)
    doubts = support.doubts(scores.diagnostics, scores.returns[:, 0])
    return {key for key in doubts if doubts[key]}, scores.diagnostics["beyond_support"].item()


def always(*pi):
    return lambda observations: np.tile(np.array(pi, float), (len(observations), 1))


def squashed(rng, count):
    u = rng.normal(size=count)
    return 2 * np.tanh(u), stats.norm.pdf(u) * np.cosh(u) ** 2 / 2


def uniform(rng, count):
    return rng.uniform(-2.5, 2.5, count), np.full(count, 0.2)


def with_a_gap(rng, count):
    return rng.uniform(0.05, 5.05, count) * rng.choice([-1, 1], count), np.full(count, 0.1)


def clipped(rng, count):
    actions = rng.normal(size=count).clip(-2, 2)
    return actions, stats.norm.pdf(actions)


@pytest.mark.parametrize(
    "behaviour, beyond",
    [(squashed, 0.0455), (uniform, 0.0124), (with_a_gap, 0.04), (clipped, 0.0455)],
)
def test_a_gaussian_policy_beyond_bounded_actions(behaviour, beyond):
    actions, logged = behaviour(np.random.default_rng(0), 4000)
    doubts, found = diagnosed("weighted_is", np.zeros(4000), actions[:, None], logged, always(0, 1))
    assert "beyond" in doubts and found == pytest.approx(beyond, rel=0.25)


def test_bounds_that_depend_on_the_state():
    rng = np.random.default_rng(0)
    states = rng.integers(3, size=3000)
    actions = (3 * states + rng.uniform(-2, 2, 3000))[:, None]

    def policy(seen):
        return np.column_stack([3 * seen, np.where(seen == 1, 1, 0.3)])

    found = diagnosed("weighted_is", states, actions, np.full(3000, 0.25), policy)[1]
    assert found == pytest.approx(0.0455 / 3, rel=0.25)


def test_a_small_chance_at_each_step_adds_up():
    actions = np.random.default_rng(0).uniform(-2, 2, (20_000, 1))
    given = np.zeros(20_000), actions, np.full(20_000, 0.25), always(0, 0.65)
    assert "beyond" not in diagnosed("weighted_is", *given)[0]
    found = diagnosed("weighted_is", *given, length=5)[1]
    assert found == pytest.approx(5 * 2 * stats.norm.sf(2 / 0.65), rel=0.1)


@pytest.mark.parametrize("policy", [(0, 0, 1, 1), (0.7, 0, 1, 1), (0, 1, 0.5, 0.5), (0, 0, 1.2, 1)])
def test_the_tails_of_a_gaussian_behaviour_are_no_bounds(policy):
    flagged = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        seen, actions = rng.normal(size=1000), rng.normal(size=(1000, 2))
        logged = stats.norm.pdf(actions).prod(axis=1)
        flagged += "beyond" in diagnosed("weighted_is", seen, actions, logged, always(*policy))[0]
    assert flagged <= 1


@pytest.mark.parametrize(
    "name, known", [("weighted_is", True), ("doubly_robust", True), ("fqe", True), ("fqe", False)]
)
def test_a_discrete_action_that_one_state_never_shows(name, known):
    """It is 1% of the policy's steps, but a third of its episodes take it."""
    states = np.tile(np.arange(30), 200)
    choices = np.where(states == 7, 2, 3)
    actions = np.random.default_rng(0).integers(choices)
    given = states, actions, 1 / choices if known else None
    doubts, found = diagnosed(name, *given, always(1 / 3, 1 / 3, 1 / 3), length=30)
    assert doubts == {"beyond"} and found == pytest.approx(1 / 3)
    assert diagnosed(name, *given, always(0.5, 0.5, 0), length=30)[1] == 0


@pytest.mark.parametrize("name", ["weighted_is", "fqe"])
def test_an_action_that_is_missing_by_chance_is_within_the_support(name):
    rng = np.random.default_rng(0)
    given = rng.integers(300, size=1000), rng.integers(3, size=1000), np.full(1000, 1 / 3)
    assert diagnosed(name, *given, always(1, 0, 0))[1] == 0


@pytest.mark.parametrize("name", ["weighted_is", "fqe"])
def test_a_deterministic_behaviour_that_varies_within_every_box(name):
    seen = np.random.default_rng(0).random(3000)
    given = seen, (seen * 1e4).astype(int) % 3, np.ones(3000)
    assert diagnosed(name, *given, always(1 / 3, 1 / 3, 1 / 3))[1] == pytest.approx(2 / 3)


def test_boxes_in_many_dimensions_are_doubted_unless_every_step_is_corrected():
    rng = np.random.default_rng(0)
    given = (
        rng.normal(size=(900, 6)),
        rng.integers(3, size=900),
        np.full(900, 1 / 3),
        always(1, 0, 0),
    )
    assert "dimensions" in diagnosed("fqe", *given)[0]
    assert "dimensions" not in diagnosed("doubly_robust", *given)[0]
    assert "dimensions" not in diagnosed("fqe", given[0][:, :4], *given[1:])[0]
