"""Teams in which each agent has its own learner."""

import numpy as np
import pytest

from pipeline.config.reading import read_config
from pipeline.errors import UserError
from pipeline.experience import continuity
from pipeline.experience.transitions import transition_dtype
from pipeline.kernels.compiled import interpreted
from tests import dense, studies
from tests.studies import slow_if, train

CORRIDOR = {"name": "rendezvous", "length": 5, "time_limit": 12}
Q = {"name": "q_learning", "alpha": 0.2, "gamma": 0.9, "epsilon": 0.3, "lambda": 0.5}
SARSA = {"name": "sarsa", "alpha": 0.4, "gamma": 0.8, "epsilon": 0.2, "lambda": 0.7}
ACE = {"name": "ace", "critic": "td", "gamma": 0.9, "alpha_actor": 0.3, "alpha_critic": 0.1}


def team(first, second, **shared):
    return {"name": "team", "agents": "own", "agent_1": first, "agent_2": second} | shared


def own_rows(rows, agent):
    own = np.zeros(len(rows), transition_dtype(1))
    for name in ("reward", "terminated", "truncated"):
        own[name] = rows[name]
    for name in ("observation", "next_observation"):
        own[name][:, 0] = rows[name][:, agent]
    own["action"] = divmod(rows["action"], 3)[agent]
    return own


def own_weights(joint):
    """From (..., 9 joint actions, 10 features) to each agent's (..., 3, 5)."""
    return joint[..., ::3, :5], joint[..., :3, 5:]


@pytest.mark.parametrize(
    "case",
    slow_if(
        [(Q, ACE, True), (ACE, SARSA, True), (SARSA, Q, True), (ACE, SARSA, False)],
        lambda case: not case[2],
    ),
)
def test_each_agent_follows_its_own_equations(case):
    *agents, debug = case
    runs = train(CORRIDOR, team(*agents), steps=200, checkpoint_every=1, record=True, debug=debug)
    rows, steps = runs.experience(), np.arange(200)
    # Beside SARSA, an action is chosen before the previous step's update.
    chosen_at = steps - (SARSA in agents) * ~np.isin(steps, continuity.firsts(rows))
    for agent, (p, stored) in enumerate(zip(agents, own_weights(runs.weights()), strict=True)):
        own = own_rows(rows, agent)
        if p is ACE:
            preferences = stored[chosen_at, :, own["observation"][:, 0].astype(int)]
            pi = np.array(list(map(dense.softmax, preferences)))
            own["behaviour_probability"] = pi[steps, own["action"]]
            *_, expected = dense.ace(own, lambda seen: np.eye(5)[int(seen[0])], 3, p)
        else:
            expected = dense.control(own, 5, 3, p)
        assert np.abs(expected).max() > 0.1
        np.testing.assert_allclose(stored[-1], expected, atol=1e-11)


@pytest.mark.parametrize("experience", ["online", "uniform"])
def test_a_team_of_equal_learners_is_the_learner_with_agents(experience):
    keys = {"steps": 100, "experience": experience, "debug": True}
    shared = {key: value for key, value in Q.items() if key != "name"}
    ours = train(CORRIDOR, team("q_learning", "q_learning", **shared), **keys)
    theirs = train(CORRIDOR, Q | {"agents": "own"}, **keys)
    np.testing.assert_array_equal(ours.weights(), theirs.weights())


@pytest.mark.parametrize("debug", slow_if([True, False], lambda debug: not debug))
def test_the_policy_is_greedy_in_one_part_and_softmax_in_the_other(debug):
    fine = {"features": {"name": "tile_coding", "tiles": [2], "tilings": 2}}
    runs = train(CORRIDOR, team(Q, ACE | fine), steps=40, debug=True)
    joint, seen = runs.weights()[-1], np.array(list(np.ndindex(5, 5)), float)
    q = joint[::3, :5].T[seen[:, 0].astype(int)]
    best = q == q.max(axis=1, keepdims=True)
    assert best.sum(axis=1).min() == 1 < best.sum(axis=1).max()  # with ties and without
    encode = dense.tile_coder([0], [4], [2], 2)
    pi = np.array([dense.softmax(joint[:3, 5:] @ encode(row[1:])) for row in seen])
    expected = (best / best.sum(axis=1, keepdims=True))[:, :, None] * pi[:, None]
    with interpreted(debug):
        np.testing.assert_allclose(runs.policy().probabilities(seen), expected.reshape(25, 9))
    assert runs.weights(part="critic").shape[1:] == (1, 7)


def test_sweeps_cross_the_agents_and_a_shared_list_is_one_axis():
    first = {"name": ["q_learning", "sarsa"], "alpha": [0.1, 0.2], "gamma": 0.5}
    second = {
        "name": "ace",
        "alpha_critic": [0.1, 0.4],
        "alpha_actor": {"times": 2, "of": "alpha_critic"},
    }
    swept = team(
        first, second, gamma=[0.8, 0.9], together=["agent_1.alpha", "agent_2.alpha_critic"]
    )
    runs = train(CORRIDOR, swept, steps=30, debug=True)
    names = ["agent_1.name", "agent_1.alpha", "agent_1.gamma", "agent_2.alpha_actor", "gamma"]
    assert runs.settings[names].tolist() == [
        (name, alpha, 0.5, actor, gamma)
        for name in first["name"]
        for alpha, actor in [(0.1, 0.2), (0.2, 0.8)]
        for gamma in (0.8, 0.9)
    ]
    last = team(
        {"name": "sarsa", "alpha": 0.2, "gamma": 0.5},
        {"name": "ace", "alpha_critic": 0.4, "alpha_actor": 0.8, "gamma": 0.9},
    )
    alone = train(CORRIDOR, last, steps=30, debug=True)
    np.testing.assert_array_equal(runs.weights(setting=7), alone.weights())


def test_agents_that_share_a_swept_part_have_the_same_one():
    one = {key: value for key, value in ACE.items() if key != "critic"}
    runs = train(CORRIDOR, team(one, one, critic=["td", "tdrc"]), steps=2, debug=True)
    assert runs.settings["critic"].tolist() == ["td", "tdrc"]


@pytest.mark.parametrize(
    ("learner", "words"),
    [
        ({"name": "team", "agent_1": Q}, "agent_2 has no learner"),
        (team(Q, Q, agent_4=Q), "agent_3 has no learner"),
        (team(Q, Q, agent_3=Q), "3 agents, but the actions of rendezvous have 2 parts"),
        (team(Q, "a2c"), "agent_2.name: a2c cannot be an agent"),
        (team(Q, "sarsa"), "'agent_2.alpha' is missing"),
        (team(Q, Q | {"alpah": 1}), "unknown key 'agent_2.alpah'"),
        (team(Q, Q | {"alpha": -1}), "learner.agent_2.alpha: found -1"),
        (team(Q, ACE), "each ace agent needs the probability"),
        (Q | {"agent_1": SARSA}, "use `name: team`"),
    ],
)
def test_mistakes_are_named(learner, words):
    with pytest.raises(UserError, match=words):
        train(CORRIDOR, learner, steps=5, experience="uniform")


def test_a_mistake_in_a_file_is_placed_on_its_line():
    section = {
        "environment": CORRIDOR,
        "runs": 1,
        "steps": 5,
        "learners": {"t": team(Q, Q | {"alpha": -1})},
    }
    path = studies.write_config(section)
    with open(path) as file:
        line = next(n for n, text in enumerate(file, 1) if '"alpha": -1' in text)
    with pytest.raises(UserError, match=rf"\b{line}\b"):
        read_config(path)
