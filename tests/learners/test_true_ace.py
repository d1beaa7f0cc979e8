"""ACE with true values and exact emphasis, against dense solutions of the same equations."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pipeline
from pipeline.environments.finite import observations_of
from pipeline.errors import UserError
from pipeline.kernels.lanes import Rows
from pipeline.learners.ace.elimination import Elimination
from tests import dense
from tests.environments.test_dynamics import make
from tests.learners.test_own_trajectories import assert_as_alone, blocks  # noqa: F401
from tests.learners.test_widths import assert_close
from tests.studies import train, write_log

TRUE = {
    "name": "ace",
    "critic": "true_values",
    "emphasis": "exact",
    "gamma": 0.9,
    "alpha_actor": 0.2,
}
BEHAVIOUR = [0.3, 0.7]
PLUGIN = """
import numpy as np
from pipeline.plugin import FiniteMdp, Space

class Tangle(FiniteMdp):
    name = "tangle"
    def setup(self):
        rng = np.random.default_rng(3)
        def outcomes():
            return [(p, rng.integers(5), rng.normal(), p == 0.1) for p in (0.1, 0.3, 0.6)]
        self.tabulate({s: {a: outcomes() for a in (0, 1)} for s in range(5)}, [0.4, 0.6, 0, 0, 0])

class Foggy(Tangle):
    name = "foggy"
    def observe(self, state):
        return (max(state[0], 1.0),)
"""


@pytest.fixture
def plugin(forget_plugins):
    Path("mine.py").write_text(PLUGIN)
    pipeline.load_plugins("mine.py")


@settings(max_examples=25)
@given(seed=st.integers(0, 10**6), count=st.integers(1, 9), transposed=st.booleans())
def test_elimination_solves_as_numpy_does(seed, count, transposed):
    rng = np.random.default_rng(seed)
    p = rng.random((count, count)) * (rng.random((count, count)) < 0.3) + 0.01 * np.eye(count)
    p /= p.sum(axis=1, keepdims=True)
    system, b = Elimination(p > 0, 1), Rows(count, 1)
    for state, following in np.argwhere(p):
        system.add(state, following, p[state, following], 0.95)
    b.array[:, 0] = given = rng.normal(size=count)
    system.factor()
    system.solve(b, transposed)
    assert_close(
        b.array[:, 0], np.linalg.solve(np.eye(count) - 0.95 * (p.T if transposed else p), given)
    )


def test_elimination_keeps_its_precision_where_a_policy_all_but_never_terminates():
    system, steps = Elimination(~np.eye(2, dtype=bool), 1), Rows(2, 1)
    for outcome in [(0, 1, 1.0, 1.0), (1, 0, 1.0, 1.0), (1, 1, 1e-30, 0.0)]:
        system.add(*outcome)
    steps.array[:] = 1
    system.factor()
    system.solve(steps, False)
    assert steps[0] == pytest.approx(2e30)


def transitions(mdp, pi):
    p = np.zeros((len(mdp.reward),) * 2)
    origins = np.indices(mdp.reward.shape)[0]
    np.add.at(p, (origins, mdp.next_state), pi[..., None] * mdp.probability * ~mdp.terminal)
    return p


def visits(mdp, behaviour):
    """Of an episode to each state: on its first step, and on later ones."""
    p, alive, later = transitions(mdp, np.array(behaviour)), mdp.start_probability, 0
    for _ in range((mdp.time_limit or 3000) - 1):
        alive = alive @ p
        later = later + alive
    return mdp.start_probability, later


def true_ace(mdp, rows, states, x, p, first_visits, later_visits):
    """The last weights. `states` has each row's state and next state, and `x` their features."""
    theta, gamma, first, carried = np.zeros((mdp.actions, x.shape[1])), p["gamma"], True, 0.0
    later_interest = float(p.get("interest") != "episodic")
    later_weighted = later_interest * (1 - gamma * p.get("normalize", False))
    for row, (s, following) in zip(rows, states, strict=True):
        pi = np.array([dense.softmax(theta @ own) for own in x])
        inverse = np.linalg.inv(np.eye(len(x)) - gamma * transitions(mdp, pi))
        v = inverse @ (pi[..., None] * mdp.probability * mdp.reward).sum(axis=(1, 2))
        rho = pi[s, row["action"]] / row["behaviour_probability"]
        followon = 1 if first else later_weighted + gamma * carried
        if p["emphasis"] == "exact":
            m = (first_visits + later_weighted * later_visits) @ inverse
            followon = m[s] / (first_visits + later_visits)[s]
        eta = p.get("eta", 1)
        emphasis = (1 - eta) * (1 if first else later_interest) + eta * followon
        delta = row["reward"] + gamma * (not row["terminated"]) * v[following] - v[s]
        gradient = rho * delta * (np.eye(mdp.actions)[row["action"]] - pi[s])
        if p.get("actor") == "all_actions":
            later = gamma * ~mdp.terminal[s] * v[mdp.next_state[s]]
            gradient = pi[s] * ((mdp.probability[s] * (mdp.reward[s] + later)).sum(axis=1) - v[s])
        theta = theta + p["alpha_actor"] * emphasis * np.outer(gradient, x[s])
        first, carried = row["terminated"] or row["truncated"], rho * followon
    return theta


