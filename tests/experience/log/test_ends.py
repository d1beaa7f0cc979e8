"""Whatever a table leaves out or adds, it gives the transitions that really happened."""

import gymnasium
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.errors import UserError
from pipeline.experience import continuity
from pipeline.experience.log import spool, timeline
from tests import logs

FLAGS = ["terminated", "truncated"]
NEXT = ["next_observation_0", "next_observation_1"]
ROWS = logs.random_rows(80)


def read(table, **log):
    table.to_csv("log.csv", index=False)
    return logs.read("log.csv", **{"actions": [0, 1, 2]} | log)


def without_next(rows):
    """What can be learned from, if the observation that ends an episode is not known."""
    rows = rows.copy()
    rows["next_observation"][rows["terminated"]] = rows["observation"][rows["terminated"]]
    cut = rows["truncated"].copy()
    rows["truncated"][:-1] |= cut[1:] & ~rows["terminated"][:-1]
    return rows[~cut]


@given(st.integers(0, 1000))
def test_no_next_observations(seed):
    rows = logs.random_rows(60, seed)
    logs.assert_same(read(logs.frame(rows).drop(columns=NEXT)), without_next(rows))


def test_next_observations_may_be_empty_only_at_an_end():
    table = logs.frame(ROWS)
    table.loc[continuity.ends(ROWS), NEXT] = np.nan
    logs.assert_same(read(table), without_next(ROWS))
    table.loc[row := continuity.ends(ROWS).argmin(), NEXT] = np.nan
    with pytest.raises(UserError, match=f"line {row + 2}: the next observation is NaN or empty"):
        read(table)


@pytest.mark.parametrize("marked", ["empty action", "is_last"])
def test_a_last_row_with_only_the_final_observation(marked):
    table = logs.frame(ROWS)
    last = table[continuity.ends(ROWS)].assign(reward=0.0, is_last=True)
    last[["observation_0", "observation_1"]] = last[NEXT].to_numpy()
    table = table.assign(terminated=False, truncated=False, is_last=False)
    if marked == "empty action":
        last["action"] = np.nan
    table = pd.concat([table, last]).sort_index(kind="stable")
    found = read(table.drop(columns=[*NEXT, "truncated" if marked == "is_last" else "is_last"]))
    expected = ROWS.copy()
    expected["next_observation"][ROWS["terminated"]] = found["next_observation"][ROWS["terminated"]]
    logs.assert_same(found, expected)


def test_an_action_may_not_be_missing_elsewhere():
    table = logs.frame(ROWS).drop(columns=NEXT).astype({"action": float})
    table.loc[row := ROWS["terminated"].argmax(), "action"] = np.nan
    with pytest.raises(UserError, match=f"line {row + 2}: action is NaN or empty"):
        read(table)


def test_no_truncated_column():
    expected = ROWS.copy()
    expected["truncated"][-1] = False
    logs.assert_same(read(logs.frame(ROWS).drop(columns="truncated")), expected)


def test_done():
    table = logs.frame(ROWS).assign(done=continuity.ends(ROWS))
    for flag in FLAGS:
        logs.assert_same(read(table.drop(columns=flag)), ROWS)
    table = table.drop(columns=FLAGS)
    with pytest.raises(UserError, match="done cannot tell.*ends: terminated"):
        read(table)
    for flag, other in (FLAGS, FLAGS[::-1]):
        for said in ({"ends": flag}, {"columns": {flag: "done"}}):
            found = read(table, **said)
            assert (found[flag] == table.done).all() and not found[other].any()
    steps = np.concatenate([np.arange(len(one)) + 1 for one in continuity.episodes(ROWS)])
    found = read(table, time_limit=int(steps.max()))
    assert (found["truncated"] == (steps == steps.max())).all()
    assert (continuity.ends(found) == table.done).all()


@given(st.integers(0, 1000), st.sampled_from([int, "patient {}".format, lambda n: 2**60 + n]))
def test_episodes_in_any_order_of_rows(seed, named):
    rows, rng = logs.random_rows(60, seed), np.random.default_rng(seed)
    episode = continuity.episode_numbers(rows)
    table = logs.frame(rows).assign(episode=[named(int(n)) for n in episode], step=np.arange(60))
    firsts = continuity.firsts(rows)
    order = np.r_[firsts, rng.permutation(np.setdiff1d(np.arange(60), firsts))]
    logs.assert_same(read(table.iloc[order].drop(columns="truncated")), rows)
    by_time = np.argsort(np.arange(60) - firsts[episode], kind="stable")
    logs.assert_same(read(table.iloc[by_time].drop(columns="step")), rows)


