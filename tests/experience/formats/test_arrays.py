"""NPZ, NPY and Parquet."""

import itertools
import uuid
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from pipeline.errors import UserError
from pipeline.experience import continuity
from pipeline.experience.formats import array_log, parquet_log
from tests import logs

ROWS = logs.random_rows()
COLUMNS = {name: ROWS[name] for name in logs.FIELDS}
AUTHORS = [
    ("s_t", float, (2,)), ("a_t", int), ("r_tp1", float), ("s_tp1", float, (2,)), ("a_tp1", int),
    ("terminal", bool),
]  # fmt: skip


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    for module in (array_log, parquet_log):
        monkeypatch.setattr(module, "BATCH_CELLS", 60)


def sequences(rows):
    """Each episode's observations, with the one that it ends on."""
    seen = []
    for row in rows:
        seen += [row["observation"]] + [row["next_observation"]] * int(
            row["terminated"] or row["truncated"]
        )
    return np.array(seen)


@pytest.mark.parametrize("path", ["log.npz", "log.parquet"])
@given(st.integers(1, 60), st.integers(1, 12))
def test_round_trip(path, count, dimensions):
    rows = logs.random_rows(count, count, dimensions)
    logs.assert_same(logs.read_rows(logs.write(path, rows)), rows)


@pytest.mark.parametrize("path", ["log.npz", "log.parquet"])
def test_a_nan_observation_is_named(path):
    rows = ROWS.copy()
    rows["observation"][37, 1] = np.nan
    with pytest.raises(UserError, match=f"{path}, row 37: observation_1 is NaN"):
        logs.read(logs.write(path, rows))


@pytest.mark.parametrize("path", ["log.npz", "log.parquet", "log.npy"])
@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_file_cut_short_is_named(path, kept):
    np.save(path, ROWS) if path.endswith("npy") else logs.write(path, ROWS)
    whole = Path(path).read_bytes()
    Path(path).write_bytes(whole[: int(kept * len(whole))])
    with pytest.raises(UserError, match=f"{path} cannot be read as"):
        logs.read(path)


def test_npz_with_plural_names_and_any_layout():
    np.savez(
        "log.npz", observations=np.asfortranarray(ROWS["observation"]),
        next_observations=ROWS["next_observation"].reshape(-1, 1, 2).astype(">f8"),
        actions=ROWS["action"].astype(np.uint8)[:, None], rewards=ROWS["reward"],
        terminals=ROWS["terminated"].astype(np.float32), timeouts=ROWS["truncated"],
        infos=np.array([{}], object),
    )  # fmt: skip
    found = logs.read("log.npz")
    logs.assert_same(found, ROWS, without=["behaviour_probability"])
    assert np.isnan(found["behaviour_probability"]).all()


@given(st.integers(1, 60))
def test_npz_of_episodes_with_one_more_observation(count):
    rows = logs.random_rows(count, count)
    columns = {name: rows[name] for name in logs.FIELDS if name != "next_observation"}
    np.savez("log.npz", **columns | {"observation": sequences(rows)})
    logs.assert_same(logs.read_rows("log.npz"), rows)


@pytest.mark.parametrize(
    "change, message",
    [
        ({"reward": ROWS["reward"][1:]}, "reward has 49 rows, but action has 50"),
        ({"action": np.eye(3)[ROWS["action"]]}, "action has 3 values in each row"),
        ({"reward": ROWS["reward"] * 1j}, "reward is '"),
        ({"next_observation": ROWS["reward"]}, "next_observation has 1 dimensions"),
        ({"next_observation": None, "observation": sequences(ROWS)[1:]}, "observations, and there"),
        ({name: values[:0] for name, values in COLUMNS.items()}, "has no rows"),
    ],
)
def test_npz_faults(change, message):
    np.savez("log.npz", **{k: v for k, v in (COLUMNS | change).items() if v is not None})
    with pytest.raises(UserError, match=message):
        logs.read("log.npz")


class Witness:
    def __reduce__(self):
        return Path("unpickled").touch, ()


def test_pickles_stay_shut():
    np.savez("log.npz", **COLUMNS | {"reward": np.array([Witness()] * 50)})
    np.save("log.npy", np.array([(Witness(),)], [("s_t", object)]))
    for path in ("log.npz", "log.npy"):
        with pytest.raises(UserError, match="Python objects"):
            logs.read(path)
    assert not Path("unpickled").exists()


def test_the_authors_file_holds_a_run_in_each_row():
    runs = [logs.random_rows(seed=seed) for seed in range(3)]
    table = [
        [(*(row[n] for n in ("observation", "action", "reward", "next_observation")), 2,
          row["terminated"]) for row in rows]
        for rows in runs
    ]  # fmt: skip
    np.save("experience.npy", np.array(table, AUTHORS))
    assert logs.source(["experience.npy"]).inventory({}).lengths == [50] * 3
    for run, rows in enumerate(runs):
        rows["truncated"], rows["behaviour_probability"] = False, np.nan
        logs.assert_same(logs.read("experience.npy", run=run), rows)


def test_a_run_that_the_authors_script_never_finished_is_refused():
    table = np.zeros((2, 1500), AUTHORS)
    table["r_tp1"][0], table["r_tp1"][1, :400] = -1, -1
    np.save("experience.npy", table)
    with pytest.raises(UserError, match="run 1 ends in rows of zeros"):
        logs.read("experience.npy")


def test_stored_experience_is_a_log_and_a_plain_array_is_not():
    np.save("log.npy", ROWS)
    logs.assert_same(logs.read("log.npy"), ROWS)
    np.save("log.npy", np.zeros((4, 9)))
    with pytest.raises(UserError, match="is a structured array"):
        logs.read("log.npy")


