"""Continuous actions, and how they are told from discrete ones."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pipeline.config.reading import read_config
from pipeline.errors import UserError
from pipeline.experience.formats import in_memory
from pipeline.experience.formats.array_log import PADDING
from tests import logs
from tests.studies import write_config

PROBABILITY = "behaviour_probability"
GAUSSIAN = {"name": "gaussian", "mean": 0, "sd": 1}


def bandit(actions, **columns):
    table = {"observation": np.arange(len(actions)) % 2, "action": actions, "reward": 1.0}
    pd.DataFrame(table | {"terminated": 1} | columns).to_csv("log.csv", index=False)
    return "log.csv"


@pytest.mark.parametrize("dimensions", [1, 3])
@pytest.mark.parametrize(
    "form", ["csv", "parquet", "npz", "npy", "jsonl", "h5", "text cells", "list cells"]
)
def test_every_format_gives_the_same_bits(form, dimensions):
    rows, path = logs.random_rows(box=dimensions), f"log.{form}"
    cells = pd.DataFrame({name: rows[name].tolist() for name in logs.FIELDS})
    if form == "npy":
        padded = np.r_[rows, rows[:3]].astype(rows.dtype)
        padded["action"][-3:] = PADDING
        np.save(path, padded)
    elif form == "jsonl":
        with open(path, "w") as file:
            file.writelines(json.dumps(row) + "\n" for row in cells.to_dict("records"))
    elif form == "h5":
        with pytest.importorskip("h5py").File(path, "w") as file:
            file.update({name: rows[name] for name in logs.FIELDS})
    elif form == "text cells":
        cells.to_csv(path := "log.csv", index=False)
    elif form == "list cells":
        cells.to_parquet(path := "log.parquet")
    else:
        logs.write(path, rows)
    logs.assert_same(logs.read(path), rows)
    box = logs.source([path]).environment.action_box
    np.testing.assert_array_equal(
        [box.low, box.high], [rows["action"].min(axis=0), rows["action"].max(axis=0)]
    )


def test_own_columns_name_the_dimensions_and_log_densities_may_be_positive():
    rows = logs.random_rows(box=2)
    table = logs.frame(rows).rename(columns={"action_0": "steer", "action_1": "gas"})
    table["log_prob"] = np.log(table.pop(PROBABILITY))
    held, columns = in_memory.hold(table), {"action": ["steer", "gas"]}
    found = logs.read(held.name, columns=columns)
    logs.assert_same(found, rows, without=[PROBABILITY])
    np.testing.assert_allclose(found[PROBABILITY], rows[PROBABILITY])
    assert logs.source([held.name], columns=columns).environment.action_box.names == (
        "steer",
        "gas",
    )


def test_a_last_row_without_an_action_gives_the_final_observation():
    with open("log.csv", "w") as file:
        file.write("episode,obs,act_1,act_2,reward\n1,0.5,0.1,-2,1\n1,0.7,0.3,4,2\n1,0.9,,,\n")
    rows = logs.read("log.csv")
    assert rows["action"].tolist() == [[0.1, -2], [0.3, 4]]
    assert rows["next_observation"].tolist() == [[0.7], [0.9]]


@given(st.lists(st.integers(-1000, 1000), min_size=1, max_size=60))
def test_whole_numbers_stay_discrete_even_written_as_floats(actions):
    log = logs.source([bandit(np.array(actions, float), action_0=0.25, action_1=0.75)])
    assert not log.environment.continuous_actions and log.environment.actions == len(set(actions))


@pytest.mark.parametrize(
    "actions", [[0, 1, 1.5, 2], [0.5, 1, 1.5] * 9, [*range(100), 2.5, 3.5], [0.25, 0.75] * 2]
)
def test_a_doubt_is_refused_until_the_user_says_which(actions):
    path = bandit(actions)
    with pytest.raises(UserError, match=r"log.csv, line \d+: action is \d\.\d+;.*continuous: true"):
        logs.read(path)
    assert logs.read(path, continuous=True)["action"][:, 0].tolist() == actions
    for stated in ({"continuous": False}, {"actions": sorted(set(map(float, actions)))[::-1]}):
        labelled = logs.source([path], **stated).environment.gymnasium_action
        assert list(map(labelled, logs.read(path, **stated)["action"])) == actions


def test_whole_numbers_are_continuous_where_the_environment_or_the_user_says_so():
    path = bandit([1, -1, 0], **{PROBABILITY: 2.5})
    for stated in ({"continuous": True}, {"environment": "aliased_continuous"}):
        assert logs.read(path, **stated)["action"].tolist() == [[1], [-1], [0]]
    with pytest.raises(UserError, match=r"line 2: behaviour_probability is 2.5.*at most 1.*contin"):
        logs.read(path)


def test_a_stated_behaviour_gives_the_densities_and_must_agree_with_logged_ones():
    rows = logs.random_rows(box=2)
    policy = {"name": "gaussian", "mean": [0, 1], "sd": [0.5, 2]}
    found = logs.read(logs.write("bare.csv", rows, [PROBABILITY]), policy=policy)
    expected = stats.multivariate_normal([0, 1], [0.25, 4]).pdf(rows["action"])
    np.testing.assert_allclose(found[PROBABILITY], expected)
    logs.read(logs.write("log.csv", found), policy=policy)
    with pytest.raises(UserError, match="as `policy` states"):
        logs.read("log.csv", policy=GAUSSIAN)


@pytest.mark.parametrize(("limit", "decimals", "warned"), [(9, 9, 0), (9, 1, 0), (2, 9, 1)])
def test_clipped_actions_have_no_density(limit, decimals, warned):
    drawn = np.random.default_rng(0).normal(size=2000).round(decimals)
    log = logs.source([bandit(drawn.clip(-limit, limit))], policy=GAUSSIAN)
    assert sum("as if they were clipped" in line for line in log.inventory({}).warnings) == warned


@pytest.mark.parametrize(
    ("experience", "keys", "message"),
    [
        ({}, {"environment": "mountain_car"}, "action has 2 values.*mountain_car are discrete"),
        ({}, {"environment": {"name": "unknown", "low": [0, 0], "high": [1, 1]}}, "give `actions`"),
        ({"files": ["wide.csv"]}, {"environment": "pendulum"}, "2 dimensions, but those of pendulum"),
        ({"files": ["whole.csv"]}, {}, "action has 2 values in each row.*continuous: true"),
        ({"files": ["log.csv", "discrete.csv"]}, {}, "2 dimensions in run 0 .* discrete in run 1"),
        (
            {"test_files": ["discrete.csv"]}, {"evaluation": {"objectives": ["weighted_is"]}},
            "action has 1 dimensions, but those of unknown have 2",
        ),
        ({"files": ["gap.csv"]}, {}, "line 5: action_1 is NaN or empty"),
        ({"files": ["words.csv"], "continuous": True}, {}, r"actions are words \(left"),
        ({"files": ["discrete.csv"], "continuous": True}, {"environment": "mountain_car"}, "are discrete"),
        ({"actions": [0, 1], "continuous": True}, {}, "`actions` lists discrete actions"),
        ({"estimate_policy": True}, {}, "`estimate_policy` counts discrete actions"),
        ({"files": ["bare.csv"]}, {"evaluation": {"objectives": ["weighted_is"]}}, "name: gaussian"),
        ({}, {"evaluation": {"objectives": ["weighted_is"], "greedy": True}}, "greedy: false"),
        ({}, {"evaluation": {"objectives": ["fqe"]}}, "fqe needs discrete actions.*weighted_is"),
        ({}, {"evaluation": {"objectives": ["doubly_robust"]}}, "doubly_robust needs discrete"),
    ],
)  # fmt: skip
def test_what_cannot_work_is_refused_before_any_work(experience, keys, message):
    pytest.importorskip("equinox")
    rows = logs.random_rows(box=2)
    table = logs.frame(rows)
    logs.write("log.csv", rows), logs.write("bare.csv", rows, [PROBABILITY])
    logs.write("discrete.csv", logs.random_rows())
    logs.write("wide.csv", logs.random_rows(dimensions=3, box=2))
    table.round({"action_0": 0, "action_1": 0}).to_csv("whole.csv", index=False)
    table.assign(action_1=table["action_1"].drop(3)).to_csv("gap.csv", index=False)
    table.assign(action="left").to_csv("words.csv", index=False)
    section = {
        "experience": {"name": "log", "files": ["log.csv"]} | experience,
        "learners": {"cloning": {"name": "cloning"}},
    }
    with pytest.raises(UserError, match=message):
        read_config(write_config(section | keys))
