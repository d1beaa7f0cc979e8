"""Ranges, ties, zips, samples and lists inside features, against plain loops."""

import itertools
import json
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.config.checking import ConfigError
from pipeline.config.experiments import check_experiment
from pipeline.store.layout import records
from tests import studies

TDC = studies.ACE | {"critic": "tdc", "alpha_actor": 0.1, "alpha_correction": 0.5}
RANDOM = {
    "alpha_actor": {"log_uniform": [1e-4, 1]},
    "lambda": {"uniform": [0.2, 0.6]},
    "alpha_critic": {"log_uniform": [0.01, 0.1]},
}


def grid_of(changes, seed=0, label="ace", base=TDC, **keys):
    section = studies.small(learners={label: base | changes}, **keys)
    return check_experiment("study", seed, json.loads(json.dumps(section)), {}).grids[label]


def rows(grid, *names):
    columns = grid.columns()
    return list(zip(*(columns[name].tolist() for name in names), strict=True))


def cells(grid):
    """What shards are looked up by."""
    found = [(v.identity, row.tobytes()) for v in grid.variants for row in v.values]
    assert len(set(found)) == len(found) == grid.count
    return set(found)


def unique(items):
    return list(dict.fromkeys(items))


@pytest.mark.parametrize(
    ("written", "values"),
    [
        ({"powers_of_two": [-4, 0, 2]}, [1 / 16, 1 / 4, 1]),
        ({"powers_of_two": [-4, 1, 2]}, [1 / 16, 1 / 4, 1]),
        ({"powers_of_two": [0, -3, 3]}, [1, 1 / 8]),
        ({"powers_of_two": [0, -3, -3]}, [1, 1 / 8]),
        ({"linspace": [0, 0.4, 5]}, [0, 0.1, 0.2, 0.3, 0.4]),
        ([0.3, {"Linspace": [1, 0, 3]}], [0.3, 1, 0.5, 0]),
        ({"linspace": [2, 2, 1]}, [2]),
    ],
)
def test_ranges(written, values):
    assert grid_of({"alpha_actor": written}).columns()["alpha_actor"].tolist() == values


@given(st.integers(0, 999), st.integers(1, 999), st.integers(2, 30), st.integers(0, 6))
def test_a_linspace_holds_the_numbers_that_one_would_type(start, step, count, places):
    typed = [float(Decimal(start + step * n).scaleb(-places)) for n in range(count)]
    ranged = grid_of({"alpha_actor": {"linspace": [typed[0], typed[-1], count]}})
    assert ranged.columns()["alpha_actor"].tolist() == typed


@given(st.data())
def test_ties_and_zips_give_what_a_loop_gives(data):
    def some(*options, size=None):
        return data.draw(st.lists(st.sampled_from(options), min_size=size or 1, max_size=size or 3))

    options = {
        "critic": ("tdc", "etd"), "alpha_critic": (0, 0.1, 0.3), "alpha_correction": (0.25, 1, 3),
        "lambda": (0.9, 0, 0.5), "normalize": (True, False), "tilings": (8, 2, 4),
    }  # fmt: skip
    order = data.draw(st.permutations(list(options)))
    zipped = data.draw(st.lists(st.sampled_from(order), min_size=2, max_size=3, unique=True))
    lists = {key: some(*options[key], size=3 if key in zipped else None) for key in order}
    lists["critic"][0] = "tdc"
    first = min(zipped, key=order.index)
    axes = [zipped if key == first else [key] for key in order if key == first or key not in zipped]
    expected = []
    for places in itertools.product(*(range(len(lists[axis[0]])) for axis in axes)):
        one = {key: lists[key][n] for axis, n in zip(axes, places, strict=True) for key in axis}
        tied = one["alpha_correction"] * one["alpha_critic"] if one["critic"] == "tdc" else -1
        expected.append(tuple((one | {"alpha_correction": tied})[key] for key in order))

    written = {"features" if key == "tilings" else key: lists[key] for key in order}
    written["features"] = studies.TILES | {"tilings": lists["tilings"]}
    written["alpha_correction"] = {"times": lists["alpha_correction"], "of": "alpha_critic"}
    grid = grid_of(
        written | {"together": zipped}, base={"name": "ace", "gamma": 1, "alpha_actor": 1}
    )
    found = [tuple(-1 if v != v else v for v in row) for row in rows(grid, *order)]
    assert sorted(found) == sorted(set(expected))
    if 0 not in lists["alpha_critic"]:
        assert found == unique(expected) or "critic" in zipped or "alpha_correction" in zipped
    assert len(cells(grid)) == len(found)


