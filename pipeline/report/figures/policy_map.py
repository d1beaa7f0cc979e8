"""What a learned policy does in each state."""

from typing import Any, Unpack

import numpy as np
from matplotlib.axes import Axes

from pipeline.environments.sandbox import Sandbox
from pipeline.policies.acting import Policy
from pipeline.report.figures import style, ticks
from pipeline.report.figures.actions import action_dots, action_names, action_range, dots_at, shade
from pipeline.report.figures.conduct import sampled_experience, typical
from pipeline.report.figures.coordinates import Plane, countable, extent
from pipeline.report.figures.look import Look, Options
from pipeline.report.figures.plane import plane
from pipeline.results.study import Study

FEWEST_ROWS, MOST_LINES, MOST_MAPS = 500, 7, 4
MAP_POINTS, FINE_POINTS = 21, 64
"""Along each coordinate, for dots and for filled cells."""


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
    rows = sampled_experience(study, 0) if not study.online else shown.transitions(FEWEST_ROWS)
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
