"""Gymnasium environments as people really write them."""

import random
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.toy_text import FrozenLakeEnv

import pipeline
from pipeline import playing
from pipeline.environments.finite import FiniteMdp
from pipeline.environments.frames import episode_frames
from pipeline.errors import UserError
from pipeline.experience import continuity
from pipeline.results.given_environment import environment_of
from tests import studies
from tests.environments.test_dynamics import generate, make

Q = {"name": "q_learning", "alpha": 0.1, "gamma": 0.9}


def written(entry_point, **more):
    """Registers a class or a function, and names it as a config does."""
    id = f"outside/{entry_point.__name__}-v0"
    gymnasium.registry.pop(id, None)
    gymnasium.register(id, entry_point)
    return {"name": "gymnasium", "id": id, **more}


class Coin(gymnasium.Env):
    observation_space, action_space = spaces.Discrete(2), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.random = np.random.RandomState(seed)
        self.side = self.toss()
        return self.side, {}

    def toss(self):
        return int(self.random.randint(2))

    def step(self, action):
        return self.side, float(action == self.side), True, False, {}


def test_seeds_fit_a_random_state():
    evaluation = {"episodes": 10, "greedy": True}
    section = dict(environment=written(Coin), features=None, learners={"q": Q}, runs=2)
    study = studies.run(studies.small(**section, evaluation=evaluation))
    assert (study["q"].returns("episodic")[:, :, -1] == 1).all()


class GlobalCoin(Coin):
    def __init__(self):
        self.bias = random.random()

    def toss(self):
        return int(np.random.random() + random.random() < 0.5 + self.bias)  # noqa: NPY002


def test_the_global_generators_follow_the_seed_and_are_left_as_they_were():
    before = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    first, again = (
        studies.train(written(GlobalCoin), Q, steps=100, runs=2, record=True) for _ in range(2)
    )
    sides = [done.experience(0, run)["observation"] for done in (first, again) for run in (0, 1)]
    np.testing.assert_array_equal(sides[:2], sides[2:])
    assert (sides[0] != sides[1]).any()
    assert before == (random.getstate(), np.random.get_state()[1].tolist())  # noqa: NPY002


@pytest.mark.parametrize("experience", ["online", "uniform"])
@pytest.mark.slow_except("online")
def test_a_cell_does_not_depend_on_its_neighbours_under_a_wrapper_with_state(experience):
    world = {"name": "gymnasium", "id": "CartPole-v1"}
    world["wrappers"] = ["NormalizeObservation", "NormalizeReward"]

    def last_cell(name, alphas):
        learners = {"q": Q | {"alpha": alphas}}
        section = dict(environment=world, features="identity", learners=learners, runs=2)
        q = studies.run(studies.small(**section, experience=experience), name=name, results=name)[
            "q"
        ]
        return q.weights(len(alphas) - 1, 1), q.returns("episodic")[-1]

    np.testing.assert_equal(last_cell("alone", [0.01]), last_cell("among", [0.001, 0.003, 0.01]))


