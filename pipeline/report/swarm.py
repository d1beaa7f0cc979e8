"""The swarm's pictures. Each takes the record that `study.notes(run)[0]` or `Swarm.notes` gives."""

import io
import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pipeline.environments.base import Environment, State
from pipeline.environments.frames import draws, rendered
from pipeline.environments.gymnasium_id import GymnasiumId
from pipeline.errors import UserError
from pipeline.report.drawing import Target
from pipeline.report.figures import style
from pipeline.report.figures.plane import plane

SCORES = {"reward": "reward", "distance": "distance", "virtual_reward": "virtual reward"}
BLUE, ORANGE, GREEN = style.COLOURS[:3]


def searches(study: Any, target: Target) -> list[Any]:
    """The report's figure of every search."""
    return target.save(
        plot_searches, [study.notes(run)[0]["searches"] for run in range(study.runs)]
    )


def first_search(study: Any, target: Target) -> list[Any]:
    """The report's dashboard of the first search of run 0."""
    return target.save(_on_whole_figure, study.notes(0)[0], study.environment)


def _on_whole_figure(axes: Axes, notes: np.void, environment: Environment) -> None:
    figure: Any = axes.figure
    figure.clear()
    dashboard(notes, environment, figure)


class _Shown(Figure):
    """A notebook displays this even where pyplot has not been started."""

    def _repr_png_(self) -> bytes:
        content = io.BytesIO()
        self.savefig(content, format="png")
        return content.getvalue()


def dashboard(notes: np.void, environment: Environment, figure: Figure | None = None) -> Figure:
    figure = figure or _Shown(dpi=90)
    figure.set_size_inches(11, 8.5)
    figure.set_layout_engine("constrained")
    figure.suptitle(summary(notes), x=0.01, ha="left", fontsize=11)
    rows: Any = figure.subfigures(3, 1)
    top, histograms, landscapes = (row.subplots(1, 3) for row in rows)
    plot_best_reward(top[0], notes)
    plot_turnover(top[1], notes)
    plot_best_state(top[2], notes, environment)
    for score, histogram, landscape in zip(SCORES, histograms, landscapes, strict=True):
        plot_histogram(histogram, notes, score)
        plot_landscape(landscape, notes, score, environment)
    return figure


def summary(notes: np.void) -> str:
    search, last = notes["searches"][0], notes["epochs"][-1]
    cloned = np.r_[0, notes["epochs"]["cloned"]]
    cloned = cloned[~np.isnan(cloned)][-1]  # nobody clones in a search's last epoch
    return (
        f"Epoch {search['epochs']:,}: best reward {search['best_reward']:,.6g} in "
        f"{search['best_steps']:,} steps{', a win' * bool(search['won'])}; "
        f"{last['dead']:.0%} dead, {cloned:.0%} cloned; "
        f"back-ups: {search['back_ups']}"
    )


def _label(axes: Axes, title: str, x: str, y: str) -> None:
    axes.set(xlabel=style.text(x), ylabel=style.text(y))
    axes.set_title(title, loc="left", fontsize=10)
    axes.spines[["top", "right"]].set_visible(False)
    axes.locator_params(nbins=5)


def plot_searches(axes: Axes, searches: list[np.ndarray]) -> None:
    """`searches` holds each run's `notes["searches"]`."""
    runs = np.repeat(np.arange(len(searches)), [len(run) for run in searches])
    every, legend = np.concatenate(searches), []
    short = every["ending"] == "steps"
    for chosen, name, marker, colour in (
        (every["won"], "won", "*", GREEN),
        (~every["won"] & ~short, "searched to the end", "o", BLUE),
        (short, "stopped when the run was full", "x", ORANGE),
    ):
        if chosen.any():
            x, y = np.unique([runs[chosen], every["best_reward"][chosen]], axis=1)
            (dots,) = axes.plot(x, y, marker, color=colour, alpha=0.7, rasterized=len(x) > 5000)
            legend.append((dots, f"{name} ({chosen.sum():,})"))
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    note = f"{len(every):,} searches in {len(searches)} runs; back-ups: {every['back_ups'].sum():,}"
    style.finish(axes, "What the swarm found", "run", "best reward of a search", note, legend)


