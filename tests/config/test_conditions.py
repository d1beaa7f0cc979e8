"""`vary` against the same experiments written out one by one. Nothing here learns."""

import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.config import folders
from pipeline.config.reading import read_config
from pipeline.config.vary import Condition
from pipeline.errors import UserError
from tests import studies


def read(vary, **keys):
    return read_config(studies.write_config(studies.small(vary=vary, **keys)))


@given(st.permutations(["environment.time_limit", "experience.policy", "learners.a.b.lambda"]))
def test_each_condition_is_the_experiment_that_one_would_write(order):
    lists = {
        "environment.time_limit": [50, 20],
        "experience.policy": ["energy_pumping", [0.5, 0.25, 0.25]],
        "learners.a.b.lambda": [0, 0.5],
    }
    varied = read({key: lists[key] for key in order}, learners={"a.b": studies.ACE})
    expected = [dict(zip(order, row)) for row in itertools.product(*map(lists.get, order))]  # noqa: B905
    assert list(varied.varied["study"].values()) == expected
    for name, values in varied.varied["study"].items():
        plain = read(
            None,
            environment={"name": "mountain_car", "time_limit": values["environment.time_limit"]},
            experience=values["experience.policy"],
            learners={"a.b": studies.ACE | {"lambda": values["learners.a.b.lambda"]}},
        ).experiments["study"]
        assert varied.experiments[name].config == plain.config
        assert varied.experiments[name].inputs == plain.inputs
    label = "environment.time_limit=20,experience.policy=0.5_0.25_0.25,learners.a.b.lambda=0.5"
    assert f"study/{label}" in varied.experiments


def test_whole_sections_ranges_and_equal_values():
    vary = {
        "Environment.Time-Limit": [{"linspace": [10, 20, 2]}, 20.0],
        "environment": ["mountain_car", {"name": "puddle_world", "time_limit": 5}],
    }
    found = [e.config["environment"] for e in read(vary).experiments.values()]
    assert [(spec["time_limit"], spec["name"]) for spec in found] == list(
        itertools.product([10, 20], ["mountain_car", "puddle_world"])
    )


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | st.sampled_from([0.5, -1e-9, "1", "a", "A"])
    | st.text("a_/.=,{1 É", max_size=200),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=4,
)  # fmt: skip


@given(st.lists(VALUES, min_size=2, max_size=12, unique_by=lambda v: json.dumps(v, sort_keys=True)))
def test_any_values_get_safe_and_distinct_folders(values):
    labels = {Condition({"environment.kwargs.x": value}, {}, {}).label: 0 for value in values}
    assert len(folders.labelled(labels, (), "experiments")) == len(values)
    assert all("=" in label and not set("{}<> ") & set(label) for label in labels)


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ({"lambda": [0, 1]}, r"vary.lambda: unknown key 'lambda'.*learners.LABEL.lambda"),
        ({"seed": [0, 1]}, "vary.seed: unknown key"),
        ({"environment.time_limt": [5]}, r"vary.environment.time_limt\[0\]: .*'time_limit'"),
        ({"environment.time_limit": [5, -1]}, r"vary.environment.time_limit\[1\]: found -1"),
        ({"environment": {"time_limit": [5]}}, "Join nested keys with dots"),
        ({"steps": 5}, "vary.steps: found 5; it should be a list"),
        ({"steps": []}, "vary.steps: the list is empty"),
        ({"steps": {"uniform": [5, 9]}}, "conditions are not sampled"),
        ({"steps.count": [1]}, "steps is 600, so it has no keys"),
        ({"learners.ace.features.tilings": [2]}, "write `features` there too"),
        ({"steps": [5], "Steps": [6]}, "duplicate key"),
        ({"learners.acee.eta": [0, 1]}, "Did you mean 'ace'"),
        ({"learners": [{"a": studies.ACE}]}, "expected learners.LABEL.PARAMETER"),
        ({"experience.policy": [[0.5, 0.5]]}, r"where experience.policy is \[0.5, 0.5\]"),
        ({"environment": ["mountain_car", "acrobot"]}, "where environment is 'acrobot'.$"),
        ({"environment": ["mountain_car", "Mountain-Car"]}, "give the same experiment"),
        ({"steps": list(range(1, 21)), "runs": list(range(1, 12))}, "too many conditions.*220"),
        (["steps"], "vary: expected keys and values"),
    ],
)
def test_mistakes(vary, message):
    with pytest.raises(UserError, match=rf"^grid.yaml, line \d+, experiments.study.*{message}"):
        read(vary)


def test_a_key_that_every_learner_overrides_is_refused():
    learners = {"ace": studies.ACE | {"features": studies.TILES}}
    with pytest.raises(UserError, match="features.tilings: 2 and 4 give the same experiment"):
        read({"features.tilings": [2, 4]}, learners=learners)
