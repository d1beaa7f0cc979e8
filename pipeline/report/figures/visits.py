"""Pictures of where any transitions went."""

from typing import Any, Literal, Unpack

import numpy as np
from matplotlib import colors
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from pipeline.errors import UserError, choices
from pipeline.experience import continuity
from pipeline.report.figures import style, ticks
from pipeline.report.figures.actions import action_dots, dots_at, shade
from pipeline.report.figures.look import Look, Options
from pipeline.report.figures.plane import Plane, extent, names, pair_of, plane
from pipeline.results.study import Study
from pipeline.spaces import Space
from pipeline.stats.visitation import Visits

MOST_ROWS, MOST_VALUES = 200_000, 5_000_000
"""Limits on the experience that a figure shows."""


def heat_map(
    axes: Axes,
    visits: Visits,
    dimensions: tuple[int, int] = (0, 1),
    title: str = "Visits",
    walls: int = 0,
    **options: Unpack[Options],
) -> str:
    """Counts summed over actions and the other dimensions. With one dimension: N(s, a) itself.

    Args:
        axes: Where to draw.
        visits: The counts, such as `study.visits()`.
        dimensions: The two of the observations to show, across and up.
        title: What stands above the figure.
        walls: How many cells are no states, and so are left out of the caption.
        **options: `colours`, `labels` and `bare`, as in `Options`.

    Returns:
        The caption.
    """
    look, space, cells = Look(options), visits.space, len(visits.counts) - walls
    if space.dimensions == 1:
        counts, shown = visits.counts, Space(space.low * 2, space.high * 2, space.discrete)
        box, labels = (*extent(shown)[:2], -0.5, visits.actions - 0.5), (names(space)[0], "action")
        ticks.whole_numbers(axes.yaxis)
    else:
        shown, others = pair_of(space, dimensions), tuple(range(2, space.dimensions))
        counts = np.moveaxis(visits.state_counts, dimensions, (0, 1)).sum(axis=others)
        box, labels = extent(shown), (shown.names[0], shown.names[1])
    image = axes.imshow(
        np.ma.masked_equal(counts.T, 0), look.colour_map("YlOrRd"),
        colors.LogNorm(1, max(counts.max(), 10)),
        aspect="auto", interpolation="nearest", alpha=0.7, origin="lower", extent=box,
    )  # fmt: skip
    look.colour_bar(axes, image, look.name("visits"))
    note = (
        f"{visits.counts.sum():,} steps reach {visits.visited:,} of {cells:,} cells; "
        f"entropy {visits.entropy:.2f} of at most {np.log2(cells):.2f} bits."
    )
    return look.finish(axes, title, labels[0], labels[1], note)


def visit_map(
    axes: Axes,
    transitions: np.ndarray,
    plane: Plane,
    bins: int = 10,
    title: str = "Visits",
    **options: Unpack[Options],
) -> str:
    """The heat map of some transitions, over the environment's scene.

    Args:
        axes: Where to draw.
        transitions: A structured array (steps,), such as `study.experience(run)`.
        plane: From `plots.plane`.
        bins: How many cells each continuous coordinate is cut into.
        title: What stands above the figure.
        **options: `colours`, `labels` and `bare`, as in `Options`.

    Returns:
        The caption.
    """
    visits = plane.visits(transitions, bins)
    if visits.space.dimensions == 1:  # its "actions" are the bins of a continuous one
        options["labels"] = {"action": plane.space.names[1], **(options.get("labels") or {})}
    note = heat_map(axes, visits, title=title, walls=plane.walls, **options)
    axes.images[-1].set_extent(extent(plane.space))
    plane.frame(axes)
    return note


