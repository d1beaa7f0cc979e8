"""Every registered component, through the interface that users call."""

import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import pipeline.gym  # noqa: F401
from pipeline.cli.catalogue import kinds
from pipeline.component import REQUIRED
from pipeline.learners.stepwise import StepLearner
from tests.studies import ROOMS, TILES, slow_if, train, write_log

BUILT_IN = {
    (key, name): component
    for key, kind in kinds().items()
    for name, component in kind.registered().items()
    if component.__module__.startswith("pipeline.") and name != "curves"  # it has no weights
}
WORLD = {"name": "gridworld", "time_limit": 9, "start_cell": [4, 3], "terminal_cells": [[4, 4]]}
Q = {"name": "q_learning", "alpha": 0.1, "gamma": 0.9}
ACE = {"name": "ace", "gamma": 0.9, "alpha_actor": 0.1, "alpha_critic": 0.1}
WRITTEN = {
    "gymnasium": {"id": "FrozenLake-v1"},
    "tile_coding": {"tiles": [3], "tilings": 2},
    "fixed": {"probabilities": [0.1, 0.2, 0.3, 0.4]},
    "random_binary": {"size": 6, "active": 2},
    "fourier": {"order": 2},
    "rbf": {"centers": [3]},
    "linear": {"steps": 100},
    "cloning": {"updates": 4},
    "team": {"agent_1": "sarsa", "agent_2": "q_learning", "alpha": 0.1, "gamma": 0.9},
    "policy_value": {"policy": "uniform"},
    "swarm": {"walkers": 8, "max_epochs": 10},
}
ROWS = {"features": [[0.5, n / 23] for n in range(23)], "policy": [[0.1, 0.2, 0.3, 0.4]] * 23}
PREDICTING = {
    "predict": {"policy": "uniform", "gamma": 0.9},
    "learner": {"name": "prediction", "alpha_critic": 0.1},
}
IN_ROOMS = PREDICTING | ROOMS | {"environment": "rooms", "evaluation": None, "debug": True}
CONTINUOUS = {"experience": "gaussian", "learner": ACE | {"actor": "gaussian"}, "debug": True}
CONTINUOUS["learner"] |= {"alpha_actor": 1e-6, "alpha_critic": 1e-3}
# What a component needs of the rest of its experiment.
BESIDE = {
    **dict.fromkeys(["dqn", "stream_q"], {"environment": "cart_pole", "experience": "online"}),
    "team": {"environment": "rendezvous", "debug": True},
    "energy_pumping": {"environment": "mountain_car", "features": TILES},
    "expert": {"environment": "sandbox", "features": "identity"},
    **dict.fromkeys(["a2c", "online_reward", "training_return"], {"experience": "online"}),
    **dict.fromkeys(["prediction", "value_error", "projected_bellman_error"], PREDICTING),
    **dict.fromkeys(["rooms", "rooms_tiles", "high_variance", "doors"], IN_ROOMS),
    "policy_value": {"learner": PREDICTING["learner"]},
    **dict.fromkeys(["pendulum", "mountain_car_continuous", "aliased_continuous"], CONTINUOUS),
    "gaussian": CONTINUOUS | {"environment": "aliased_continuous", "features": "aliased"},
}


def experiment(key, name):
    component = BUILT_IN[key, name]
    required = {
        word: 0.1
        for word, p in component.parameters().items()
        if p.is_real and p.default is REQUIRED
    }
    written = {"name": name} | required | WRITTEN.get(name, {})
    written |= {"rows": ROWS[key]} if name == "table" else {}
    keys = {"environment": WORLD, "learner": Q, "experience": "uniform", "steps": 300}
    keys |= {"checkpoint_every": 150, "evaluation": {"episodes": 2, "max_steps": 20}}
    if name in ("log", "unknown"):
        keys["experience"] = write_log(train(**keys).experience(), "log.csv")
    match key:
        case "environment" if name == "unknown":
            del keys["evaluation"]["episodes"]
            keys["experience"]["test_files"] = write_log(
                train(WORLD, Q, experience="uniform", steps=300, seed=1).experience(), "test.csv"
            )["files"]
            keys |= {
                "environment": None,
                "features": "identity",
                "evaluation": {"objectives": "weighted_is"},
            }
        case "environment":
            keys |= {"environment": written, "features": "identity"}
        case "learner":
            keys["learner"] = written | (ACE if name == "ace" else {})
        case "critic" | "emphasis" | "actor" | "interest":
            action_values = (
                {"critic": "gq", "alpha_correction": 0.1} if name == "all_actions" else {}
            )
            keys["learner"] = ACE | required | {key: name} | action_values
            if component.needs_model:
                keys |= {"environment": "aliased_states", "debug": True}
                keys["learner"].pop("alpha_critic" if key == "critic" else "", None)
        case "schedule" | "optimizer":
            own = {"actor_schedule" if key == "schedule" else key: written}
            keys |= {"learner": ACE | own, "debug": True}
        case "objective":
            keys["evaluation"]["objectives"] = [written]
        case "policy" | "behaviour":
            keys["experience"] = {"name": "behaviour", "policy": written}
        case "experience" | "features" | "predict":
            keys[key] = keys[key] if name == "log" else written
        case "distance":
            keys["experience"] = {"name": "swarm", "distance": written} | WRITTEN["swarm"]
        case "net":
            keys |= {
                "environment": {"name": "sandbox", "observation": "planes"},
                "learner": {"name": "cloning", key: name} | WRITTEN["cloning"],
            }
        case _:
            pytest.fail(f"say here where a {key} goes in an experiment")
    return keys | BESIDE.get(name, {})


@pytest.mark.parametrize(
    "compiled", slow_if([False, True], bool), ids=["plain", "compiled"].__getitem__
)
@pytest.mark.parametrize("kind", slow_if(BUILT_IN, lambda kind: kind[1] == "a2c"), ids="-".join)
def test_a_component_is_documented_runs_and_repeats(kind, compiled):
    key, name = kind
    component = BUILT_IN[key, name]
    assert component.__doc__
    if key == "net" or (key == "learner" and not issubclass(component, StepLearner)):
        pytest.importorskip("equinox")
    keys = experiment(key, name)
    if not compiled and key != "objective" and name not in ("log", "unknown"):
        keys |= {"debug": True, "steps": 20, "checkpoint_every": 10}
    first, second = (train(**keys) for _ in range(2))
    assert first.diverged_at.tolist() == [[-1]] and len(first.weights()) == 3
    assert np.isfinite(first.weights()).all() and np.isfinite(first.returns()).all()
    np.testing.assert_array_equal(first.weights(), second.weights())
    np.testing.assert_array_equal(first.returns(), second.returns())


@pytest.mark.parametrize(
    "id", sorted(id for id in gymnasium.registry if id.startswith("offtrace/"))
)
def test_an_environment_passes_gymnasiums_checks_and_renders(id):
    environment = gymnasium.make(id, render_mode="rgb_array").unwrapped
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", ".*infinity")  # as for Gymnasium's own cart-pole
        warnings.filterwarnings("ignore", ".*symmetric and normalized")  # and for its pendulum
        check_env(environment)
    environment.reset(seed=0)
    environment.action_space.seed(0)
    frames = [environment.render()]
    for _ in range(6):
        if any(environment.step(environment.action_space.sample())[2:4]):
            environment.reset()
        frames.append(environment.render())
    assert frames[0].dtype == np.uint8 and any((frame != frames[0]).any() for frame in frames)
