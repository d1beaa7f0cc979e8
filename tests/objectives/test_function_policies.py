"""A plain function from an observation to an action is scored as a checkpoint is."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from pipeline.environments import gym_spaces
from pipeline.errors import UserError
from pipeline.objectives.base import Objective, Trial, score_policy
from pipeline.policies.acting import Policy
from pipeline.policies.family import Unweighted
from tests import studies

Q = {"name": "q_learning", "alpha": 0.5, "gamma": 0.9}


def scored(runs, name, act):
    experiment = runs.experiment
    source, objective = experiment.new_source(), Objective.create(experiment.objectives[name])
    policy = Policy.of_function(source.environment, act)
    family = Unweighted(policy.distribution)
    objective.setup(Trial(source, family, experiment.seed, 0, runs.experience))
    return score_policy(objective, policy, experiment.steps, objective.samples).returns[0]


@pytest.fixture(scope="module")
def grid():
    names = ["episodic", "excursions", "exact"]
    tests = {"objectives": names, "episodes": 6, "max_steps": 30}
    world = {"name": "gridworld", "rows": 2, "columns": 3, "walls": [], "success_probability": 0.6}
    keys = dict(experience="uniform", steps=300, checkpoint_every=300, evaluation=tests)
    return studies.train(world, Q, **keys)


@pytest.mark.parametrize("name", ["episodic", "excursions", "exact"])
def test_it_meets_the_draws_of_a_learner(grid, name):
    expected = grid.returns(name)[0, 0, -1]
    assert name == "exact" or len(set(expected)) > 1
    np.testing.assert_array_equal(scored(grid, name, grid.policy()), expected)


@pytest.mark.parametrize("action", [4, 0.5, None, "left", (1, 2), np.nan])
def test_an_action_outside_the_space_is_refused(grid, action):
    with pytest.raises(UserError, match=r"it must give one action in Discrete\(4\)"):
        scored(grid, "exact", lambda state: action)


def test_exact_refuses_a_function_that_draws_its_actions(grid):
    rng = np.random.default_rng(0)
    with pytest.raises(UserError, match="only draws actions at random"):
        scored(grid, "exact", lambda state: rng.integers(4))


@pytest.mark.slow
def test_continuous_actions_in_a_gymnasium_environment():
    learner = {"name": "ace", "actor": "gaussian", "alpha_actor": 0.01, "alpha_critic": 0.01}
    keys = dict(features="identity", steps=200, evaluation={"episodes": 3, "greedy": True})
    runs = studies.train(gymnasium.make("Pendulum-v1"), learner | {"gamma": 0.9}, **keys)
    returns = scored(runs, "episodic", runs.policy(greedy=True))
    np.testing.assert_array_equal(returns, runs.returns()[0, 0, -1])


def test_observations_arrive_as_gymnasium_gives_them():
    parts = [spaces.Discrete(3, start=2), spaces.Box(0, 255, (2, 2), np.uint8)]
    space = spaces.Dict([("z", spaces.Tuple(parts)), ("a", spaces.Box(-1, 1, (2,)))], seed=0)
    flat = gym_spaces.flattener(space)(value := space.sample()).astype(float)
    again = gym_spaces.unflattener(space)(flat)
    assert again in space
    np.testing.assert_equal(again, value)