def trajectories(
    axes: Axes,
    transitions: np.ndarray,
    plane: Plane,
    colour: Literal["recency", "action"] = "recency",
    size: Literal["episode", "total"] | None = "episode",
    recent: int = 10,
    bins: int = 10,
    title: str = "Trajectories",
    note: str = "",
    *,
    action: int = 0,
    **options: Unpack[Options],
) -> str:
    """The last episodes of some transitions, with a dot for each step.

    Args:
        axes: Where to draw.
        transitions: A structured array (steps,), such as `study.experience(run)`.
        plane: From `plots.plane`.
        colour: What the colour of a dot tells: its episode, or the action that was taken.
        size: A dot grows with the visits to its cell in its "episode" or in "total", or with None
            does not.
        recent: How many episodes to show.
        bins: How many cells each continuous coordinate is cut into.
        title: What stands above the figure.
        note: The start of the caption; by default, the number of episodes.
        action: For continuous actions, the dimension that the colours show.
        **options: `colours`, `labels` and `bare`, as in `Options`.

    Returns:
        The caption.
    """
    look = Look(options)
    for given, known in ((colour, ["recency", "action"]), (size or "total", ["episode", "total"])):
        if given not in known:
            raise UserError(f"unknown option {given!r}. {choices(given, known)}")
    if recent < 1 or not len(transitions):
        raise UserError(f"{len(transitions)} transitions and recent={recent} leave none to show")
    episode = continuity.episode_numbers(transitions)
    shown = episode > episode[-1] - recent
    rows, episode = transitions[shown], episode[shown]
    points = plane.points(rows["observation"], rows["action"])
    onward = plane.points(rows["next_observation"], rows["action"])

    area = plane.dot_area(axes, points) * 0.6 if plane.space.discrete else style.dot(0.58) ** 2
    areas, note = np.full(len(rows), area), note or f"{len(set(episode))} episodes."
    if size:
        visits = plane.visits(transitions, bins)
        cells = visits.states(points[:, : visits.space.dimensions])
        counts = visits.counts.sum(axis=1)[cells]
        if size == "episode":
            pairs = episode * len(visits.counts) + cells
            _, inverse, found = np.unique(pairs, return_inverse=True, return_counts=True)
            counts = found[inverse]
        areas = max(area, style.dot(1.1) ** 2) * (0.1 + 0.9 * counts / counts.max())
        note += f" Dots grow with their cell's visits in {'the episode' if size == 'episode' else 'total'}."

    segments = np.stack([points, onward], axis=1)
    if plane.angular:
        segments[np.abs(onward[:, 0] - points[:, 0]) > np.pi] = np.nan
    lines = LineCollection(list(segments), linewidths=style.width(0.47), alpha=0.5)
    axes.add_collection(lines)
    if plane.projection and rows["terminated"].any():
        x, y = onward[rows["terminated"]].T
        axes.plot(x, y, "o", c=style.ink(0.8), fillstyle="none", ms=5 + area**0.5, clip_on=False)
        note += " Rings mark terminations."
    legend, world = [], plane.environment
    if colour == "recency":
        norm = colors.Normalize(episode[0] + 0.5, episode[-1] + 1.5)
        shades: Any = {"norm": norm, "cmap": look.colour_map("plasma_r")}
        lines.set(array=episode + 1, **shades)
        dots = dots_at(axes, points, areas)(episode + 1, **shades)
        ticks.whole_numbers(look.colour_bar(axes, dots, look.name("episode")).long_axis)
    else:
        lines.set_color(style.ink(0.6))
        if world.continuous_actions:
            shade(axes, look, world, rows["action"], action, dots_at(axes, points, areas))
        else:
            legend = action_dots(axes, look, world, points, rows["action"], areas)
    plane.frame(axes)
    return look.finish(axes, title, plane.space.names[0], plane.space.names[1], note, legend)


def coverage(
    axes: Axes, study: Study, run: int = 0, bins: int = 20, **options: Unpack[Options]
) -> str:
    """How well a run's experience covers the observations.

    Args:
        axes: Where to draw.
        study: From `pipeline.load`.
        run: Whose experience to show; a sample of it, if it has over 200,000 steps.
        bins: How many cells each continuous coordinate is cut into.
        **options: `colours`, `labels` and `bare`, as in `Options`.

    Returns:
        The caption.
    """
    rows, title = sampled_experience(study, run), f"{study.name}: experience of run {run}"
    return visit_map(axes, rows, plane(study.environment, rows), bins, title, **options)


def sampled_experience(study: Study, run: int) -> np.ndarray:
    """All rows, or a random sample of a long run: an even stride could follow its episodes."""
    rows = study.experience(run)
    most = max(min(MOST_ROWS, MOST_VALUES // rows["observation"].shape[1]), 1)
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False))]