def shown_states(rows):
    return np.c_[rows["observation"], rows["next_observation"]].astype(int)


@pytest.mark.parametrize(
    ("changes", "time_limit"),
    [
        ({}, None),
        ({"gamma": 1, "interest": "episodic"}, None),
        ({"normalize": True, "eta": 0.5}, 4),
        ({"emphasis": "trace"}, 4),
        ({"actor": "all_actions"}, None),
    ],
)
@pytest.mark.usefixtures("plugin")
def test_on_a_plugins_mdp_it_follows_the_dense_equations(changes, time_limit):
    world, chosen = {"name": "tangle", "time_limit": time_limit}, TRUE | changes
    runs = train(world, chosen, features="aliased", experience=BEHAVIOUR, steps=60, debug=True)
    mdp, rows, x = make(world), runs.experience(), np.eye(4)[[0, 1, 1, 2, 3]]
    expected = true_ace(mdp, rows, shown_states(rows), x, chosen, *visits(mdp, BEHAVIOUR))
    np.testing.assert_allclose(runs.weights()[-1], expected, rtol=1e-6)


@pytest.mark.usefixtures("plugin")
def test_on_a_log_d_is_the_share_of_its_rows():
    rows = train("tangle", TRUE, experience=BEHAVIOUR, steps=60, debug=True).experience()
    chosen, states = TRUE | {"normalize": True}, shown_states(rows)
    runs = train("tangle", chosen, experience=write_log(rows, "log.csv"), debug=True)
    first = np.r_[True, rows["terminated"][:-1]]
    counts = (np.bincount(states[own, 0], minlength=5) for own in (first, ~first))
    assert_close(
        runs.weights()[-1], true_ace(make("tangle"), rows, states, np.eye(5), chosen, *counts)
    )


@pytest.mark.slow
def test_the_offices_hidden_state_is_followed():
    world, behaviour = {"name": "virtual_office", "time_limit": 40}, [0.1, 0.5, 0.3, 0.1]
    features = {"name": "identity", "bias": False}
    runs = train(world, TRUE, features=features, experience=behaviour, steps=150)
    mdp, rows, states = make(world), runs.experience(), []
    s = start = mdp.start_states[0]
    for row in rows:
        states.append((s, mdp.next_state[s, row["action"], 0]))
        s = start if row["terminated"] or row["truncated"] else states[-1][1]
    expected = true_ace(mdp, rows, states, observations_of(mdp), TRUE, *visits(mdp, behaviour))
    assert_close(runs.weights()[-1], expected)


@pytest.mark.slow
def test_a_cell_has_the_same_bits_in_every_arrangement(blocks):  # noqa: F811
    world = {"name": "aliased_states", "length": 5}
    keys = {"features": "aliased", "experience": BEHAVIOUR, "steps": 500}
    runs = assert_as_alone(world, TRUE | {"alpha_actor": [0.01, 0.1]}, runs=4, **keys)
    assert 8 in blocks
    wide = train(world, TRUE | {"alpha_actor": np.linspace(0.01, 0.1, 16)}, **keys)
    np.testing.assert_array_equal(wide.weights(0, 0), runs.weights(0, 0))


@pytest.mark.parametrize(
    ("world", "changes", "keys", "message"),
    [
        ("mountain_car", {}, {"features": "identity"}, "true_values needs a table of transitions"),
        ("foggy", {}, {}, "it may be 0 or 1, which look alike"),
        ("baird", {"gamma": 1}, {}, "no policy terminates from state 0"),
        ("tangle", {}, {"experience": "online"}, "exact needs the behaviour's distribution"),
        ({"name": "gridworld", "rows": 40, "columns": 40}, {}, {}, "too many states"),
        (
            "tangle",
            {"critic": "etd", "alpha_critic": 1, "emphasis_decay": 0.5},
            {},
            "takes no emph",
        ),
    ],
)
@pytest.mark.usefixtures("plugin")
def test_mistakes_are_named(world, changes, keys, message):
    with pytest.raises(UserError, match=message):
        train(world, TRUE | changes, **{"experience": "uniform", "steps": 5} | keys)
