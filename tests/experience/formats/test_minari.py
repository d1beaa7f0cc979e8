import itertools
import json
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import pipeline
from pipeline.errors import UserError
from pipeline.experience.formats.minari_export import to_minari
from tests import logs

minari = pytest.importorskip("minari")
pytestmark = pytest.mark.filterwarnings("ignore:.*None:UserWarning")


@pytest.fixture(autouse=True)
def own_datasets(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "datasets"))


def create(episodes, observation_space=None, action_space=None, **options):
    buffers = [
        minari.data_collector.EpisodeBuffer(
            observations=seen, actions=actions, rewards=[1.0] * steps,
            terminations=[False] * steps, truncations=[False] * steps, infos={},
        )
        for seen, actions, steps in episodes
    ]  # fmt: skip
    minari.create_dataset_from_buffers(
        "made-v0", buffers, observation_space=observation_space or spaces.Discrete(9),
        action_space=action_space or spaces.Discrete(4), **options,
    )  # fmt: skip
    return "minari:made-v0"


def test_a_collected_dataset_equals_the_steps_taken():
    pytest.importorskip("jax")
    env = minari.DataCollector(gymnasium.make("CartPole-v1", max_episode_steps=15))
    rng, expected = np.random.default_rng(0), []
    for seed in range(6):
        observation, ended = env.reset(seed=seed)[0], False
        while not ended:
            action = int(rng.integers(2))
            after, reward, terminated, truncated, _ = env.step(action)
            expected.append((observation, action, np.nan, reward, after, terminated, truncated))
            observation, ended = after, terminated or truncated
    env.create_dataset("cart/random-v0")
    for path in (
        "minari:cart/random-v0",
        "datasets/cart/random-v0",
        "datasets/cart/random-v0/data",
    ):
        found = logs.read(path)
        logs.assert_same(found, np.array(expected, found.dtype))
    assert found["terminated"].any() and found["truncated"].any()
    space = logs.source([path]).environment.space
    assert space.high[0] == env.observation_space.high[0] and np.isfinite(space.high).all()


@pytest.mark.parametrize("data_format", ["hdf5", "arrow"])
def test_tuples_are_flattened_and_the_last_step_is_cut_off(data_format):
    seen = (np.array([0, 1, 2]), np.array([[0.5, 1], [1.5, 2], [2.5, 3]], np.float32))
    path = create(
        [(seen, np.array([[1, 2, 3], [0, 0, 1]]), 2)],
        spaces.Tuple([spaces.Discrete(3), spaces.Box(0, 5, (2,))]),
        spaces.MultiDiscrete([2, 3, 4]),
        data_format=data_format,
    )
    rows = logs.read(path)
    assert rows["next_observation"].tolist() == [[1, 1.5, 2], [2, 2.5, 3]]
    assert rows["action"].tolist() == [23, 1] and rows["truncated"].tolist() == [False, True]


def test_declared_spaces_give_the_environment():
    environment = logs.source([create([([0, 1], [0], 1)])]).environment
    assert (environment.actions, environment.space.states) == (4, 9)


def test_an_episode_with_as_many_observations_as_actions_is_refused():
    path = create([([0, 1, 2], [0, 1], 2), ([0, 1, 2], [0, 1, 1], 3)])
    with pytest.raises(UserError, match="episode 1 has 3 observations and 3 actions; it needs 4"):
        logs.read(path)


def test_a_nan_observation_is_named():
    path = create([(np.array([[0], [0], [np.nan], [0]]), [0] * 3, 3)], spaces.Box(0, 1, (1,)))
    with pytest.raises(UserError, match="episode 0, step 2: observation_0 is NaN"):
        logs.read(path)


@pytest.mark.parametrize("data_format", ["hdf5", "arrow"])
def test_a_box_of_actions_is_continuous_even_if_its_values_are_whole(data_format):
    actions = np.array([[[0, 1]], [[1, 7]]], np.float32)
    box = spaces.Box(np.float32([[-1, 0]]), np.float32([[1, np.inf]]))
    path = create([([0, 1, 2], actions, 2)], action_space=box, data_format=data_format)
    assert logs.read(path)["action"].tolist() == [[0, 1], [1, 7]]
    found = logs.source([path]).environment.action_box
    assert (found.low, found.high) == ((-1, 0), (1, 7))


@pytest.mark.parametrize("dimensions", [1, 3])
def test_continuous_actions_and_densities_round_trip(dimensions):
    rows = logs.random_rows(box=dimensions)
    environment = logs.source([logs.write("log.csv", rows)]).environment
    dataset = to_minari(rows, environment, "ours/box-v0")
    assert dataset.action_space.shape == (dimensions,)
    np.testing.assert_array_equal(np.concatenate([e.actions for e in dataset]), rows["action"])
    logs.assert_same(logs.read("minari:ours/box-v0"), rows)


