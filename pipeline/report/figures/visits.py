"""Pictures of where any transitions went."""

from typing import Any, Literal

import numpy as np
from matplotlib import colors
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from pipeline.errors import UserError, choices
from pipeline.experience import continuity
from pipeline.report.figures import style
from pipeline.report.figures.plane import Plane, action_names, extent, names, pair_of
from pipeline.spaces import Space
from pipeline.stats.visitation import Visits

ARROWS = {"up": "^", "down": "v", "left": "<", "right": ">"}
MARKERS = "osDPX*"
MOST_NAMED = 18
ACTION_COLOURS = tuple(style.COLOURS[index] for index in (1, 6, 2, 3, 4, 0, 5))
"""Blue comes late, since scenes use it for water."""


def heat_map(
    axes: Axes,
    visits: Visits,
    dimensions: tuple[int, int] = (0, 1),
    title: str = "Visits",
    walls: int = 0,
) -> None:
    """Counts summed over actions and the other dimensions. With one dimension: N(s, a) itself.

    `walls` is how many cells are no states.
    """
    space, cells = visits.space, len(visits.counts) - walls
    if space.dimensions == 1:
        counts, shown = visits.counts, Space(space.low * 2, space.high * 2, space.discrete)
        box, labels = (*extent(shown)[:2], -0.5, visits.actions - 0.5), (names(space)[0], "action")
        style.whole_numbers(axes.yaxis)
    else:
        shown, others = pair_of(space, dimensions), tuple(range(2, space.dimensions))
        counts = np.moveaxis(visits.state_counts, dimensions, (0, 1)).sum(axis=others)
        box, labels = extent(shown), (shown.names[0], shown.names[1])
    image = axes.imshow(
        np.ma.masked_equal(counts.T, 0), "YlOrRd", colors.LogNorm(1, max(counts.max(), 10)),
        aspect="auto", interpolation="nearest", alpha=0.7, origin="lower", extent=box,
    )  # fmt: skip
    axes.figure.colorbar(image, ax=axes, label="visits")
    note = (
        f"{visits.counts.sum():,} steps reach {visits.visited:,} of {cells:,} cells; "
        f"entropy {visits.entropy:.2f} of at most {np.log2(cells):.2f} bits."
    )
    style.finish(axes, title, labels[0], labels[1], note)


def visit_map(
    axes: Axes, transitions: np.ndarray, plane: Plane, bins: int = 10, title: str = "Visits"
) -> None:
    """The heat map of some transitions, over the scene."""
    heat_map(axes, plane.visits(transitions, bins), title=title, walls=plane.walls)
    plane.frame(axes)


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
) -> None:
    """The `recent` last episodes. A dot's area grows with its cell's visits, counted by `size`."""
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

    area = plane.dot_area(points) * 0.6 if plane.space.discrete else 12.0
    areas, note = np.full(len(rows), area), note or f"{len(set(episode))} episodes."
    if size:
        visits = plane.visits(transitions, bins)
        cells = visits.states(points)
        counts = visits.counts.sum(axis=1)[cells]
        if size == "episode":
            pairs = episode * len(visits.counts) + cells
            _, inverse, found = np.unique(pairs, return_inverse=True, return_counts=True)
            counts = found[inverse]
        areas = max(area, 44) * (0.1 + 0.9 * counts / counts.max())
        note += f" Dots grow with their cell's visits in {'the episode' if size == 'episode' else 'total'}."

    lines = LineCollection(list(np.stack([points, onward], axis=1)), linewidths=0.7, alpha=0.5)
    axes.add_collection(lines)
    if plane.projection and rows["terminated"].any():
        x, y = onward[rows["terminated"]].T
        axes.plot(x, y, "o", color="0.2", fillstyle="none", markersize=5 + area**0.5, clip_on=False)
        note += " Rings mark terminations."
    legend = []
    if colour == "action":
        lines.set_color("0.4")
        legend = action_dots(axes, plane, points, rows["action"], areas)
    else:
        norm = colors.Normalize(episode[0] + 0.5, episode[-1] + 1.5)
        lines.set(array=episode + 1, norm=norm, cmap="plasma_r")
        dots = axes.scatter(
            points[:, 0],
            points[:, 1],
            s=areas,
            c=episode + 1,
            norm=norm,
            cmap="plasma_r",
            lw=0,
            zorder=3,
        )
        style.whole_numbers(axes.figure.colorbar(dots, ax=axes, label="episode").long_axis)
    plane.frame(axes)
    style.finish(axes, title, plane.space.names[0], plane.space.names[1], note, legend)


def action_dots(
    axes: Axes, plane: Plane, points: np.ndarray, actions: np.ndarray, areas: np.ndarray
) -> list[tuple[Any, str]]:
    """A colour and a shape for each action. Returns the legend."""
    called, present, legend = action_names(plane.environment), np.unique(actions), []
    if len(present) > MOST_NAMED:
        dots = axes.scatter(
            points[:, 0], points[:, 1], s=areas, c=actions, cmap="turbo", lw=0, zorder=3
        )
        axes.figure.colorbar(dots, ax=axes, label="action")
        return []
    for action in present:
        marker = ARROWS.get(called[action].split()[-1], MARKERS[action % len(MARKERS)])
        look: Any = dict(color=ACTION_COLOURS[action % len(ACTION_COLOURS)], marker=marker)
        x, y = points[actions == action].T
        axes.scatter(x, y, s=areas[actions == action], lw=0, zorder=3, **look)
        legend.append((axes.scatter([], [], s=30, lw=0, **look), called[action]))
    return legend