def write_parquet(**changes):
    columns = {name: values.tolist() for name, values in COLUMNS.items()} | changes
    parquet.write_table(pa.table(columns), "log.parquet", row_group_size=17)
    return "log.parquet"


def test_parquet_observations_as_lists():
    fixed = pa.array(ROWS["observation"].tolist(), pa.list_(pa.float64(), 2))
    nested = ROWS["next_observation"][:, :, None].tolist()
    path = write_parquet(observation=fixed, next_observation=nested, note=["x"] * 50)
    logs.assert_same(logs.read(path), ROWS)


@pytest.mark.parametrize(
    "name, value, message",
    [
        ("observation", [1.0], "row 30: observation has 1 values; it must have 2"),
        ("observation", None, "row 30: observation_0 is NaN or empty"),
        ("action", None, "row 30: action is NaN or empty"),
        ("terminated", None, "row 30: terminated is NaN or empty"),
    ],
)
def test_parquet_gaps_are_named(name, value, message):
    values = COLUMNS[name].tolist()
    values[30] = value
    with pytest.raises(UserError, match=message):
        logs.read(write_parquet(**{name: values}))


def test_parquet_words_are_refused():
    with pytest.raises(UserError, match="row 0: reward is 'left'; it must be a number"):
        logs.read(write_parquet(reward=["left"] * 50))


@pytest.mark.parametrize("order", list(itertools.permutations((1, 2, 3))))
def test_a_tensor_arrives_in_its_logical_order(order):
    """Arrow's rule: logical dimension i is the stored dimension permutation[i]."""
    stored, permutation = np.arange(50 * 24.0).reshape(50, 2, 3, 4), [d - 1 for d in order]
    kind = pa.fixed_shape_tensor(pa.float64(), (2, 3, 4), permutation=permutation)
    storage = pa.FixedSizeListArray.from_arrays(stored.ravel(), 24)
    tensors = pa.ExtensionArray.from_storage(kind, storage)
    path = write_parquet(observation=tensors, next_observation=tensors)
    if order in ((2, 3, 1), (3, 1, 2)):
        with pytest.raises(UserError, match="ambiguous permutation"):
            logs.read(path)
    else:
        assert (logs.read(path)["observation"] == stored.transpose(0, *order).reshape(50, -1)).all()


def test_a_structured_array_of_700_columns():
    rows = logs.random_rows(dimensions=350)
    np.save("log.npy", logs.frame(rows).to_records(index=False))
    logs.assert_same(logs.read("log.npy"), rows)


EPISODE = continuity.episode_numbers(ROWS)
FIRSTS = continuity.firsts(ROWS)
LASTS = np.r_[FIRSTS[1:], len(ROWS)] - 1


@pytest.mark.parametrize(
    "split",
    [
        {"indices": FIRSTS[1:]}, {"episode_ends": LASTS + 1}, {"episode_ends": LASTS},
        {"episode_lengths": LASTS + 1 - FIRSTS}, {"episode_starts": FIRSTS},
    ],
)  # fmt: skip
def test_arrays_with_an_entry_for_each_episode(split):
    arrays = {"obs": sequences(ROWS), "acts": ROWS["action"], "rews": ROWS["reward"]}
    np.savez("log.npz", **arrays, **split, terminal=ROWS["terminated"][LASTS])
    logs.assert_same(logs.read("log.npz"), ROWS, without=["behaviour_probability"])
    np.savez("log.npz", **arrays, **{name: values[::-1] + 1 for name, values in split.items()})
    with pytest.raises(UserError, match="or else hold the episodes' lengths"):
        logs.read("log.npz")


def test_indices_with_an_entry_for_each_row_split_nothing():
    np.savez("log.npz", **COLUMNS, indices=np.arange(50))
    logs.assert_same(logs.read("log.npz"), ROWS)


@pytest.mark.parametrize(
    "ids",
    [
        lambda n: pa.array([uuid.UUID(int=2**127 + int(one)).bytes for one in n], pa.uuid()),
        lambda n: pa.array(map(str, n), pa.string_view()),
    ],
)
@pytest.mark.parametrize(
    "steps",
    [
        lambda t: pa.array(t.astype("M8[D]")),
        lambda t: pa.array(t.astype("m8[s]")),
        lambda t: pa.array(t.astype("M8[D]").astype(str)),
    ],
)
def test_parquet_ids_and_dates_put_rows_in_order(ids, steps):
    table = pa.table({name: values.tolist() for name, values in COLUMNS.items()})
    table = table.append_column("step", steps(np.arange(50)))
    order = np.r_[FIRSTS, np.setdiff1d(np.arange(50), FIRSTS)[::-1]]
    parquet.write_table(table.take(order).append_column("episode", ids(EPISODE[order])), "log.pq")
    logs.assert_same(logs.read("log.pq"), ROWS)


def test_parquet_words_as_string_views():
    words = pa.array(np.array(["a", "b", "c"])[ROWS["action"]].tolist(), pa.string_view())
    logs.assert_same(logs.read(write_parquet(action=words)), ROWS)


def test_parquet_structs_keep_their_order_in_rows_and_in_policies():
    path = write_parquet(
        observation=[{"y": y, "x": x} for y, x in ROWS["observation"]],
        next_observation=[{"x": x, "y": y} for y, x in ROWS["next_observation"]],
        behaviour_probability=[0.5] * 50,
        info=[{"extra": {"a": 1}, "propensity": p} for p in ROWS["behaviour_probability"]],
    )
    columns = {"behaviour_probability": "info.propensity"}
    logs.assert_same(logs.read(path, columns=columns), ROWS)
    assert logs.source([path]).environment.numbered({"x": 1, "y": 2}) == [2, 1]