def test_a_tied_or_zipped_cell_is_the_cell_that_a_plain_list_gives():
    plain = grid_of({"alpha_critic": [0.25, 0.5], "alpha_correction": [1, 2], "lambda": [0, 1]})
    tied = {"alpha_critic": [0.25, 0.5], "alpha_correction": {"times": 4, "of": "alpha_critic"}}
    zipped = grid_of(tied | {"lambda": [0, 1], "together": ["lambda", "alpha_critic"]})
    assert cells(zipped) < cells(grid_of(tied | {"lambda": [0, 1]})) < cells(plain)
    assert rows(zipped, "lambda", "alpha_correction") == [(0, 1), (1, 2)]


def test_ties_may_follow_ties_and_defaults():
    grid = grid_of(
        {
            "alpha_actor": {"times": 0.5, "of": "alpha_correction"},
            "alpha_correction": {"times": {"powers_of_two": [-2, 2, 4]}, "of": "Alpha-Critic"},
            "alpha_critic": {"times": 0.125, "of": "eta"},
        }
    )
    names = "alpha_critic", "alpha_correction.times", "alpha_correction", "alpha_actor"
    assert rows(grid, *names) == [(1 / 8, 1 / 4, 1 / 32, 1 / 64), (1 / 8, 4, 1 / 2, 1 / 4)]
    assert grid.design.swept == ["alpha_correction.times"]


@given(st.integers(1, 40), st.integers(1, 40), st.permutations(list(RANDOM)), st.integers(0, 9))
def test_samples_grow_and_ignore_order_and_labels(count, more, order, seed):
    few = grid_of(RANDOM | {"samples": count}, seed)
    reordered = {"samples": count + more} | {key: RANDOM[key] for key in order}
    many = grid_of(TDC | RANDOM, seed, "other", reordered)
    assert rows(many, *RANDOM)[:count] == rows(few, *RANDOM)
    assert cells(few) < cells(many) and many.count == count + more
    assert not cells(few) & cells(grid_of(RANDOM | {"samples": count}, seed + 1))


def test_samples_fill_their_ranges_evenly():
    columns = grid_of(RANDOM | {"samples": 64}).columns()
    shares = np.array(
        [
            np.log10(columns["alpha_actor"]) / 4 + 1,
            np.log10(columns["alpha_critic"]) + 2,
            (columns["lambda"] - 0.2) / 0.4,
        ]
    )
    assert (np.sort(np.floor(64 * shares)) == np.arange(64)).all()
    assert (np.histogram2d(*shares[:2], 8, [(0, 1)] * 2)[0] == 1).all()


def test_samples_cross_lists_and_can_be_whole_numbers():
    features = studies.TILES | {"tilings": {"uniform": [1, 4]}}
    grid = grid_of(RANDOM | {"samples": 16, "features": features, "eta": [0, 1]})
    assert np.bincount(grid.columns()["tilings"]).tolist() == [0, 8, 8, 8, 8]
    assert len(set(rows(grid, "lambda", "tilings"))) == 16 and len(grid.variants) == 4


@pytest.mark.parametrize("shared", [True, False])
def test_lists_inside_features_give_the_cells_of_a_list_of_features(shared):
    lists = {"tiles": [[2, 2], [4, 4]], "tilings": {"powers_of_two": [1, 2]}}
    pairs = list(itertools.product(lists["tiles"], [2, 4]))
    listed = [studies.TILES | {"tiles": tiles, "tilings": tilings} for tiles, tilings in pairs]
    features = {"features": studies.TILES | lists}
    grid = grid_of({}, **features) if shared else grid_of(features)
    assert cells(grid) == cells(grid_of({"features": listed}))
    assert rows(grid, "tiles", "tilings") == pairs
    assert grid.design.swept == ["tiles", "tilings"]


def test_each_entry_of_features_keeps_its_own_lists():
    entries = [studies.TILES | {"tilings": [2, 4]}, studies.TILES | {"tilings": [4, 8]}, "identity"]
    grid = grid_of({"critic_features": entries})
    table = grid.design.table(records(grid.columns()))
    assert np.nan_to_num(table["critic_features.tilings"]).tolist() == [2, 4, 8, 0]
    assert len(set(table["critic_features"])) == 2 and len(cells(grid)) == 4


