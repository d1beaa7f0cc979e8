"""What a learned policy does: its test episodes, a film of one, and its action in each state."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple, Unpack

import numpy as np
from matplotlib.axes import Axes

from pipeline.environments.sandbox import Sandbox
from pipeline.errors import UserError
from pipeline.playing import play_many
from pipeline.policies.acting import Policy
from pipeline.report.figures import style, ticks, visits
from pipeline.report.figures.actions import action_dots, action_names, action_range, dots_at, shade
from pipeline.report.figures.look import Look, Options
from pipeline.report.figures.plane import Plane, countable, extent, plane
from pipeline.results.analysis import Analysis, standing
from pipeline.results.films import Gif, film
from pipeline.results.study import Study

MOST_STEPS = 1000
EPISODES, FRAMES = 5, 30
FEWEST_ROWS, MOST_LINES, MOST_MAPS = 500, 7, 4
MAP_POINTS, FINE_POINTS = 21, 64
"""Along each coordinate, for dots and for filled cells."""


class Typical(NamedTuple):
    """The policy of a typical run, and the words that a figure of it carries."""

    policy: Policy
    title: str
    note: str
    max_steps: int

    def transitions(self, least: int = 0) -> np.ndarray:
        """A few episodes, or about as many as fill `least` rows."""
        play = functools.partial(
            play_many, self.policy.environment, self.policy, max_steps=self.max_steps
        )
        rows = play(EPISODES)
        return rows if len(rows) >= least else play(EPISODES * least // len(rows))


def acting(study: Study, among: Sequence[str] = ()) -> list[str]:
    """The learners whose checkpoints are policies."""
    return [name for name in among or study if _acts(study, name, 0)]


def _acts(study: Study, label: str, setting: int) -> bool:
    return study[label].arrays.has_weights and study[label].family(setting).acts


def winner(
    study: Study, among: Sequence[str] = (), objective: str | None = None
) -> Analysis | None:
    """The best learner that acts, of all or of those named, under the first objective that shows a score."""
    for name in [objective] if objective else study.objectives:
        for analysis in sorted((study.analysis(one, name) for one in among or study), key=standing):
            if _acts(study, analysis.learner.label, analysis.chosen) and not analysis.withheld:
                return analysis
    return None


def typical(
    study: Study, label: str | None = None, objective: str | None = None, look: Look | None = None
) -> Typical:
    """The median reporting run of a learner's chosen setting; by default, of the winner's.

    Where no score could choose, it is the first run of the first setting.
    """
    look = look or Look({}, study)
    among = [label] if label else look.learners
    if not (analysis := winner(study, among, objective)):
        if not (labels := acting(study, among)):
            raise UserError(f"no learner among {', '.join(among)} has checkpoints that can act")
        learner = study[labels[0]]
        last = _last_sound(study, learner.diverged_at[0, 0])
        note = f"Setting 0, which no score chose, in run 0 at step {study.steps[last]:,}"
        title = f"{study.name}: {look.name(labels[0])}"
        return Typical(learner.policy(0, 0, last), title, note, MOST_STEPS)
    learner, chosen = study[analysis.learner.label], analysis.chosen
    order = np.argsort(analysis.sign * analysis.reported[:, -1], kind="stable")
    run = analysis.reporting.start + int(order[len(order) // 2])
    diverged_at = int(learner.diverged_at[chosen, run])
    checkpoint = _last_sound(study, diverged_at)
    spec = study.experiment.objectives[analysis.objective]
    greedy, temperature = spec.get("greedy", False), spec.get("temperature", 1.0)
    note = (
        f"The median reporting run (run {run}) at step {study.steps[checkpoint]:,}"
        f"{', before it diverged' * (diverged_at >= 0)}{', greedy' * greedy}"
        + f", at temperature {temperature:g}"
        * (temperature != 1)
    )
    policy = learner.policy(chosen, run, checkpoint, greedy, temperature=temperature)
    max_steps = min(spec.get("max_steps", MOST_STEPS), MOST_STEPS)
    return Typical(policy, f"{study.name}: {look.name(learner.label)}", note, max_steps)


def _last_sound(study: Study, diverged_at: int) -> int:
    return -1 if diverged_at < 0 else int(np.searchsorted(study.steps, diverged_at)) - 1


def winner_trajectories(
    axes: Axes,
    study: Study,
    label: str | None = None,
    objective: str | None = None,
    *,
    action: int = 0,
    **options: Unpack[Options],
) -> str:
    """A few test episodes of a learner's median run, coloured by action.

    Args:
        axes: Where to draw.
        study: From `pipeline.load`.
        label: The learner to show; by default, the winner, or the best of `learners`.
        objective: By default, the config's first.
        action: For continuous actions, the dimension that the colours show.
        **options: `learners`, `colours`, `labels` and `bare`, as in `Options`.

    Returns:
        The caption.
    """
    shown = typical(study, label, objective, Look(options, study))
    rows, note = shown.transitions(), f"{shown.note}; {EPISODES} test episodes."
    view = plane(study.environment, rows)
    return visits.trajectories(
        axes, rows, view, "action", None, title=shown.title, note=note, action=action, **options
    )


def winner_film(
    study: Study,
    label: str | None = None,
    objective: str | None = None,
    *,
    fps: float | None = None,
    show_step: bool = True,
) -> Gif:
    """An episode of a learner's median run.

    Args:
        study: From `pipeline.load`.
        label: The learner to show; by default, the winner.
        objective: By default, the config's first.
        fps: Frames per second. By default the whole takes about five seconds.
        show_step: Write the step above each frame.

    Returns:
        The animation, which `save` writes as a GIF or an MP4.
    """
    shown = typical(study, label, objective)
    gif = film(
        study.environment, shown.policy, 0, shown.max_steps, FRAMES, fps=fps, show_step=show_step
    )
    gif.note = f"{shown.title}. {shown.note}: {gif.note}"
    return gif


def policy_map(
    axes: Axes,
    study: Study,
    label: str | None = None,
    objective: str | None = None,
    *,
    action: int | None = None,
    **options: Unpack[Options],
) -> str:
    """The likeliest or mean action of a learner's median run, in each state.

    Where a plane cannot show all states, it shows some that were visited.

    Args:
        axes: Where to draw.
        study: From `pipeline.load`.
        label: The learner to show; by default, the winner, or the best of `learners`.
        objective: By default, the config's first.
        action: For continuous actions, the dimension to show. By default it is the first, or up to
            seven where an observation is one number.
        **options: `learners`, `colours`, `labels` and `bare`, as in `Options`.

    Returns:
        The caption.
    """
    shown = typical(study, label, objective, look := Look(options, study))
    rows = (
        visits.sampled_experience(study, 0) if not study.online else shown.transitions(FEWEST_ROWS)
    )
    view, note, policy = (
        plane(world := study.environment, rows),
        shown.note,
        shown.policy.normalized(),
    )
    if isinstance(sandbox := world, Sandbox):
        row, column = map(int, sandbox.restore(rows["observation"][0])[2:])
        goal = row * sandbox.columns + column
        states = [sandbox.state_of(cell, goal) for cell in range(sandbox.cells) if cell != goal]
        observations = np.array(
            [np.array(sandbox.observe(state)) for state in states[:: sandbox.cells // 500 + 1]]
        )
        axes.plot(column, row, "*", color="C2", markersize=14)
        note += ", with the goal at the star"
    elif view.faithful:
        observations = _lattice(view)
    else:
        observations = rows["observation"][:: -(-len(rows) // 1500)]
        note += f", in states {'that it visits' if study.online else 'of the experience'}"
    if shown.policy.statistics is not None:
        note += ", with observations normalised"
    (x, y), legend = view.space.names, []
    if not world.continuous_actions:
        legend = _likeliest(axes, look, view, policy, observations)
        note += ". The likeliest action; its area is its probability."
    elif view.projection:
        _mean_map(axes, look, view, policy.mean(observations), observations, action or 0)
        sd = policy.sd(observations)[:, action or 0]
        spread = " to ".join(dict.fromkeys([f"{sd.min():.2g}", f"{sd.max():.2g}"]))
        note += f". The mean action; its standard deviation is {spread}."
    else:
        dimensions = range(min(world.actions, MOST_LINES)) if action is None else [action]
        legend = _means(axes, look, view, policy, observations, list(dimensions))
        y = legend.pop()[1] if len(legend) == 1 else "action"
        note += ". The mean action before any clipping, and one standard deviation on each side."
    return look.finish(axes, shown.title, x, y, note, legend)


def further_maps(study: Study) -> range:
    """The dimensions of a Box that a report maps besides the first."""
    world = study.environment
    by_colour = world.continuous_actions and world.space.dimensions > 1
    return range(1, min(world.actions, MOST_MAPS) if by_colour else 0)


def _likeliest(
    axes: Axes, look: Look, view: Plane, policy: Policy, observations: np.ndarray
) -> style.Legend:
    probabilities = policy.probabilities(observations)
    actions, likeliest = probabilities.argmax(axis=1), probabilities.max(axis=1)
    points = view.points(observations, actions)
    # Where every action ties, the first would pass for a preference.
    decided = likeliest > probabilities.min(axis=1)
    areas = (view.dot_area(axes, points) * likeliest)[decided]
    legend = action_dots(axes, look, view.environment, points[decided], actions[decided], areas)
    if not decided.all():
        dots = axes.plot(*points[~decided].T, ".", color=style.ink(0.4), ms=style.dot(0.5))
        legend.append((dots[0], "no preference"))
    view.frame(axes)
    return legend


def _mean_map(
    axes: Axes, look: Look, view: Plane, means: np.ndarray, observations: np.ndarray, dimension: int
) -> None:
    """Filled cells where the observations are a lattice and hide no scene, and otherwise dots."""

    def cells(values: np.ndarray, **shades: Any) -> Any:
        image, place = values.reshape(FINE_POINTS, -1), extent(view.space)
        return axes.imshow(
            image, aspect="auto", origin="lower", extent=place, interpolation="none", **shades
        )

    points = view.points(observations, means)
    draw = cells if _is_filled(view) else dots_at(axes, points, view.dot_area(axes, points))
    shade(axes, look, view.environment, means, dimension, draw)
    view.frame(axes)


def _is_filled(view: Plane) -> bool:
    whole = view.environment.space.discrete
    return view.environment.continuous_actions and view.faithful and not (view.scenic or whole)


def _means(
    axes: Axes,
    look: Look,
    view: Plane,
    policy: Policy,
    observations: np.ndarray,
    dimensions: list[int],
) -> style.Legend:
    """Against observations of one number: a line for each of these dimensions of the action."""
    world, legend = view.environment, []
    x, means, sds = observations[:, 0], policy.mean(observations), policy.sd(observations)
    called = action_names(world)
    for turn, dimension in enumerate(dimensions):
        name = action_range(world, means, dimension).names[0]
        mean, sd = means[:, dimension], sds[:, dimension]
        colour = look.colour(name, called, style.line(range(world.actions), dimension)["color"])
        if world.space.discrete:
            beside = x + 0.5 * ((turn + 0.5) / len(dimensions) - 0.5)
            axes.vlines(beside, mean - sd, mean + sd, color=colour, alpha=0.6)
            legend.append((axes.plot(beside, mean, "o", color=colour)[0], name))
            ticks.whole_numbers(axes.xaxis)
        else:
            axes.fill_between(x, mean - sd, mean + sd, color=colour, alpha=0.18, linewidth=0)
            legend.append((axes.plot(x, mean, color=colour)[0], name))
    if view.space.low[0] < view.space.high[0]:
        axes.set_xlim(view.space.low[0], view.space.high[0])
    return legend


def _lattice(view: Plane) -> np.ndarray:
    """Observations all over a faithful plane."""
    space = view.environment.space
    if view.rows_down or (view.projection is None and countable(space)):
        return np.arange(space.states, dtype=float)[:, None] + space.low
    sides, count = [], FINE_POINTS if _is_filled(view) else MAP_POINTS
    for low, high in list(zip(view.space.low, view.space.high, strict=True))[: space.dimensions]:
        if space.discrete:
            sides.append(np.unique(np.linspace(np.ceil(low), np.floor(high), 100).round()))
        else:
            sides.append(low + (high - low) * (np.arange(count) + 0.5) / count)
    points = np.stack(np.meshgrid(*sides), axis=-1).reshape(-1, len(sides))
    if view.angular:
        return np.c_[np.cos(points[:, 0]), np.sin(points[:, 0]), points[:, 1]]
    return points