class FarGoal(gymnasium.Env):
    """What is drawn at construction shows only after 300 steps."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)

    def __init__(self):
        self.prize = np.random.default_rng().random()

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return 0, {}

    def step(self, action):
        self.time += 1
        return 0, self.prize * (self.time == 300), self.time == 300, False, {}


def test_random_construction_is_refused():
    lake = {"name": "gymnasium", "id": "FrozenLake-v1", "kwargs": {"map_name": None}}
    for world in (lake, written(FarGoal)):
        with pytest.raises(UserError, match="is built differently each time"):
            studies.train(world, Q, steps=10)


@pytest.mark.slow
def test_noise_that_ignores_the_seed_is_not_taken_for_random_construction():
    class Unseeded(Coin):
        def toss(self):
            return int(np.random.default_rng().integers(2))

    assert studies.train(written(Unseeded), Q, steps=50).weights(0, 0)[-1].any()


class Chain(gymnasium.Env):
    """Its table says that a step costs nothing, and goes on with probability 1/2."""

    observation_space, action_space = spaces.Discrete(40), spaces.Discrete(1)
    initial_state_distrib = np.eye(40)[0]
    P = {s: {0: [(0.5, 0, 0, False), (0.5, min(s + 1, 39), 0, s == 39)]} for s in range(40)}

    def __init__(self, onward=0.5, costly=-1, start=0):
        self.onward, self.costly, self.start = onward, costly, start

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.s = self.start
        return self.s, {}

    def step(self, action):
        cost = self.s == self.costly
        outcome = self.P[self.s][action][int(self.np_random.random() < self.onward)]
        _, self.s, reward, terminated = outcome
        return self.s, reward - cost, terminated, False, {}


@pytest.mark.parametrize(
    "kwargs", [{}, {"costly": 0}, {"costly": 35}, {"onward": 0.6}, {"start": 1}]
)
def test_a_table_is_used_only_if_step_agrees_with_it(kwargs):
    assert isinstance(make(written(Chain, kwargs=kwargs)), FiniteMdp) == (not kwargs)


def test_a_table_is_not_used_where_an_instance_steps_otherwise():
    def patched():
        lake = FrozenLakeEnv()
        lake.step = lambda action: (0, -1.0, False, False, {})
        return lake

    assert (generate(written(patched), 5)["reward"] == -1).all()


class Greedy(Coin):
    """Changes what it is given."""

    action_space = spaces.Tuple([spaces.MultiDiscrete([2, 2])])

    def __init__(self, prizes):
        self.prize = prizes.pop()

    def step(self, action):
        reward = self.prize * (2 * action[0][0] + action[0][1])
        action[0][:] = 0
        return 0, reward, True, False, {}


def test_actions_and_kwargs_may_be_changed_in_place():
    rows = generate(written(Greedy, kwargs={"prizes": [1, 3]}), 40)
    np.testing.assert_array_equal(rows["reward"], 3 * rows["action"])


@pytest.mark.parametrize(("limit", "length"), [(None, 200), (500, 500), (50, 50)])
@pytest.mark.parametrize("id", ["MountainCar-v0", "FrozenLake-v1"])
def test_time_limit_replaces_that_of_a_nested_make(id, limit, length):
    def nested():
        kwargs = {"desc": ["SF"], "max_episode_steps": 200} if "Lake" in id else {}
        return gymnasium.make(id, **kwargs)

    rows = generate(written(nested, time_limit=limit), 1000)
    assert {len(episode) for episode in continuity.episodes(rows)} == {length}


class Keyed(gymnasium.Env):
    action_space = spaces.Discrete(2)
    observation_space = spaces.Dict(
        z=spaces.MultiBinary([2, 2]),
        mission=spaces.Text(9),
        a=spaces.Tuple([spaces.Discrete(3), spaces.Dict(b=spaces.Discrete(2))]),
    )

    def __init__(self, missions=("go",)):
        self.missions = missions

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        mission = str(self.np_random.choice(self.missions))
        self.seen = {"a": (2, {"b": 1}), "mission": mission, "z": np.array([[0, 1], [0, 0]])}
        return self.seen, {}

    def step(self, action):
        return self.seen, float(action), True, False, {}


def test_a_dict_is_flattened_in_the_order_of_its_space_in_learning_and_acting():
    done = studies.train(written(Keyed), Q, steps=100, record=True)
    parts = {"z": [0, 1, 0, 0], "a": [2, 1], "mission": []}
    flat = sum((parts[key] for key in Keyed.observation_space), [])
    assert (done.experience(0, 0)["observation"] == flat).all()
    policy = done.policy(greedy=True)
    assert {policy(Keyed().reset()[0]) for _ in range(20)} == {1}


def test_text_that_changes_is_refused_with_a_way_out():
    world = written(Keyed, kwargs={"missions": ["left", "right"]})
    with pytest.raises(UserError, match="'mission' .* changes.*FilterObservation"):
        studies.train(world, Q, steps=10)
    world["wrappers"] = [{"name": "FilterObservation", "filter_keys": ["z"]}]
    assert make(world).space.shape == (2, 2)


def test_wrappers_apply_in_order_with_their_arguments():
    listed = [
        {"name": "ClipReward", "min_reward": 0.0, "max_reward": 0.5},
        {"name": "frame_stack_observation", "stack_size": 2},
        {"name": "ReshapeObservation", "shape": [4, 2]},
    ]
    world = {"name": "gymnasium", "id": "CartPole-v1", "wrappers": listed}
    rows = generate(world, 30)
    assert make(world).space.shape == (4, 2) and (rows["reward"] == 0.5).all()
    np.testing.assert_array_equal(rows["observation"][:, 4:], rows["next_observation"][:, :4])


@pytest.mark.parametrize(
    ("wrapper", "message"),
    [
        ("NormaliseObservation", "no wrapper 'NormaliseObservation'. Did you mean 'NormalizeObs"),
        ("os:system", "no wrapper 'os:system'"),
        ({"FrameStackObservation": 4}, "write a name, or one with its arguments"),
        ("FrameStackObservation", "missing .*stack_size"),
        ({"name": "FrameStackObservation", "size": 4}, "no argument 'size'"),
        ("TransformReward", "needs a function"),
        ("Autoreset", "leave out Autoreset"),
        ("GrayscaleObservation", "wrappers: GrayscaleObservation: ."),
    ],
)
def test_a_wrong_wrapper_is_refused(wrapper, message):
    with pytest.raises(UserError, match=message):
        make({"name": "gymnasium", "id": "CartPole-v1", "wrappers": [wrapper]})


LOCAL = """
import gymnasium

