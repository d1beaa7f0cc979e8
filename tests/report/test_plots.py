import io

import gymnasium
import numpy as np
import pytest
from PIL import Image
from scipy import stats

import pipeline.gym  # noqa: F401
from pipeline import playing, plots
from pipeline.environments.base import Environment
from pipeline.environments.frames import frame
from pipeline.errors import UserError
from pipeline.history import History
from pipeline.report.figures import policies
from tests import studies
from tests.report.cases import HOSTILE, drawn, legend


def uniform(actions):
    return lambda seen: np.full((len(seen), actions), 1 / actions)


def band(collection, x):
    corners = collection.get_paths()[0].vertices
    return np.unique(corners[corners[:, 0] == x, 1])


def bold(axes):
    """The lines that are not single runs."""
    return [line for line in axes.lines if line.get_alpha() is None]


def test_learning_curves_keep_the_t_interval_when_asked(puddles):
    study = pipeline.load(puddles.path)
    study.config["interval"] = "t"
    ace, axes = study["swept"], drawn(plots.learning_curves, study)
    curves = ace.returns("episodic")[ace.chosen(), 3:].mean(axis=2)
    np.testing.assert_allclose(axes.lines[0].get_ydata(), curves.mean(axis=0))
    expected = stats.ttest_1samp(curves[:, 1], 0).confidence_interval()
    np.testing.assert_allclose(band(axes.collections[0], 1000), expected)
    assert "assumes" in axes.texts[0].get_text()


def test_learning_curves_show_the_median_with_its_interval_or_else_the_runs(puddles):
    ace, axes = puddles["swept"], drawn(plots.learning_curves, puddles)
    three = ace.returns("episodic")[ace.chosen(), 3:].mean(axis=2)
    lines = [line.get_ydata() for line in axes.lines[:4]]
    np.testing.assert_allclose(lines, [*three, np.median(three, axis=0)])
    six = puddles[HOSTILE].returns("episodic")[0, :, 1].mean(axis=1)
    np.testing.assert_allclose(band(axes.collections[1], 1000), [six.min(), six.max()])
    assert legend(axes)[1:] == [
        HOSTILE.replace("$", r"\$"),
        "random policy, 6 runs",
        "behaviour, 6 runs",
    ]


def test_references_are_scored_as_learners_are(puddles):
    random, behaviour = puddles.references()
    # A step size of 0 leaves the policy uniform.
    assert random.mean == pytest.approx(puddles[HOSTILE].returns("episodic")[0, :, -1].mean())
    env, rng, returns = gymnasium.make("offtrace/PuddleWorld-v0"), np.random.default_rng(0), []
    for seed in range(100):
        env.reset(seed=seed)
        returns.append(0)
        for action in rng.choice(4, 200, p=[0.45, 0.05, 0.45, 0.05]):
            _, reward, terminated, _, _ = env.step(action)
            returns[-1] += reward
            if terminated:
                break
    assert abs(behaviour.mean - np.mean(returns)) < 3 * np.std(returns) / 18**0.5
    assert random.mean < 3 * behaviour.mean


def test_the_best_at_each_value_is_chosen_on_the_selection_runs(puddles):
    ace = puddles["swept"]
    means = ace.returns("episodic")[:, :, 1:].mean(axis=(2, 3))
    sound = ace.where(alpha_critic=0.1)
    axes = drawn(plots.sensitivity, puddles, "alpha_critic", best=True)
    best = sound[means[sound, :3].mean(axis=1).argmax()]
    assert axes.lines[0].get_ydata()[0] == pytest.approx(np.median(means[best, 3:]))
    assert "no finite score" in legend(axes)

    axes = drawn(plots.parameter_map, puddles, "swept")
    np.testing.assert_allclose(
        axes.collections[0].get_array()[0], np.median(means[sound, 3:], axis=1)
    )
    some, every, chosen = (line.get_xydata().tolist() for line in axes.lines)
    assert (some, every, chosen) == ([], [[0, 1], [1, 1]], [[1, 0]])


def test_single_runs_cut_offs_and_differences(puddles):
    curves = puddles[HOSTILE].returns("episodic")[0].mean(axis=2)
    axes = drawn(plots.single_runs, puddles, HOSTILE)
    np.testing.assert_allclose([line.get_ydata() for line in axes.lines[:6]], curves)
    assert band(axes.collections[0], 0).tolist() == [curves[:, 0].min(), curves[:, 0].max()]
    shares = puddles[HOSTILE].diagnostic("episodic", "cut_off")[0]
    line = bold(drawn(plots.cut_off, puddles))[1]
    np.testing.assert_allclose(line.get_ydata(), 100 * np.median(shares, axis=0))
    (pair,) = puddles.pairs
    assert drawn(plots.differences, puddles).lines[1].get_xdata() == [-pair.difference]