def test_ids_that_are_used_again_join_nothing():
    table = logs.frame(ROWS).assign(episode=continuity.episode_numbers(ROWS) % 3)
    logs.assert_same(read(table), ROWS)
    logs.assert_same(read(table.drop(columns="truncated")), ROWS)
    with pytest.raises(UserError, match="id comes back after other rows"):
        read(table.drop(columns=["truncated", *NEXT]))


def test_ids_alone_end_episodes_as_the_user_says():
    table = logs.frame(ROWS).assign(patient=continuity.episode_numbers(ROWS)).drop(columns=FLAGS)
    for ends, flag in ((None, "terminated"), ("truncated", "truncated")):
        found = read(table, columns={"episode": "patient"}, ends=ends)
        assert (found[flag] == continuity.ends(ROWS)).all()


def test_a_large_log_goes_through_a_file(monkeypatch):
    monkeypatch.setattr(spool, "MEMORY_BYTES", 1000)
    monkeypatch.setattr(timeline, "PIECE_BYTES", 500)
    logs.assert_same(read(logs.frame(ROWS).drop(columns=NEXT)), without_next(ROWS))


def vector_log(name, mode, steps=400):
    """Three environments that write in turn, and for each row whether it is a transition."""
    mode = gymnasium.vector.AutoresetMode[mode.upper()]
    limit = {"MountainCar-v0": 30, "FrozenLake-v1": 8}.get(name, 25)
    envs = gymnasium.make_vec(
        name, 3, "sync", vector_kwargs={"autoreset_mode": mode}, max_episode_steps=limit
    )
    envs.action_space.seed(0)
    rows = np.zeros((steps, 3), logs.transition_dtype(np.size(envs.reset(seed=0)[0]) // 3))
    seen, real = envs.reset(seed=0)[0], np.ones((steps + 1, 3), bool)
    for t, row in enumerate(rows):
        row["observation"], row["action"] = seen.reshape(3, -1), envs.action_space.sample()
        seen, row["reward"], row["terminated"], row["truncated"], _ = envs.step(row["action"])
        row["next_observation"], row["behaviour_probability"] = seen.reshape(3, -1), 0.5
        real[t + 1] = ~continuity.ends(row) | (mode.name == "SAME_STEP")
    return rows, real[:-1]


@pytest.mark.parametrize("name", ["CartPole-v1", "MountainCar-v0", "FrozenLake-v1", "Taxi-v4"])
@pytest.mark.parametrize("mode", ["next_step", "same_step"])
@pytest.mark.parametrize("column", [False, True])
def test_gymnasiums_vector_environments(name, mode, column):
    name = name if name in gymnasium.registry else "Taxi-v3"
    rows, real = vector_log(name, mode)
    table = logs.frame(rows.ravel())
    found = read(table.assign(env_id=table.index % 3) if column else table, actions=None)
    if mode == "same_step":
        real &= rows["terminated"] | ~rows["truncated"]
    expected = rows.T[real.T]
    logs.assert_same(found, expected, without=["truncated"])
    assert not len(continuity.unmarked_breaks(found))


def test_a_task_that_goes_on_past_a_cut_is_left_alone():
    rng = np.random.default_rng(0)
    for walk in (rng.normal(size=(2001, 2)).cumsum(axis=0), rng.integers(3, size=(2001, 2))):
        rows = logs.random_rows(2000)
        rows["observation"], rows["next_observation"] = walk[:-1], walk[1:]
        rows["terminated"], rows["truncated"] = False, np.arange(2000) % 50 == 49
        rows["reward"] = 0
        logs.assert_same(read(logs.frame(rows)), rows)


def test_resets_that_are_not_certain_are_refused_by_name():
    rows, real = vector_log("CartPole-v1", "next_step")
    table = logs.frame(rows[:, 0])
    table = table.drop(columns=[name for name in table if name.startswith("next")])
    with pytest.raises(UserError, match="autoreset: next_step"):
        read(table)
    found = read(table, autoreset="next_step")
    np.testing.assert_array_equal(
        found["observation"], rows["observation"][real[:, 0], 0][: len(found)]
    )
    with pytest.raises(UserError, match="with `autoreset: next_step` this row would"):
        read(logs.frame(ROWS), autoreset="next_step")