def test_slices_hold_the_axes_and_let_tied_and_zipped_parameters_move():
    grid = grid_of(
        {
            "alpha_actor": [1, 2, 3], "alpha_critic": [0.25, 0.5], "lambda": [0, 0.5, 1],
            "alpha_correction": {"times": [1, 2], "of": "alpha_critic"},
            "features": studies.TILES | {"tiles": [[2, 2], [4, 4]], "tilings": [2, 4]},
            "together": ["alpha_actor", "lambda"],
        }
    )  # fmt: skip
    table, ranked = grid.design.table(records(grid.columns())), np.arange(grid.count)

    def along(axis, *names):
        return table[grid.design.slice(table, ranked, axis)][list(names)].tolist()

    assert along("alpha_critic", "alpha_critic", "alpha_correction") == [(0.25, 0.25), (0.5, 0.5)]
    assert along("alpha_correction.times", "alpha_correction") == [(0.25,), (0.5,)]
    assert along("lambda", "lambda", "alpha_actor") == [(0, 1), (0.5, 2), (1, 3)]
    assert along("tiles", "tiles", "tilings") == [("[2, 2]", 2), ("[4, 4]", 2)]
    assert len(grid.design.finalists(table, ranked)) == 1 + 2 + 1 + 1 + 1 + 1


def test_a_race_reports_only_the_best_few_samples():
    grid = grid_of(RANDOM | {"samples": 50})
    finalists = grid.design.finalists(records(grid.columns()), np.arange(50)[::-1])
    assert finalists.tolist() == list(range(42, 50))


def tie(times, of):
    return {"times": times, "of": of}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"lambda": {"powers_of_two": [-3, 0, 0]}}, "stride 0"),
        ({"lambda": {"powers_of_two": [-3, 0, -1]}}, "stride -1"),
        ({"lambda": {"powers_of_two": [-3, 0, 0.5]}}, "0.5; it should be a whole number"),
        ({"lambda": {"linspace": [0, 1]}}, r"should be \[low, high, count\]"),
        ({"lambda": {"linspace": [0, 1, 0.1]}}, "0.1; it should be a whole number"),
        ({"lambda": {"linspace": [0, 1, 1]}}, "2 or more"),
        ({"lambda": {"linspace": [0, 2, 3]}}, "found 2.0; .*equal to 1"),
        ({"lambda": {"linspace": [0, 1, 10**12]}}, "too many settings"),
        ({"lambda": {"linspce": [0, 1, 3]}}, "Did you mean 'linspace'"),
        ({"lambda": {}}, "expected one of"),
        ({"lambda": {"times": 2}}, "needs both keys"),
        ({"lambda": tie(2, "alpha_critc")}, "Did you mean 'alpha_critic'"),
        ({"lambda": tie(2, "lambda")}, "another of this learner's real"),
        ({"lambda": tie(2, "gamma")}, "multiple of gamma, found 1.9; .*equal to 1"),
        ({"lambda": tie(-1, "gamma")}, "multiple of gamma, found -0.95"),
        ({"lambda": [0, tie(1, "gamma")]}, "a tie cannot stand here"),
        ({"normalize": tie(1, "gamma")}, "only real numbers"),
        ({"lambda": tie(1, "eta"), "eta": tie(1, "lambda")}, "tied in a circle"),
        ({"critic": ["tdc", "etd"], "eta": tie(1, "alpha_correction")}, "does not apply to every"),
        ({"eta": [0, 1], "together": ["eta", "lambda"]}, "eta has 2 and lambda has 1"),
        ({"together": ["eta", "lamda"]}, "Did you mean 'lambda'"),
        ({"together": "eta"}, "two parameters or more"),
        ({"together": [["eta", "lambda"], ["gamma", "eta"]]}, "eta is named twice"),
        (RANDOM | {"samples": 2, "together": ["eta", "lambda"]}, "lambda is sampled"),
        (RANDOM, "add `samples:`"),
        ({"samples": 5}, "nothing is sampled"),
        (RANDOM | {"samples": 0}, "found 0"),
        (RANDOM | {"samples": 10**9}, "too many samples"),
        ({"samples": 2, "eta": {"uniform": [0, 2]}}, "found 2.0; .*equal to 1"),
        ({"samples": 2, "eta": {"uniform": [1, 0]}}, "low below high"),
        ({"samples": 2, "eta": {"log_uniform": [0, 1]}}, "found 0; .*greater than 0"),
        ({"samples": 2, "eta": [0, {"uniform": [0, 1]}]}, "cannot be part of a list"),
        ({"samples": 2, "normalize": {"uniform": [0, 1]}}, "draws numbers"),
        ({"features": studies.TILES | {"tilings": [4, 0]}}, "found 0"),
        ({"features": studies.TILES | {"tilings": []}}, "list is empty"),
        ({"features": studies.TILES | {"tiles": [[2, 2], 4]}}, "found 4; it should be a list"),
        ({"features": studies.TILES | {"tilings": list(range(1, 1002))}}, "too many combinations"),
    ],
)
def test_mistakes(changes, message):
    with pytest.raises(ConfigError, match=message) as caught:
        grid_of(changes)
    assert caught.value.path[:3] == ("experiments", "study", "learners")