def test_the_policy_map_shows_the_likeliest_action_over_the_puddles(puddles):
    axes, policy = drawn(plots.policy_map, puddles), policies.typical(puddles).policy
    dots = [c for c in axes.collections if c.get_zorder() == 3 and len(c.get_offsets())]
    assert dots and any(c.get_zorder() < 0 for c in axes.collections)
    for name, collection in zip(legend(axes), dots, strict=False):
        likeliest = policy.probabilities(collection.get_offsets()).argmax(axis=1)
        assert set(likeliest) == {["up", "down", "right", "left"].index(name)}


def test_the_heat_map_has_x_across_and_y_up(puddles):
    seen = puddles.experience(0)["observation"]
    expected = np.histogram2d(*seen.T, 20, [(0, 1), (0, 1)])[0].T
    (image,) = drawn(plots.coverage, puddles).images
    np.testing.assert_array_equal(image.get_array().filled(0), expected)
    (turned,) = drawn(plots.heat_map, puddles.visits(bins=20), (1, 0)).images
    np.testing.assert_array_equal(turned.get_array().filled(0), expected.T)
    assert image.origin == "lower"


def test_trajectories_keep_recent_episodes_and_size_dots_by_visits():
    world = Environment.create({"name": "gridworld", "success_probability": 1})
    # The middle episode walks into the edge; the others go right.
    rows = playing.sample(world, [0, 1, 0, 0, 0, 1], [1, 1, 0, 0, 1, 1])
    rows["truncated"][[1, 3, 5]] = True
    view = plots.plane(world, rows)
    for size, visits in (("episode", [2, 2, 1, 1]), ("total", [4, 4, 4, 2])):
        lines, dots = drawn(plots.trajectories, rows, view, size=size, recent=2).collections
        assert dots.get_offsets().tolist() == [[0, 0], [0, 0], [0, 0], [1, 0]]
        assert dots.get_array().tolist() == [2, 2, 3, 3]
        np.testing.assert_array_equal(stats.rankdata(dots.get_sizes()), stats.rankdata(visits))
        assert lines.get_segments()[-1].tolist() == [[1, 0], [2, 0]]
    assert legend(drawn(plots.trajectories, rows, view, "action")) == ["left", "right"]
    assert "reach 2 of 23 cells" in drawn(plots.visit_map, rows, view).texts[0].get_text()
    gif = plots.animate(plots.visit_map, rows, view, frames=3)
    assert Image.open(io.BytesIO(gif.content)).n_frames == 3


def test_gymnasiums_grids_get_arrows_that_point_where_the_actions_go():
    moves = {"left": [-1, 0], "right": [1, 0], "up": [0, -1], "down": [0, 1]}
    for id, kwargs, state in (
        ("FrozenLake-v1", {"is_slippery": False}, 10),
        ("CliffWalking-v1", {}, 14),
    ):
        world = Environment.create({"name": "gymnasium", "id": id, "kwargs": kwargs})
        rows = playing.sample(world, [state] * 4, range(4))
        axes = drawn(plots.trajectories, rows, plots.plane(world, rows), "action")
        steps = np.diff(axes.collections[0].get_segments(), axis=1)[:, 0]
        assert steps.tolist() == [moves[name] for name in legend(axes)]


def test_a_plane_takes_dimensions_a_projection_or_principal_components():
    pole = Environment.create({"name": "cart_pole"})
    rows = playing.play_many(pole, uniform(2), 3)
    seen, view = rows["observation"], plots.plane(pole, rows, (2, 3))
    assert view.space.high == (pole.space.high[2], seen[:, 3].max())
    assert drawn(plots.visit_map, rows, view).images[0].get_array().sum() == len(rows)
    summed = plots.plane(pole, rows, projection=lambda x: x[:, :2] + x[:, 2:])
    assert summed.space.low[0] == (seen[:, 0] + seen[:, 2]).min()
    with pytest.raises(UserError, match="two of 0..3"):
        plots.plane(pole, rows, (0, 4))

    wide = Environment.create({"name": "unknown", "actions": 2, "low": [-9] * 40, "high": [9] * 40})
    rows = np.zeros(50, [("observation", float, 40)])
    rows["observation"][:, 30] = np.linspace(-2, 2, 50)
    assert plots.plane(wide, rows).space.high == pytest.approx((2, 0))


