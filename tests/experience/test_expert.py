from pathlib import Path

import numpy as np
import pytest

from pipeline.errors import UserError
from tests import studies

Q = {"q": {"name": "q_learning", "alpha": 0.1, "gamma": 0.9, "features": "identity"}}


def demonstrations(view, stage="generate", **changes):
    environment = {"name": "sandbox", "rows": 3, "columns": 8, "observation": view}
    section = {"environment": environment, "experience": "expert", "features": None, "learners": Q}
    sizes = {"runs": 1, "steps": 6000, "checkpoint_every": 6000}
    return studies.run(studies.small(**section | sizes | changes), stage, name=view)


def test_the_expert_is_uniform_over_the_moves_that_shorten_the_way():
    study = demonstrations("coordinates")
    rows = study.experience(0)
    cells = np.rint(rows["observation"][:, :4] * [3, 8, 3, 8])
    way = cells[:, 2:] - cells[:, :2]
    after = abs(way[:, None] - [(0, 1), (0, -1), (1, 0), (-1, 0)]).sum(axis=2)
    shortens = after < abs(way).sum(axis=1, keepdims=True)
    expected = shortens / shortens.sum(axis=1, keepdims=True)
    np.testing.assert_array_equal(rows["action_probabilities"], expected)
    np.testing.assert_array_equal(study.experiment.source.behaviour(rows["observation"]), expected)
    assert shortens[np.arange(len(rows)), rows["action"]].all()
    np.testing.assert_array_equal(rows["terminated"], abs(way).sum(axis=1) == 1)
    choice = rows["action"][shortens.sum(axis=1) == 2]
    assert abs((choice < 2).mean() - 0.5) < 2 / len(choice) ** 0.5
    assert np.isnan(rows["behaviour_probability"]).all()


@pytest.mark.parametrize("view", ["planes", "image", "index"])
def test_it_acts_alike_whatever_is_seen(view):
    ours, theirs = (demonstrations(name).experience(0) for name in (view, "coordinates"))
    for field in ("action", "action_probabilities", "reward", "terminated"):
        np.testing.assert_array_equal(ours[field], theirs[field])


def test_an_environment_of_the_users_can_have_an_expert():
    Path("line.py").write_text(
        """
from pipeline.environments.base import Environment
from pipeline.spaces import Space

class Line(Environment):
    name = "line_with_expert"
    actions = 2
    space = Space((-3.0,), (3.0,))

    def start(self, rng):
        return (3.0 if rng.random() < 0.5 else -3.0,)

    def step(self, state, action, noise):
        place = state[0] + 2.0 * action - 1.0
        return (place,), -1.0, place == 0.0

    def expert(self, state, chances):
        chances[0] = 1.0 if state[0] > 0 else 0.0
        chances[1] = 1.0 - chances[0]
"""
    )
    section = studies.small(environment="line_with_expert", experience="expert", learners=Q)
    rows = studies.run(section, "generate", plugins=["line.py"]).experience(0)
    np.testing.assert_array_equal(rows["action"], rows["observation"][:, 0] < 0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"environment": "mountain_car"}, "mountain_car has no expert; choose sandbox"),
        (
            {"learners": {"ace": studies.ACE | {"features": "identity"}}},
            "ace needs the behaviour's probability.*expert does not have",
        ),
    ],
)
def test_what_cannot_work_is_refused(changes, message):
    with pytest.raises(UserError, match=message):
        demonstrations("coordinates", **changes)
