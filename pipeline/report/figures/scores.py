"""Draws scores with their intervals, on a y axis that survives those that have blown up.

Here a cost is a score with its sign turned so that higher is worse.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from pipeline.report.figures import style, ticks
from pipeline.results.analysis import Analysis
from pipeline.stats.intervals import Estimate

BLOWN_UP, FAR = 10, 1e12
"""Multiples of the ceiling: past the first an axis is cut, and no cost is drawn past the second."""


class ScoreAxis:
    """Draw through it, then call `fit`. The analyses tell which costs are normal."""

    def __init__(self, axes: Axes, analyses: Iterable[Analysis] = ()) -> None:
        analyses = list(analyses)
        self.axes, self.top = axes, ceiling(analyses)
        self.sign = analyses[0].sign if analyses else 1
        self.shown: list[Any] = []
        self.ends: list[Any] = []
        self.marked: list[tuple[np.ndarray, np.ndarray, Any]] = []
        # What is on this axis already, also from panels that share it, stays in view.
        used = any(other.has_data() for other in axes.get_shared_y_axes().get_siblings(axes))
        self.earlier = -self.sign * np.array(axes.get_ylim() if used else [])

    def capped(self, scores: Any) -> np.ndarray:
        """The scores, with finite costs far above the ceiling lowered to where they can be drawn."""
        costs = -self.sign * np.asarray(scores, float)
        return -self.sign * np.where(np.isfinite(costs), np.minimum(costs, FAR * self.top), costs)

    def band(
        self,
        x: np.ndarray,
        estimate: Estimate,
        line: dict[str, Any],
        runs: np.ndarray | None = None,
    ) -> Any:
        """An estimate with its interval around it, or, if it has none, its runs (runs, x).

        Returns the line, for a legend.
        """
        marker, colour = "o" if len(x) == 1 else "", line["color"]
        self.area(x, reach(estimate, estimate.value if runs is None else runs), colour)
        if runs is not None and len(runs) > 1 and np.isnan(estimate.low).all():
            thin = {"ms": style.dot(0.5), "lw": style.width(0.4)}
            self.plot(x, runs.T, marker=marker, color=colour, alpha=0.35, **thin)
        if np.isfinite(last := np.asarray(estimate.value)[-1:]).all():
            self.marked.append((x[-1:], last, colour))
        return self.plot(x, estimate.value, **{"marker": marker} | line)[0]

    def area(self, x: np.ndarray, ends: Any, colour: Any) -> Any:
        self.ends.append(ends)
        return self.axes.fill_between(x, *self.capped(ends), color=colour, alpha=0.18, linewidth=0)

    def bars(self, x: Any, ends: Any, colour: Any) -> None:
        self.ends.append(ends)
        self.axes.vlines(x, *self.capped(ends), color=colour, alpha=0.6)

    def plot(self, x: Any, scores: Any, *form: str, **options: Any) -> list[Any]:
        self.shown.append(scores)
        return self.axes.plot(x, self.capped(scores), *form, **options)

    def points(self, x: np.ndarray, scores: np.ndarray, line: dict[str, Any]) -> Any:
        """Joined dots. One that cannot be drawn becomes an arrow at the bad edge."""
        self.marked.append((x, scores, line["color"]))
        return self.plot(x, scores, **{"marker": "o", "markersize": style.dot(2 / 3)} | line)[0]

    def fit(self, lost: str = "no finite score") -> tuple[str, str, style.Legend]:
        """Set the scale and limits. Returns words for the label and the note, and legend entries."""
        costs, ends = (-self.sign * _finite(some) for some in (self.shown, self.ends))
        blown = bool((costs > BLOWN_UP * self.top).any())
        if blown:
            costs = costs[costs <= self.top] if costs.min() <= self.top else np.array([self.top])
        if cut := blown or bool((ends > BLOWN_UP * self.top).any()):
            ends = ends[np.abs(ends) <= np.abs(costs).max(initial=self.top)]
            if len(costs) and costs.min() >= 0:  # a wide t interval reaches as far the other way
                ends = ends[ends >= 0]
        wide = is_wide(costs) or self.axes.get_yscale() == "symlog"
        wide = wide and is_wide(np.r_[costs, self.earlier])
        if wide:
            self._log_scale(np.clip(costs, 1e-100, 1e100))  # the scale overflows beyond these
        elif cut or (len(self.earlier) and not self.axes.get_autoscaley_on()):
            self._linear_scale(np.r_[costs, ends])
        arrows = {}
        edge = (-self.sign * np.array(self.axes.get_ylim())).max() if blown else np.inf
        for x, scores, colour in self.marked:
            finite = np.isfinite(scores)
            for words, where, fill in (
                (lost, ~finite, "full"),
                ("off the scale", finite & (-self.sign * scores > edge), "none"),
            ):
                if where.any():
                    self._arrows(x[where], colour, fill)
                    arrows[words] = fill
        note = f" Scores that have blown up run off the {'top' if self.sign < 0 else 'bottom'}."
        legend = [(self._arrows([], style.ink(), fill), words) for words, fill in arrows.items()]
        return style.LOG * wide, note * cut, legend

    def _log_scale(self, costs: np.ndarray) -> None:
        limits = np.r_[costs / 2, costs * 2, self.earlier]
        least, most = limits.min(), limits.max()
        self.axes.set_ylim(*sorted([-self.sign * least, -self.sign * most]))
        self.axes.set_yscale("symlog", linthresh=least / 2)
        ticks.costs(self.axes.yaxis, -self.sign * np.array([2 * least, most / 2]))

    def _linear_scale(self, costs: np.ndarray) -> None:
        if not len(costs):
            return
        margin = np.ptp(costs) or abs(costs[0]) or 1
        limits = -self.sign * np.r_[costs - 0.05 * margin, costs + 0.12 * margin, self.earlier]
        if self.axes.get_yscale() == "symlog":
            self.axes.set_yscale("linear")
        self.axes.set_ylim(limits.min(), limits.max())

    def _arrows(self, x: Any, colour: Any, fill: str) -> Any:
        height, arrow = (0.03, "v") if self.sign > 0 else (0.97, "^")
        edge: Any = {"transform": self.axes.get_xaxis_transform(), "clip_on": not len(x)}
        return self.axes.plot(x, [height] * len(x), arrow, c=colour, fillstyle=fill, **edge)[0]


def ceiling(analyses: Iterable[Analysis]) -> float:
    """A cost a little above the size of the chosen settings' curves, or of those that are sound.

    A curve is not sound if it costs 100 times the size of any start and of the best score.
    """
    curves = [-analysis.sign * _finite([analysis.curve.value]) for analysis in analyses]
    curves = [curve for curve in curves if len(curve)]
    usual = np.abs([*(curve[0] for curve in curves), min(map(min, curves), default=0)]).max()
    sound = [curve for curve in curves if curve.max() <= 100 * usual] or curves
    return 1.5 * (float(np.abs(_finite(sound)).max(initial=0)) or np.inf)


def is_wide(costs: np.ndarray) -> bool:
    """Whether these finite costs are all positive, and span orders of magnitude."""
    return bool(len(costs) and 0 < costs.min() <= costs.max() / 20)


def reach(estimate: Estimate, runs: np.ndarray) -> np.ndarray:
    """The interval's ends, for drawing: an infinite one stops at the furthest finite run."""
    finite = _finite([runs])
    lowest, highest = (finite.min(), finite.max()) if finite.size else (np.nan, np.nan)
    ends = np.nan_to_num([estimate.low, estimate.high], nan=np.nan, neginf=lowest, posinf=highest)
    return np.where(np.isfinite(estimate.value), ends, np.nan)


def _finite(arrays: Iterable[Any]) -> np.ndarray:
    values = np.concatenate([np.zeros(0), *map(np.ravel, arrays)])
    return values[np.isfinite(values)]