def test_no_environment_is_made_for_a_dataset_without_spaces():
    path, metadata = create([([0, 1], [0], 1)]), Path("datasets/made-v0/data/metadata.json")
    kept = {k: v for k, v in json.loads(metadata.read_text()).items() if k != "action_space"}
    metadata.write_text(json.dumps(kept))
    with pytest.raises(UserError, match="does not record its spaces"):
        logs.read(path)


def test_what_is_missing_is_named(monkeypatch):
    with pytest.raises(UserError, match="minari download absent-v0"):
        logs.read("minari:absent-v0")
    with pytest.raises(UserError, match="no Minari dataset"):
        logs.read(".")
    monkeypatch.setitem(sys.modules, "minari", None)
    with pytest.raises(UserError, match=r"pip install 'offtrace\[minari\]'"):
        logs.read("minari:absent-v0")


@pytest.mark.parametrize("discrete", [False, True])
@pytest.mark.parametrize("known", [False, True])
def test_export_round_trips(discrete, known):
    rows = logs.random_rows(dimensions=1 if discrete else 2)
    for name in ("observation", "next_observation") * discrete:
        rows[name] = np.floor(rows[name])
    if not known:
        rows["behaviour_probability"] = np.nan
    environment = logs.source([logs.write("log.csv", rows)]).environment
    to_minari(rows, environment, "ours/run0-v0")
    dataset = minari.load_dataset("ours/run0-v0")
    assert dataset.total_episodes == (rows["terminated"] | rows["truncated"]).sum()
    assert all(seen in dataset.observation_space for seen in dataset[0].observations)
    logs.assert_same(logs.read("minari:ours/run0-v0"), rows)
    with pytest.raises(UserError, match="exists"):
        to_minari(rows, environment, "ours/run0-v0")
    with pytest.raises(UserError, match="no dataset id"):
        to_minari(rows, environment, "ours")


@pytest.mark.parametrize("data_format", ["arrow", "parquet"])
@pytest.mark.parametrize("known", [False, True])
def test_export_round_trips_in_arrows_formats(data_format, known):
    rows = logs.random_rows()
    if not known:
        rows["behaviour_probability"] = np.nan
    environment = logs.source([logs.write("log.csv", rows)]).environment
    dataset = to_minari(rows, environment, "ours-v0", data_format=data_format)
    assert sum(map(len, dataset)) == len(rows)
    logs.assert_same(logs.read("minari:ours-v0"), rows)


def test_export_keeps_rows_that_do_not_lead_to_the_next():
    rows = logs.random_rows()[::2]
    to_minari(rows, logs.source([logs.write("log.csv", rows)]).environment, "gaps-v0")
    logs.assert_same(logs.read("minari:gaps-v0"), rows, without=["truncated"])


def test_dict_observations_are_flattened_in_the_order_of_their_space():
    space = spaces.Dict(cell=spaces.Discrete(9), facing=spaces.MultiDiscrete([4, 4]))
    seen = {"facing": np.array([[1, 2], [3, 0]]), "cell": np.array([7, 8])}
    rows = logs.read(create([(seen, [0], 1)], space))
    assert (rows["observation"] == [7, 1, 2]).all() and (
        rows["next_observation"] == [8, 3, 0]
    ).all()


@pytest.mark.parametrize("data_format", ["hdf5", "arrow"])
def test_a_policy_reads_a_dict_in_the_datasets_order_and_without_its_text(data_format):
    parts = [
        ("position", spaces.Discrete(3)),
        ("mission", spaces.Text(5)),
        ("angle", spaces.Discrete(3)),
    ]
    position, angle = np.random.default_rng(0).integers(3, size=(2, 301))
    actions = np.random.default_rng(1).integers(3, size=300)
    episode = minari.data_collector.EpisodeBuffer(
        observations={"position": position, "mission": ["go"] * 301, "angle": angle},
        actions=actions - 1, rewards=1.0 * (actions == position[:-1]),
        terminations=[False] * 300, truncations=[False] * 300, infos={},
    )  # fmt: skip
    minari.create_dataset_from_buffers(
        "made-v0", [episode], observation_space=spaces.Dict(parts),
        action_space=spaces.Discrete(3, start=-1), data_format=data_format,
    )  # fmt: skip
    learner = {"name": "q_learning", "alpha": 1, "gamma": 0}
    runs = pipeline.run(None, learner, experience={"files": ["minari:made-v0"]}, debug=True)
    policy = runs.policy(greedy=True)
    for p, a in itertools.product(range(3), repeat=2):
        assert policy({"angle": a, "mission": "go", "position": p}) == p - 1
    swapped = logs.source(["minari:made-v0"]).implied_environment()
    with pytest.raises(UserError, match="parts in the order"):
        logs.source(["minari:made-v0"], swapped | {"key_paths": [["angle"], ["position"]]})
