"""Names of columns, cells that hold words or vectors, and files of other kinds."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pipeline.errors import UserError
from pipeline.experience import continuity
from pipeline.experience.formats.columns import locate
from tests import logs


@pytest.mark.parametrize(
    "header, observation, following",
    [
        ("s a r sp", "s", "sp"),
        ("s a r s2", "s", "s2"),
        ("State Action Reward nextState", "State", "nextState"),
        ("obs obs2 act rew", "obs", "obs2"),
        ("obs2 obs1 obs0 action reward", "obs0 obs1 obs2", ""),
        ("obs[1] obs[2] a r next_obs[1] next_obs[2]", "obs[1] obs[2]", "next_obs[1] next_obs[2]"),
        ("obs_x obs_y action reward next_obs_y next_obs_x", "obs_x obs_y", "next_obs_x next_obs_y"),
        ("observation_0 state action a reward r", "observation_0", ""),
    ],
)  # fmt: skip
def test_usual_names(header, observation, following):
    found = locate(header.split(), {}, "log")
    assert found["observation"] == observation.split()
    assert found.get("next_observation", []) == following.split()


@pytest.mark.parametrize(
    "header, named, message",
    [
        ("obs state action reward", {}, "obs and state could each be the observation"),
        ("obs action reward", {"reward": "pay"}, "gives 'pay' for reward, and no columns"),
        ("obs action reward", {"rewrd": "reward"}, "Did you mean 'reward'"),
        ("obs action reward reward", {}, "2 columns are named reward"),
        ("state_id action reward", {}, "no column for observation among: state_id"),
    ],
)
def test_unclear_names(header, named, message):
    with pytest.raises(UserError, match=message):
        locate(header.split(), named, "log")


def test_a_column_can_be_left_unread():
    assert "episode" not in locate(["s", "a", "r", "episode"], {"episode": None}, "log")


def bandit(observations, taken=(0, 1), path="log.csv", **log):
    table = pd.DataFrame({"obs": observations, "action": taken, "reward": 0.5})
    if path.endswith("csv"):
        table.to_csv(path, index=False)
    else:
        table.to_json(path, orient="records", lines=path.endswith("l"))
    return logs.source([path], one_step=True, **log)


def observations(source):
    return next(source.rows(0, 0, 9))["observation"].tolist()


@pytest.mark.parametrize(
    "cell",
    [
        "[0.5 -1. ]", "[0.5, -1]", "(0.5, -1.0)", "[[ 5.e-01]\n [-1.e+00]]", "tensor([ 0.5000, -1.0000])",
        "array([ 0.5, -1. ], dtype=float32)", "[np.float64(0.5), np.float64(-1.0)]",
    ],
)  # fmt: skip
def test_vectors_in_cells(cell):
    assert observations(bandit([cell, "[1 2]"])) == [[0.5, -1], [1, 2]]


@pytest.mark.parametrize(
    "cells, message",
    [
        (["[1 2]", "[1 ... 2]"], "line 3: obs is '\\[1 ... 2\\]'"),
        (["[1 2]", "[0,5 0,25]"], "line 3: obs is .* with decimal points"),
        (["[1 2 3]", "[1 2]"], "line 2: obs has 3 values; it must have 2"),
        (["3", "three"], "line 3: obs is 'three'"),
        (["low", "N/A"], "line 3: obs is NaN or empty"),
        (["low", "Low"], "both 'Low' and 'low'"),
        (["low risk", "low\xa0risk"], "spell them alike"),
    ],
)
def test_cells_that_could_be_misread(cells, message):
    with pytest.raises(UserError, match=message):
        bandit(cells)


@pytest.mark.parametrize("actions", [(3, -1), ("up", "None"), (2, 0)])
def test_only_logged_actions_exist(actions):
    source = bandit([0, 1], actions)
    assert source.environment.actions == 2
    taken = next(source.rows(0, 0, 9))["action"]
    assert tuple(map(source.environment.gymnasium_action, taken)) == actions


def test_labels_can_be_given_to_a_simulators_actions():
    with pytest.raises(UserError, match="line 2: action is 'right'.*`actions: "):
        bandit([0, 1], ("right", "left"), environment="aliased_states")
    source = bandit(
        [0, 1], ("right", "left"), environment="aliased_states", actions=["left", "right"]
    )
    assert next(source.rows(0, 0, 9))["action"].tolist() == [1, 0]


@pytest.mark.parametrize("path", ["log.json", "log.jsonl"])
def test_json(path):
    assert observations(bandit([[1, 2.5], [3, 4]], path=path)) == [[1, 2.5], [3, 4]]


def test_json_keys_that_are_nested_or_come_late():
    row = '{"s": 0, "a": 0, "r": 1, "terminated": true, "info": {"action_logp": -1}}\n'
    Path("log.jsonl").write_text(row * 3)
    assert (logs.read("log.jsonl")["behaviour_probability"] == np.exp(-1)).all()
    Path("log.jsonl").write_text(row * 3000 + row.replace("{", '{"truncated": true, ', 1))
    with pytest.raises(UserError, match="line 1: truncated is NaN or empty"):
        logs.read("log.jsonl")
    Path("log.jsonl").write_text(row + row[:20])
    with pytest.raises(UserError, match="line 2: .* one JSON object on each line"):
        logs.read("log.jsonl")


@pytest.mark.parametrize(
    "path, message",
    [
        ("log.xlsx", "a spreadsheet; save"),
        ("log.pkl.gz", "a pickle"),
        ("log.npz.gz", "unpack it first"),
    ],
)
def test_other_kinds_are_told_what_they_are(path, message):
    Path(path).touch()
    with pytest.raises(UserError, match=message):
        logs.read(path)


def test_columns_s0_to_s33_are_an_observation():
    own, following = ([f"{stem}{d}" for d in range(34)] for stem in ("s", "ns"))
    found = locate([*sorted(own), "a0", "a1", "a2", "r", *following], {}, "log")
    assert (found["observation"], found["next_observation"]) == (own, following)
    assert found["action"] == ["a0", "a1", "a2"]
    with pytest.raises(UserError, match="no column for observation"):
        locate(["s0", "a", "r", "s1"], {}, "log")


def test_a_dict_of_the_users_columns_keeps_their_order():
    Path("log.csv").write_text('speed,place,a,r\n"[1, 2]",3,0,1\n"[2, 3]",4,1,1\n')
    source = logs.source(["log.csv"], columns={"observation": ["speed", "place"]}, one_step=True)
    assert source.environment.numbered({"place": 3, "speed": [1, 2]}) == [1, 2, 3]
    with pytest.raises(UserError, match="lacks one of the log's speed, place"):
        source.environment.numbered({"place": 3})


@pytest.mark.parametrize("layout", ["batches", "episodes", "columns"])
def test_json_objects_that_hold_many_steps(layout):
    rows = logs.random_rows()
    parts = {"batches": np.split(rows, [7, 8, 30]), "columns": [rows]}
    with open("log.json", "w") as file:
        for part in parts.get(layout, continuity.episodes(rows)):
            line = {name: part[name].tolist() for name in logs.FIELDS}
            if layout == "episodes":
                line["observation"].append(line.pop("next_observation")[-1])
                line |= {flag: line[flag][-1] for flag in ("terminated", "truncated")}
            print(json.dumps(line), file=file)
    logs.assert_same(logs.read("log.json"), rows)


def test_json_lines_without_flags_are_an_episode_each():
    lines = [{"obs": [0] * n, "action": [1] * n, "reward": [1] * n} for n in (3, 1, 2)]
    Path("log.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert logs.read("log.jsonl")["terminated"].tolist() == [0, 0, 1, 1, 0, 1]
    Path("log.jsonl").write_text("\n".join(map(json.dumps, [*lines, lines[0] | {"obs": "BCJN"}])))
    with pytest.raises(UserError, match="line 4: obs is 'BCJN'; in a batch of 3"):
        logs.read("log.jsonl")


def test_a_vector_of_rewards_is_no_batch():
    line = {"obs": [0, 1], "action": [0.5, 1], "reward": [1, 2], "terminated": True}
    Path("log.jsonl").write_text(f"{json.dumps(line)}\n" * 3)
    with pytest.raises(UserError, match="reward has 2 values in each row"):
        logs.read("log.jsonl")
