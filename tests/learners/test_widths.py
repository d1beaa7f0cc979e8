"""Every rule against its dense form, at every width, with other parameters in each lane."""

import itertools

import numpy as np
import pytest

from pipeline.component import NonNegative
from pipeline.learners import widths
from pipeline.learners.ace.parts import Critic
from tests import dense
from tests.learners.test_ace import CAR, REPLAY, learner
from tests.learners.test_control import WORLD
from tests.studies import TILES, slow_if, train

WIDTHS = [1, 4, 16, 32]
# Each critic, emphasis and actor at least once. Every pairing is compared at width 1.
RULES = [
    ("tdc", "trace", "sampled"),
    ("tdrc", "direct", "sampled"),
    ("etd", "ideal", "sampled"),
    ("gq", "trace", "all_actions"),
]


@pytest.fixture(params=slow_if(WIDTHS, lambda lanes: lanes in (4, 32)))
def width(request, monkeypatch):
    lanes = request.param
    monkeypatch.setattr(widths, "arrange", lambda *_: [widths.Arrangement(lanes)])


def each_setting(runs):
    for number, row in enumerate(runs.settings):
        yield number, {name: row[name].tolist() for name in row.dtype.names}


def assert_close(ours, expected, tolerance=1e-10):
    assert np.abs(ours - expected).max() <= tolerance * np.abs(expected).max() > 0


def rules_and_widths():
    """Each compiles anew, so the rarer widths are quick with one rule only."""
    for rule, lanes in itertools.product(RULES, WIDTHS):
        slow = lanes in (4, 32) and rule[0] != "tdrc"
        yield pytest.param(*rule, lanes, marks=[pytest.mark.slow] * slow)


@pytest.mark.parametrize(
    ("critic", "emphasis", "actor", "width"), list(rules_and_widths()), indirect=["width"]
)
@pytest.mark.slow_except(
    "tdc-trace-sampled-16",
    "tdrc-direct-sampled-1",
    "tdrc-direct-sampled-4",
    "tdrc-direct-sampled-16",
    "etd-ideal-sampled-16",
    "gq-trace-all_actions-16",
)
def test_ace(critic, emphasis, actor, width):
    swept = {"gamma": [0.8, 0.95], "lambda": [0, 0.7], "eta": [0.5, 1], "alpha_actor": [0.01, 0.03]}
    swept["alpha_critic"] = [0.02, 0.05]
    keys = REPLAY | {"steps": 160}
    runs = train(CAR | {"time_limit": 25}, learner(critic, emphasis, actor=actor, **swept), **keys)
    assert len(runs.settings) == 32
    for number, parameters in each_setting(runs):
        *_, expected = dense.ace(runs.experience(), dense.CAR_TILES, 3, parameters)
        assert_close(runs.weights(number)[-1], expected)


@pytest.mark.parametrize("name", ["q_learning", "sarsa"])
@pytest.mark.slow_except("16-q_learning", "16-sarsa")
def test_control(name, width):
    swept = {"alpha": [0.1, 0.2, 0.3, 0.4], "gamma": [0.8, 0.9], "lambda": [0, 0.8]}
    runs = train(
        WORLD, {"name": name, "epsilon": [0.1, 0.5]} | swept, experience="uniform", steps=900
    )
    for number, parameters in each_setting(runs):
        assert_close(runs.weights(number)[-1], dense.control(runs.experience(), 23, 4, parameters))


@pytest.mark.usefixtures("forget_plugins")
@pytest.mark.slow_except("16")
def test_dot_trace(width):
    class Echo(Critic):
        """Returns w.z as its TD error, which the actor then shows."""

        name = "echo"
        fading: NonNegative

        def setup(self, block, features, policy):
            self.w, self.z = block.weights(features), block.trace(features)

        def update(self, step, followon):
            self.z.decay(self.fading)
            self.z.add(1.0, step.x)
            self.w.add(0.001, step.next_x)
            return self.w.dot_trace(self.z)

    chosen = {"name": "ace", "critic": "echo", "gamma": 1, "eta": 0, "alpha_actor": 0.009}
    runs = train(CAR, chosen | {"fading": np.linspace(0, 0.9, 32)}, **REPLAY | {"steps": 50})
    for number, parameters in each_setting(runs):
        theta, w, z = np.zeros((3, 201)), np.zeros(201), np.zeros(201)
        for row in runs.experience():
            x, pi = (x := dense.CAR_TILES(row["observation"])), dense.softmax(theta @ x)
            z, w = (
                parameters["fading"] * z + x,
                w + 0.001 * dense.CAR_TILES(row["next_observation"]),
            )
            size = 0.001 * pi[row["action"]] / row["behaviour_probability"] * (w @ z)
            theta += size * np.outer(np.eye(3)[row["action"]] - pi, x)
        assert_close(runs.weights(number)[-1], theta)


LEARNERS = [learner(critic, emphasis, actor=actor) for critic, emphasis, actor in RULES]
LEARNERS += [
    {"name": n, "alpha": 0.3, "gamma": 0.9, "lambda": 0.8} for n in ("q_learning", "sarsa")
]


@pytest.mark.parametrize(
    ("chosen", "experience"), list(itertools.product(LEARNERS, ["online", "uniform"]))
)
@pytest.mark.slow_except("chosen2-online", "chosen8-online", "chosen11-uniform")
def test_debug_mode_agrees_with_compiled_code(chosen, experience):
    keys = {"experience": experience, "features": TILES, "steps": 120}
    plain, fast = (
        train(CAR | {"time_limit": 25}, chosen | {"gamma": [0.8, 0.9]}, debug=debug, **keys)
        for debug in (True, False)
    )
    for setting in (0, 1):
        assert_close(plain.weights(setting), fast.weights(setting), 1e-9)


@pytest.mark.slow
def test_debug_mode_agrees_on_teams_and_on_divergence():
    team = {"name": "sarsa", "alpha": 0.3, "gamma": 0.9, "agents": "own"}
    plain, fast = (train("rendezvous", team, steps=200, debug=debug) for debug in (True, False))
    assert_close(plain.weights(), fast.weights(), 1e-9)
    wild = learner("tdc", alpha_critic=1e30)
    plain, fast = (train(CAR, wild, **REPLAY, debug=debug) for debug in (True, False))
    assert plain.diverged_at == fast.diverged_at > 0


@pytest.mark.usefixtures("forget_plugins")
def test_debug_mode_runs_what_cannot_be_compiled():
    seen = []

    class Talkative(Critic):
        name = "talkative"

        def update(self, step, followon):
            seen.append(f"{step.rho:.1f}")
            return 0.0

    chosen = {"name": "ace", "critic": "talkative", "gamma": 1, "alpha_actor": [0.1, 0.2]}
    with pytest.raises(Exception, match="debug=True"):
        train("aliased_states", chosen, experience=[0.25, 0.75], steps=20)
    runs = train("aliased_states", chosen, experience=[0.25, 0.75], steps=20, debug=True)
    assert seen == [("2.0", "0.7")[action] for action in runs.experience()["action"]] * 2
    assert runs.returns().shape == (2, 1, 21, 20)
