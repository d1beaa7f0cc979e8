"""Figures of Box actions, and the ways to name a plane's environment."""

import gymnasium
import numpy as np
import pytest

import pipeline.gym
from pipeline import playing, plots
from pipeline.errors import UserError
from pipeline.policies.family import Checkpoint, GaussianFamily
from pipeline.report.figures import policies
from pipeline.results.given_environment import environment_of
from tests.report.cases import drawn, legend


class Push(gymnasium.Env):
    action_space = gymnasium.spaces.Box(-2, 2, (3,))

    def __init__(self, dimensions):
        self.observation_space = gymnasium.spaces.Box(-1, 1, (dimensions,), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.step(None)[0], {}

    def step(self, action):
        return self.np_random.uniform(-1, 1, self.observation_space.shape), 0.0, False, False, {}


class Known(GaussianFamily):
    """Dimension d has the mean (d + 1) x the last observation."""

    shape = (1,)

    def __init__(self, actions):
        self.actions = actions

    def gaussian(self, weights, observations):
        mean = observations[:, -1:] * np.arange(1, self.actions + 1)
        return mean, np.full_like(mean, 0.25)


class Online(dict):
    online = True


@pytest.fixture
def mapped(monkeypatch):
    def draw(environment, **options):
        study = Online(one=None)
        study.environment = world = environment_of(environment)
        shown = policies.Typical(Checkpoint(Known(world.actions), np.zeros(1), world), "", "", 100)
        monkeypatch.setattr(policies, "typical", lambda *_: shown)
        return drawn(plots.policy_map, study, **options)

    return draw


def test_a_map_has_the_mean_of_the_chosen_dimension_in_each_cell(mapped):
    (image,) = mapped(Push(2), action=1).images
    up = np.linspace(-1, 1, 129)[1::2]
    np.testing.assert_allclose(image.get_array(), np.tile(2 * up[:, None], 64))
    assert (image.origin, image.get_clim()) == ("lower", (-2, 2))
    assert image.colorbar.long_axis.get_label_text() == "action 1"
    with pytest.raises(UserError, match=r"one of 0\.\.2"):
        mapped(Push(2), action=3)


def test_a_map_of_many_dimensions_has_dots_in_visited_states(mapped):
    (dots,) = mapped(Push(3), action=2).collections
    assert len(dots.get_offsets()) == 500 and dots.colorbar.extend == "both"


def test_a_pendulum_is_mapped_by_angle_and_speed(mapped):
    for name in ("pendulum", "Pendulum-v1"):
        axes = mapped(name)
        assert (axes.get_xlabel(), axes.get_xlim()) == ("angle", (-np.pi, np.pi))
        np.testing.assert_allclose(axes.images[0].get_array()[:, 0], np.linspace(-8, 8, 129)[1::2])


def test_one_observation_gets_a_line_for_each_dimension(mapped):
    axes = mapped(Push(1))
    assert legend(axes) == ["action 0", "action 1", "action 2"]
    x, y = axes.lines[2].get_data()
    np.testing.assert_allclose(y, 3 * x)
    bars = mapped("aliased_continuous").collections[0].get_segments()
    assert [bar.tolist() for bar in bars] == [[[s, s - 0.25], [s, s + 0.25]] for s in range(3)]


def test_trajectories_and_visits_take_a_box():
    world = environment_of(Push(2))
    rows = playing.play_many(world, lambda _: (np.zeros((1, 3)), 1), 2, max_steps=20)
    view = plots.plane(world, rows)
    dots = drawn(plots.trajectories, rows, view, "action", action=2).collections[1]
    np.testing.assert_array_equal(dots.get_array(), rows["action"][:, 2])
    assert drawn(plots.visit_map, rows, view).images[0].get_array().sum() == 40

    rows = playing.sample(environment_of("aliased_continuous"), [0, 0, 2], [-3, 3, 3])
    (image,) = drawn(plots.visit_map, rows, plots.plane("aliased_continuous", rows), 2).images
    assert image.get_array().filled(0).tolist() == [[1, 0, 0], [1, 0, 1]]
    assert image.get_extent() == pytest.approx([-0.5, 2.5, -3.3, 3.3])


def test_a_plane_takes_a_name_an_id_or_a_gymnasium_environment():
    lake = pipeline.gym.Record(gymnasium.make("FrozenLake-v1"))
    lake.reset(seed=0)
    lake.step(1)
    for given in (lake, "FrozenLake-v1", {"name": "gymnasium", "id": "FrozenLake-v1"}):
        assert plots.plane(given, lake.transitions).space.names == ("column", "row")
    rows = playing.sample(environment_of("puddle_world"), [[0.5, 0.5]], [0])
    for given in ("puddle_world", gymnasium.make("offtrace/PuddleWorld-v0")):
        assert plots.plane(given, rows).scenic
    for given, message in (("puddle", "Did you mean"), (lake, "that they came from"), (7, "7")):
        with pytest.raises(UserError, match=message):
            plots.plane(given, rows)