def plot_best_reward(axes: Axes, notes: np.void) -> None:
    curves = notes["epochs"]
    epochs = np.arange(1, len(curves) + 1)
    axes.plot(epochs, curves["best_reward"], color=BLUE, label="best")
    axes.plot(epochs, curves["mean_reward"], "--", color=ORANGE, label="mean of the walkers")
    axes.legend(fontsize=8, frameon=False)
    _label(axes, "Reward", "epoch", "total reward")


def plot_turnover(axes: Axes, notes: np.void) -> None:
    curves = notes["epochs"]
    epochs = np.arange(1, len(curves) + 1)
    for name, colour in (("cloned", BLUE), ("dead", ORANGE)):
        axes.plot(epochs, 100 * curves[name], color=colour, linewidth=0.7, label=name)
    axes.legend(fontsize=8, frameon=False, ncols=2, loc="lower right", bbox_to_anchor=(1, 0.97))
    _label(axes, "Turnover", "epoch", "% of walkers")
    axes.set_ylim(-2, 102)


def plot_best_state(axes: Axes, notes: np.void, environment: Environment) -> None:
    seed, actions = int(notes["searches"][0]["seed"]), notes["actions"]
    states: list[State] = [(float(seed),)]
    if environment.explicit_state:
        states = [environment.start(rng := np.random.default_rng(seed))]
        for action in actions.tolist():
            states.append(environment.step(states[-1], action, environment.noise(rng))[0])
    if draws(environment):
        environment.draw(axes, states[-1])
    else:
        _show_frame(axes, _frame(environment, states, actions))
    axes.set(xticks=[], yticks=[])
    axes.set_title("Best state", loc="left", fontsize=10)


def _frame(environment: Environment, states: list[State], actions: np.ndarray) -> Any:
    """Pixels or text. A table's text marks its state by colour alone, so it is not used."""
    failures = []
    if isinstance(environment, GymnasiumId):
        for mode in ["rgb_array"] + ["ansi"] * (not environment.explicit_state):
            try:
                return rendered(environment, states, actions, [len(actions)], mode)[0]
            except UserError as error:
                failures.append(str(error))
    if environment.explicit_state:
        return f"observation {np.round(environment.observe(states[-1]), 3).tolist()}"
    return failures[0]


def _show_frame(axes: Axes, frame: Any) -> None:
    if isinstance(frame, str):
        lines = [part for line in frame.splitlines() for part in textwrap.wrap(line, 44)]
        words = style.text("\n".join(lines[:14]))
        axes.text(0.5, 0.5, words, ha="center", va="center", ma="left", size=8, family="monospace")
    else:
        axes.imshow(frame)


def _span(values: np.ndarray) -> tuple[float, float]:
    low, high = values.min(), values.max()
    margin = 0 if high - low > 1e-9 * abs(high) else max(1, 1e-3 * abs(high))
    return low - margin, high + margin


def plot_histogram(axes: Axes, notes: np.void, score: str) -> None:
    values = notes["walkers"][score]
    axes.hist(values, 15, range=_span(values), color=BLUE)
    _label(axes, f"Walkers by {SCORES[score]}", SCORES[score], "walkers")
    axes.locator_params(axis="y", integer=True)


def plot_landscape(axes: Axes, notes: np.void, score: str, environment: Environment) -> None:
    walkers = notes["walkers"]
    view, values = plane(environment, walkers), walkers[score]
    x, y = view.points(walkers["observation"], np.arange(len(walkers))).T
    order, (low, high) = np.argsort(values, kind="stable"), _span(values)
    dots = axes.scatter(x[order], y[order], 30, values[order], vmin=low, vmax=high)
    dots.set(edgecolor="white", linewidth=0.4)
    axes.figure.colorbar(dots, ax=axes, label=SCORES[score])
    across, up = view.space.names
    _label(axes, f"Landscape of {SCORES[score]}", across, up if view.projection else "walker")
    if view.rows_down or view.scenic:
        view.frame(axes)
