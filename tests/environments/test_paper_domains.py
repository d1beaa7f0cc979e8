"""The ACE paper's virtual office, and its counterexample with corridors."""

import gymnasium
import numpy as np
import pytest

import pipeline.gym  # noqa: F401
from pipeline.environments.finite import observations_of
from pipeline.features.base import Features
from tests.environments.test_dynamics import make
from tests.studies import train

NORTH, EAST, SOUTH, WEST = range(4)
BEHAVIOUR = [0.235, 0.3, 0.265, 0.2]


def values(mdp, pi, steps):
    """The expected return from each state of a deterministic MDP. `pi` broadcasts over states."""
    v = np.zeros(len(mdp.reward))
    for _ in range(steps):
        later = np.where(mdp.terminal[..., 0], 0, v[mdp.next_state[..., 0]])
        v = (pi * (mdp.reward[..., 0] + later)).sum(axis=1)
    return v


def walk(id, actions, **parameters):
    env = gymnasium.make(id, **parameters)
    return [(env.reset(seed=0)[0], 0, False), *(env.step(action)[:3] for action in actions)]


def picture(observation):
    letters = "".join("#hr"[kind] for kind in observation.reshape(9, 3).argmax(axis=1))
    return letters[:3], letters[3:6], letters[6:]


@pytest.mark.parametrize(("pi", "expected"), [([0.25] * 4, 0.1582), (BEHAVIOUR, 0.2505)])
def test_the_offices_exact_returns_within_100_steps(pi, expected):
    office = make("virtual_office")
    found = values(office, np.array(pi), 100) @ office.start_probability
    assert found == pytest.approx(expected, abs=5e-5)


@pytest.mark.slow
def test_compiled_episodes_in_the_office_average_the_exact_return():
    learner = {"name": "ace", "gamma": 0.95, "alpha_actor": 0, "alpha_critic": 0}
    evaluation = {"episodes": 50_000, "max_steps": 100}
    runs = train("virtual_office", learner, features="identity", steps=1, evaluation=evaluation)
    returns = runs.returns().ravel()
    assert abs(returns.mean() - 0.1582) < 4 * returns.std() / len(returns) ** 0.5


def test_the_agent_sees_the_cells_ahead_at_unit_length():
    steps = walk("offtrace/VirtualOffice-v0", [WEST, NORTH, NORTH, EAST, EAST])
    assert [picture(steps[t][0]) for t in (0, 1, 3, 5)] == [
        ("hhh", "hhh", "hhh"),
        ("###", "###", "hhh"),  # it has turned to the outer wall without moving
        ("###", "#hh", "#hh"),
        ("#r#", "#r#", "hhh"),  # the room shows through the door alone
    ]
    np.testing.assert_allclose(np.linalg.norm(observations_of(make("virtual_office")), axis=1), 1)


def test_minigrids_codes_hide_the_far_row_only_behind_a_whole_wall():
    steps = walk("offtrace/VirtualOffice-v0", [WEST, NORTH, NORTH, EAST, EAST], codes="minigrid")
    codes = {"#": (2, 5, 0), "h": (3, 2, 0), "r": (3, 1, 0), "^": (1, 0, 0), " ": (0, 0, 0)}
    for t, cells in {0: "hhhhhhh^h", 1: "   ###h^h", 3: "####hh#^h", 5: "rrr#r#h^h"}.items():
        view = np.ravel([codes[cell] for cell in cells])
        np.testing.assert_allclose(steps[t][0], view / np.linalg.norm(view), rtol=1e-6)


def test_no_view_from_inside_a_room_tells_which_it_is():
    office = make("virtual_office")
    views = dict(zip(office.poses, observations_of(office).tolist(), strict=True))
    north = [pose for pose in views if pose[0] < 4 < pose[1]]
    assert len(north) == 36
    assert all(views[row, *rest] == views[row + 4, *rest] for row, *rest in north)


@pytest.mark.parametrize(("last", "pays"), [(NORTH, [1, 0]), (SOUTH, [0, 0.5])])
def test_the_two_rooms_look_alike_and_pay_differently(last, pays):
    north, south = (
        walk("offtrace/VirtualOffice-v0", [way] * 2 + [EAST] * 6 + [last]) for way in (NORTH, SOUTH)
    )
    for here, there in zip(north[5:], south[5:], strict=True):
        np.testing.assert_array_equal(here[0], there[0])
    for steps, paid in zip((north, south), pays, strict=True):
        assert [step[1:] for step in steps] == [(0, False)] * 9 + [(paid, True)]


def test_exact_scores_a_policy_of_views_over_the_hidden_states():
    learner = {"name": "ace", "gamma": 0.95, "alpha_actor": 0.5, "alpha_critic": 0.1}
    runs = train(
        {"name": "virtual_office", "time_limit": 30}, learner, features="identity",
        experience=BEHAVIOUR, steps=400, checkpoint_every=400, evaluation={"objectives": ["exact"]},
        debug=True,
    )  # fmt: skip
    office = make("virtual_office")
    odds = np.exp(np.c_[office.views, np.ones(len(office.views))] @ runs.weights()[-1].T)
    assert odds.std() > 0.01
    d, alive = 0, office.start_probability
    for _ in range(30):
        flow = alive[:, None] * BEHAVIOUR * ~office.terminal[..., 0]
        d, alive = d + alive, np.bincount(office.next_state.ravel(), flow.ravel(), len(alive))
    expected = d @ values(office, odds / odds.sum(axis=1, keepdims=True), 30) / d.sum()
    assert runs.returns()[0, 0, -1, 0] == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize(
    ("length", "actions", "states", "pays"),
    [
        (1, [0, 0], [0, 1, 1], 2),
        (1, [0, 1], [0, 1, 1], 0),
        (1, [1, 1], [0, 2, 2], 1),
        (3, [0, 0, 1, 1, 1, 0, 1, 1, 1, 1], [0, 5, 3, 5, 0, 6, 0, 6, 4, 2, 2], 1),
        (5, [0] * 6, [0, 9, 7, 5, 3, 1, 1], 2),
        (5, [1] * 5 + [0], [0, 10, 8, 6, 4, 2, 2], 0),
    ],
)
def test_each_side_of_the_counterexample_is_a_corridor(length, actions, states, pays):
    seen, rewards, ends = zip(
        *walk("offtrace/AliasedStates-v0", actions, length=length), strict=True
    )
    assert list(seen) == states
    assert (rewards, ends) == ((0,) * len(actions) + (pays,), (False,) * len(actions) + (True,))


def test_only_the_corridors_last_states_are_aliased():
    mdp = make({"name": "aliased_states", "length": 5})
    feature = Features.over(mdp.space, {"name": "aliased"}).feature
    last = mdp.terminal.all(axis=(1, 2))
    assert len(feature) == 11 and len(set(feature)) == 10 and len(set(feature[last])) == 1
