"""Several predictions from one stream: Rooms, and a user's own, against dense equations."""

import functools
import itertools
from pathlib import Path

import numpy as np
import pytest

import pipeline
from pipeline.errors import UserError
from tests import dense, studies
from tests.learners.test_prediction import CHAIN, CRITICS, ROWS, TABLES, learner
from tests.learners.test_widths import assert_close, each_setting
from tests.studies import ROOMS, slow_if, train

PLAN = (
    "BBBBB#CCCCC", "BBBBB#CCCCC", "BBBBB3CCCCC", "BBBBB#CCCCC", "BBBBB#CCCCC", "#2####CCCCC",
    "AAAAA###4##", "AAAAA#DDDDD", "AAAAA#DDDDD", "AAAAA1DDDDD", "AAAAA#DDDDD",
)  # fmt: skip
LETTERS = {(x, 10 - y): letter for y, row in enumerate(PLAN) for x, letter in enumerate(row)}
QUESTIONS = ("1A2", "2A1", "2B3", "3B2", "3C4", "4C3", "4D1", "1D4")
"""Each is the door to reach, the room, and its other door."""
BOTH = {"objectives": ["value_error", "projected_bellman_error"]}


def moved(cell):
    x, y = cell
    ahead = (x, y + 1), (x, y - 1), (x + 1, y), (x - 1, y)
    return [cell if LETTERS.get(one, "#") == "#" else one for one in ahead]