class Local(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, 7.0, True, False, {}

gymnasium.register("Local-v0", "my_world:Local")
"""


def test_a_module_in_the_study_folder_reaches_the_jobs():
    Path("my_world.py").write_text(LOCAL)
    world = {"name": "gymnasium", "id": "my_world:Local-v0"}
    section = studies.small(environment=world, features=None, learners={"q": Q}, runs=2)
    studies.snakemake("evaluate", "--configfile", studies.write_config(section))
    assert (pipeline.load("results/study")["q"].returns("episodic") == 7).all()


@pytest.mark.parametrize(
    ("package", "id"), [("minatar", "MinAtar/Breakout-v1"), ("minigrid", "MiniGrid-Empty-5x5-v0")]
)
@pytest.mark.slow
def test_a_well_known_collection_trains_and_repeats(package, id):
    pytest.importorskip(package)
    section = studies.small(
        environment={"name": "gymnasium", "id": id},
        features="identity",
        experience="online",
        learners={"q": Q | {"alpha": [0.0002, 0.0005], "epsilon": 1.0}},
        runs=2,
    )
    studies.run(section)
    shutil.move("results", "first")
    studies.assert_same_results(pipeline.load("first/study"), again := studies.run(section))
    assert again["q"].weights(0, 0)[-1].any()


def test_a_picture_in_floats_becomes_bytes_of_a_size_to_see():
    class Painted(Coin):
        metadata = {"render_modes": ["rgb_array"]}

        def __init__(self, render_mode=None):
            self.render_mode = render_mode

        def render(self):
            return np.full((10, 5, 3), [0.0, 0.2, 1.0])

    [frame] = episode_frames(make(written(Painted)), [(0.0,)], np.zeros(0), [0])
    assert frame.shape == (100, 50, 3) and frame.dtype == np.uint8 and (frame == [0, 51, 255]).all()


class Lamp(gymnasium.Env):
    """It draws how many steps it has taken."""

    metadata = {"render_modes": ["rgb_array"]}
    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)
    render_mode, steps = "rgb_array", 0

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return 0, {}

    def step(self, action):
        self.steps += 1
        return 0, 0.0, False, False, {}

    def render(self):
        return np.full((1, 1, 3), self.steps, np.uint8) if self.render_mode else None


def test_an_object_may_observe_what_it_renders():
    world = environment_of(gymnasium.wrappers.AddRenderObservation(Lamp()))
    rows = playing.play_many(world, lambda seen: [[1, 0]], episodes=2, max_steps=3)
    assert rows["observation"].tolist() == [[t] * 3 for t in (0, 1, 2)] * 2


def test_wrappers_take_lists_for_bounds_and_words_for_types():
    listed = [
        {"name": "RescaleAction", "min_action": [0], "max_action": [10]},
        {"name": "RescaleObservation", "min_obs": [0, 0, -1], "max_obs": [1, 1, 1]},
        {"name": "DtypeObservation", "dtype": "float64"},
        {"name": "DiscretizeObservation", "bins": [2, 3, 4], "multidiscrete": True},
    ]
    world = environment_of({"name": "gymnasium", "id": "Pendulum-v1", "wrappers": listed})
    assert (world.action_box.low, world.action_box.high) == ((0,), (10,))
    assert world.space.sizes == (2, 3, 4)