@pytest.mark.slow
def test_histories_agree_with_the_stored_series(cliff):
    q = cliff["q"]
    q.history(0, 1).save("history.json")
    history, stored = History.load("history.json"), q.series(0, 1)
    assert history.is_training and history.episodes[-1].last_observation == 47
    for name, values in stored.items():
        np.testing.assert_array_equal(history.series()[name], values)

    test = q.test_history(0, 1, episodes=3)
    assert not test.is_training and test.series()["episode_reward"].tolist() == [-13] * 3
    axes = drawn(plots.episode_curves, {"q": [history, test]}, "episode_length")
    assert legend(axes) == ["q, training", "q, test"]
    assert axes.lines[1].get_ydata().tolist() == [13] * 3


def test_training_curves_against_steps_hold_the_episodes_that_ended_by_then(cliff):
    label, steps = next(iter(cliff)), cliff.steps[-1]
    analysis = cliff.analysis(label)
    axes = drawn(plots.training_curves, cliff, against="step", learners=[label])
    x, y = bold(axes)[-1].get_data()
    expected = []
    for run in range(cliff.runs)[analysis.reporting]:
        series = cliff[label].series(analysis.chosen, run)
        points = np.ceil(series["episode_length"].cumsum() * 100 / steps)
        latest = points[points <= round(x[-1] * 100 / steps)].max()
        expected.append(series["episode_reward"][points == latest].mean())
    assert axes.get_xlabel() == "step" and y[-1] == pytest.approx(np.median(expected))


def test_training_curves_have_an_interval_only_where_all_runs_do(cliff):
    runs = [cliff["q"].series(0, run) for run in range(3)]
    line = drawn(plots.training_curves, cliff, "episode_mean_reward").lines[-1]
    window = int(np.diff(line.get_xdata())[0])
    first = [(run["episode_reward"] / run["episode_length"])[:window].mean() for run in runs]
    assert line.get_ydata()[0] == pytest.approx(np.median(first))
    assert len(line.get_xdata()) == min(len(run["episode_reward"]) for run in runs) // window


def test_series_by_checkpoint_and_the_time_profile(cliff, monkeypatch):
    def series(setting, run):
        return {"loss": np.array([3.0, 2, run]), "seconds_acting": np.array([run, 1.0])}

    monkeypatch.setattr(cliff["q"], "series", series)
    (line,) = bold(drawn(plots.training_curves, cliff, "loss"))
    assert line.get_xydata().tolist() == [[0, 3], [3000, 2], [6000, 1]]
    axes = drawn(plots.time_profile, cliff)
    assert [bar.get_width() for bar in axes.patches] == [2]
    assert [line.get_xdata().item() for line in axes.lines] == [1, 2, 3]
    (line,) = bold(drawn(plots.time_by_episode, cliff))
    assert line.get_xydata().tolist() == [[1, 1], [2, 1]]


def test_a_film_of_the_expert_has_a_frame_for_each_step():
    sandbox = {"name": "sandbox", "rows": 3, "columns": 4, "start": [0, 0], "goal": [2, 3]}
    section = {"environment": sandbox, "features": "identity", "experience": "expert"}
    learners = {"q": {"name": "q_learning", "alpha": 0.1, "gamma": 0.9}}
    study = studies.run(section | {"runs": 1, "steps": 20, "learners": learners}, "generate")
    gif = study.film()
    gif.save("expert.gif")
    assert Image.open("expert.gif").n_frames == 6 and "terminated after 5 steps" in gif.note
    np.testing.assert_array_equal(gif.frames[-1], frame(study.environment, (2.0, 3.0, 2.0, 3.0)))
    assert "Learners: q" in study._repr_html_()


@pytest.mark.parametrize("answer", [1, [[0.5, 0.5]], [[1, 1, 1]], [[2, -1, 0]]])
def test_a_policy_must_give_probabilities(answer):
    with pytest.raises(UserError, match=r"probabilities of shape \(1, 3\)"):
        playing.play(Environment.create({"name": "mountain_car"}), lambda _: answer)


class Dice(gymnasium.Env):
    """It draws itself in a grey that tells the sum of its rolls and actions."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 1}
    observation_space, action_space = gymnasium.spaces.Discrete(200), gymnasium.spaces.Discrete(2)

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.total = 0
        return 0, {}

    def step(self, action):
        self.total += action + int(self.np_random.integers(1, 7))
        return self.total, 0.0, self.total > 100, False, {}

    def render(self):
        return np.full((4, 4, 3), self.total, np.uint8)


def test_a_gymnasium_film_shows_the_episode_that_was_played():
    gymnasium.register("Dice-v0", Dice)
    dice = Environment.create({"name": "gymnasium", "id": "Dice-v0"})
    rows = playing.play(dice, uniform(2), seed=3).transitions
    greys = [picture[0, 0, 0] for picture in plots.film(dice, uniform(2), seed=3).frames]
    assert greys == [0, *rows["next_observation"][:, 0]]
    assert plots.film(dice, uniform(2), seed=3, frames=4).frames[-1][0, 0, 0] == greys[-1]