def tiles(observation):
    x, y = observation
    active = [int(4 * t + (x + 3 * t) // 10 + 2 * ((y + 3 * t) // 10)) for t in range(3)]
    return np.eye(12)[active].sum(axis=0)


@functools.cache
def distances(question):
    """From the door and each cell of the region to the door, by breadth-first search."""
    queue = [cell for cell, letter in LETTERS.items() if letter == question[0]]
    found = {queue[0]: 0}
    for cell in queue:
        for other in moved(cell):
            if LETTERS[other] in question and other not in found:
                found[other] = found[cell] + 1
                queue.append(other)
    return found


def dense_doors(rows, parameters):
    def weights(away):
        def policy(row):
            cell = tuple(row["observation"])
            closer = np.array([away.get(other, 99) < away[cell] for other in moved(cell)])
            return closer / closer.sum()

        return dense.general_prediction(
            rows, tiles, policy, lambda row: float(away.get(tuple(row["next_observation"])) == 0),
            lambda row: 0.9 * bool(away.get(tuple(row["next_observation"]))),
            lambda row: float(bool(away.get(tuple(row["observation"])))), parameters, 3,
        )  # fmt: skip

    return np.array([weights(distances(question)) for question in QUESTIONS])


@pytest.mark.parametrize("critic", slow_if(CRITICS, lambda name: name not in ("td", "etd")))
def test_rooms_follows_its_dense_equations_in_lanes(critic):
    chosen = learner(critic, alpha_critic=np.linspace(0.001, 0.02, 16))
    runs = train("rooms", chosen, **ROOMS, experience="high_variance", steps=6000)
    number, parameters = list(each_setting(runs))[-1]
    expected = dense_doors(runs.experience(), parameters)
    assert expected.any(axis=1).sum() >= 6
    assert_close(runs.weights(number)[-1], expected)


@pytest.mark.parametrize(("behaviour", "at_zero"), [("uniform", 0.7229), ("high_variance", 0.7092)])
def test_the_error_in_rooms_is_the_mean_over_the_regions(behaviour, at_zero):
    floor = [cell for cell, letter in LETTERS.items() if letter != "#"]
    favoured = {(1, 1): 3, (1, 8): 3, (8, 1): 2, (8, 8): 2} if behaviour != "uniform" else {}
    chain = np.zeros((len(floor),) * 2)
    for number, cell in enumerate(floor):
        pi = 0.01 + 0.96 * np.eye(4)[favoured[cell]] if cell in favoured else 0.25
        np.add.at(chain[number], [floor.index(other) for other in moved(cell)], pi)
    d = np.linalg.matrix_power(chain, 2**20)[0]
    runs = train(
        "rooms",
        learner("td", alpha_critic=0.3),
        **ROOMS,
        experience=behaviour,
        steps=300,
        debug=True,
    )
    weights, errors = runs.weights()[-1], []
    for k, question in enumerate(QUESTIONS):
        cells, away = zip(*list(distances(question).items())[1:], strict=True)
        estimates = np.array([tiles(cell) for cell in cells]) @ weights[k]
        np.testing.assert_allclose(runs.family().values(weights, cells)[k], estimates)
        squares = (estimates - 0.9 ** (np.array(away) - 1)) ** 2
        errors.append(np.average(squares, weights=d[list(map(floor.index, cells))]) ** 0.5)
    assert weights.any() and runs.returns()[0, 0, -1, 0] == pytest.approx(np.mean(errors), rel=1e-6)
    assert runs.returns()[0, 0, 0, 0] == pytest.approx(at_zero, abs=1e-4)


def test_each_prediction_keeps_its_own_metrics_and_parts():
    runs = train("rooms", learner("tdc"), **ROOMS, experience="uniform", steps=400, debug=True)
    table, cells = runs.metrics(), list(map(tuple, runs.experience()["observation"]))
    for number, question in enumerate(QUESTIONS, 1):
        learned = table[f"td_error_{number}".removesuffix("_1")].notna()
        assert learned.tolist() == [bool(distances(question).get(cell)) for cell in cells]
    assert table["td_error"].isna().any()
    np.testing.assert_array_equal(runs.weights(part="critic"), runs.weights())
    corrected = runs.weights(part="critic.h")[-1].any(axis=1)
    assert corrected.tolist() == runs.weights()[-1].any(axis=1).tolist() != [corrected[0]] * 8


PLUGIN = """
from pipeline.plugin import Environment, Space, Target

class Ahead(Target):
    name = "ahead"
    count = 3
    top: float = 0.9

    def fill(self, k, observation, probabilities):
        probabilities[0], probabilities[1] = 1 - 0.2 * k, 0.2 * k

    def cumulant(self, k, observation, action, reward, next_observation):
        return reward + k * (next_observation[0] - action)

    def discount(self, k, observation, action, next_observation):
        return 0.0 if next_observation[0] == 3 + k else self.top - 0.1 * k * action

    def interest(self, k, observation):
        return 0.5 * ((observation[0] + k) % 3)

class Uncounted(Ahead):
    name, count = "uncounted", 0

class Skewed(Ahead):
    name, count = "skewed", 7

class Crowd(Ahead):
    name, count = "crowd", 10**6

class Bored(Ahead):
    name = "bored"
    def interest(self, k, observation):
        return 0.0

class Line(Environment):
    name, actions, space = "line", 2, Space((0,), (7,), discrete=True)
    def start(self, rng):
        return (float(int(4 * rng.random())),)
    def step(self, state, action, noise):
        s = state[0]
        return (min(s + 1 - action, 7.0),), 1.0 * (s == 7 and action == 0), s == 7 or action == 1
"""
AHEAD = TABLES | {"predict": "ahead", "debug": True}


@pytest.fixture
def plugin(forget_plugins):
    Path("mine.py").write_text(PLUGIN)
    pipeline.load_plugins("mine.py")


@pytest.mark.parametrize("critic", CRITICS)
@pytest.mark.usefixtures("plugin")
def test_every_critic_serves_a_users_predictions(critic):
    runs = train(CHAIN, learner(critic), **AHEAD, evaluation={"objectives": []})
    for k, weights in enumerate(runs.weights()[-1]):
        expected = dense.general_prediction(
            runs.experience(), lambda seen: ROWS[int(seen[0])], lambda _, k=k: [1 - 0.2 * k, 0.2 * k],
            lambda row, k=k: row["reward"] + k * (row["next_observation"][0] - row["action"]),
            lambda row, k=k: (row["next_observation"][0] != 3 + k) * (0.9 - 0.1 * k * row["action"]),
            lambda row, k=k: 0.5 * ((row["observation"][0] + k) % 3), learner(critic),
        )  # fmt: skip
        assert_close(weights, expected)


def ahead_on_collision():
    """For each prediction, the expected cumulants, the discounted transitions and the shares."""
    d = np.array([0.8 ** (s - np.arange(min(s, 3) + 1)) @ np.ones(min(s, 3) + 1) for s in range(8)])
    for k in range(3):
        on, s = 1 - 0.2 * k, np.arange(8)
        cumulants = on * ((s == 7) + k * np.minimum(s + 1, 7)) + (1 - on) * k * (s - 1)
        shares = d * ((s + k) % 3)
        yield cumulants, np.diag(on * 0.9 * (s[1:] != 3 + k), 1), shares / shares.sum()


@pytest.mark.usefixtures("plugin")
def test_both_errors_weight_each_prediction_by_its_interest():
    runs = train("collision", learner("td"), **AHEAD, evaluation=BOTH)
    errors = []
    for w, (c, p, shares) in zip(runs.weights()[-1], ahead_on_collision(), strict=True):
        v, root = ROWS @ w, np.sqrt(shares)
        fit = np.linalg.lstsq(root[:, None] * ROWS, root * (c + p @ v - v), rcond=None)[0]
        gaps = v - np.linalg.solve(np.eye(8) - p, c), ROWS @ fit
        errors.append([np.linalg.norm(root * gap) for gap in gaps])
    found = [runs.returns(name)[0, 0, -1, 0] for name in BOTH["objectives"]]
    assert found == pytest.approx(np.mean(errors, axis=0), rel=1e-6)


@pytest.mark.slow
@pytest.mark.usefixtures("plugin")
def test_without_a_table_rollouts_find_the_same_error():
    keys = AHEAD | {"debug": False, "evaluation": {"states": 2000, "episodes": 200}}
    exact, sampled = (train(world, learner("td"), **keys) for world in ("collision", "line"))
    assert sampled.returns()[0, 0, 0, 0] == pytest.approx(exact.returns()[0, 0, 0, 0], rel=0.03)


@pytest.mark.slow
@pytest.mark.usefixtures("plugin")
def test_an_edit_to_a_users_target_is_learned_again_and_widths_agree():
    section = TABLES | {"environment": CHAIN, "predict": "ahead", "features": "one_hot", "runs": 8}
    stored = []
    for text, sizes in itertools.product(
        [PLUGIN, PLUGIN.replace("0.5 *", "2 *")], [[], [0.1, 0.2]]
    ):
        Path("mine.py").write_text(text)
        learners = {"etd": learner("etd", alpha_critic=[0.02, *sizes])}
        study = studies.run(
            section | {"learners": learners}, plugins=["mine.py"], results=f"r{len(sizes)}"
        )
        stored.append(study["etd"].weights(0, 7)[-1].tobytes())
    assert stored[0] == stored[1] != stored[2] == stored[3]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"predict": "uncounted"}, "`count` gives 0; it should give a whole number"),
        ({"predict": "crowd"}, "too many predictions: 1,000,000"),
        ({"predict": "skewed"}, r"prediction 6 of skewed gave the policy \[-0.2"),
        ({"predict": {"name": "ahead", "top": 1.5}}, "0 of ahead gave the discount 1.5 at"),
        ({"predict": "bored"}, "has an interest of 0 in all states"),
        ({"predict": "doors"}, "doors is for the environment rooms, and this is collision"),
        ({"predict": "dors"}, "unknown name 'dors'.*doors"),
        ({"experience": "online"}, "give ahead a behaviour"),
        ({"experience": "high_variance"}, "is for the environment rooms"),
        ({"features": "rooms_tiles"}, "cells of an 11 x 11 grid"),
    ],
)
@pytest.mark.usefixtures("plugin")
def test_mistakes_are_named(keys, message):
    with pytest.raises(UserError, match=message):
        train("collision", learner("td"), **AHEAD | keys).returns()
