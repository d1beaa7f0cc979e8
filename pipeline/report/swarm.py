"""The swarm's pictures. Each takes the record that `study.notes(run)[0]` or `Swarm.notes` gives."""

import io
import textwrap
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pipeline.environments.base import Environment
from pipeline.environments.gymnasium_id import GymnasiumObject
from pipeline.report import figures, style
from pipeline.report.figures import Picture

SCORES = {"reward": "reward", "distance": "distance", "virtual_reward": "virtual reward"}
BLUE, ORANGE, GREEN = style.COLOURS[:3]


def pictures(study: Any, folder: Path) -> list[Picture]:
    """For an experiment whose experience is `swarm`."""
    notes, environment = study.notes(0)[0], study.experiment.source.environment
    searches = [study.notes(run)[0]["searches"] for run in range(study.runs)]
    caption = "The swarm's first search of run 0: its progress, its best state and its walkers."
    return [
        figures.save(
            folder, "swarm-searches", "The best reward of every search.", plot_searches, searches
        ),
        figures.save(folder, "swarm-search", caption, _on_whole_figure, notes, environment),
    ]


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
        plot_landscape(landscape, notes, score, environment.space.names)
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
    """The actions are played again, since a restored emulator does not restore its screen."""
    seed, actions = int(notes["searches"][0]["seed"]), notes["actions"].tolist()
    if isinstance(environment, GymnasiumObject):
        _show_frame(axes, _frame(environment, seed, actions))
    else:
        rng = np.random.default_rng(seed)
        state = environment.start(rng)
        for action in actions:
            state = environment.step(state, action, environment.noise(rng))[0]
        environment.draw(axes, state)
        if not axes.has_data():
            _show_frame(axes, f"observation {np.round(environment.observe(state), 3).tolist()}")
    axes.set(xticks=[], yticks=[])
    axes.set_title("Best state", loc="left", fontsize=10)


def _frame(environment: GymnasiumObject, seed: int, actions: list[int]) -> Any:
    """Pixels or text."""
    offered = environment.inner.metadata.get("render_modes", ())
    mode = next((mode for mode in ("rgb_array", "ansi") if mode in offered), None)
    if mode is None:
        return "This environment does not render."
    with environment.make(render_mode=mode) as game:
        game.reset(seed=seed)
        for action in actions:
            game.step(environment.gymnasium_action(action))
        try:
            return game.render()
        except gymnasium.error.DependencyNotInstalled as error:
            return str(error)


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


def plot_landscape(axes: Axes, notes: np.void, score: str, names: tuple[str, ...] = ()) -> None:
    walkers = notes["walkers"]
    (x, y), labels = _plane(walkers["observation"], names)
    values = walkers[score]
    order, (low, high) = np.argsort(values, kind="stable"), _span(values)
    dots = axes.scatter(x[order], y[order], 30, values[order], vmin=low, vmax=high)
    dots.set(edgecolor="white", linewidth=0.4)
    axes.figure.colorbar(dots, ax=axes, label=SCORES[score])
    _label(axes, f"Landscape of {SCORES[score]}", *labels)


def _plane(seen: np.ndarray, names: tuple[str, ...]) -> tuple[Any, list[str]]:
    """The two dimensions in which the walkers are most spread out; of many, principal components."""
    count, dimensions = seen.shape
    if dimensions > 8:
        left, sizes, _ = np.linalg.svd(seen - seen.mean(axis=0), full_matrices=False)
        return (left * sizes)[:, :2].T, ["principal component 1", "principal component 2"]
    widest = np.sort(np.argsort(-seen.std(axis=0), kind="stable")[:2])
    labels = [names[d] if names else f"observation {d}" for d in widest]
    if dimensions == 1:
        return (seen[:, 0], np.arange(count)), [*labels, "walker"]
    return seen[:, widest].T, labels
