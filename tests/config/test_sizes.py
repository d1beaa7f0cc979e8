"""Sweeps that are too large are refused before they are written out."""

import pytest

from pipeline.config import checking
from pipeline.config.reading import read_config
from pipeline.errors import UserError
from tests.studies import small, write_config

Q = {"name": "q_learning", "gamma": 0.9, "alpha": 0.1}


def whole_numbers(first, count):
    return {"linspace": [first, first + count - 1, count]}


def schedule(steps):
    return {"learners": {"q": Q | {"alpha_schedule": {"name": "linear", "steps": steps}}}}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (schedule(whole_numbers(1, 900_000)), "names in a learner: 900,000"),
        (schedule([whole_numbers(1 + 1000 * n, 1000) for n in range(900)]), "names in a learner"),
        ({"vary": {"steps": whole_numbers(1, 900_000)}}, "conditions in an experiment: 900,000"),
        (
            {
                "vary": {"steps": whole_numbers(1, 200)},
                "learners": {
                    "q": Q | dict.fromkeys(Q.keys() - {"name"}, {"linspace": [0, 1, 1000]})
                },
            },
            "vary: too many settings in a config: 200,000,000",
        ),
    ],
)
def test_few_values_are_looked_at_before_the_refusal(changes, message, monkeypatch):
    looked_at, value = [], checking.value
    monkeypatch.setattr(checking, "value", lambda *given: looked_at.append(1) or value(*given))
    with pytest.raises(UserError, match=message):
        read_config(write_config(small(**changes)))
    assert len(looked_at) < 3000
