"""The options that every figure takes: which learners, in what colours, under what names."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict

import matplotlib
import numpy as np
from matplotlib import colors
from matplotlib.axes import Axes

from pipeline.errors import UserError, choices
from pipeline.report.figures import fonts, style
from pipeline.results.analysis import Analysis
from pipeline.results.study import Study


class Options(TypedDict, total=False):
    """The keyword arguments of every function that draws on an Axes.

    A figure ignores what does not apply to it, so one dict can serve all the panels of a figure.
    """

    learners: Sequence[str] | None
    """The labels of the learners to show, in the legend's order. Each keeps its usual colour."""
    colours: Mapping[Any, Any] | Sequence[Any] | str | None
    """A dict from learners' labels, values of `by` or actions' names to Matplotlib colours; or a list
    of colours, in the legend's order; or the name of a colour map, which heat maps take too."""
    labels: Mapping[str, str] | None
    """What to write for learners, parameters, actions and other entries of the legend. These may
    hold maths between dollar signs."""
    bare: bool
    """Leave out the title, the caption, the legend and the grid. `plots.legend` adds one legend for
    all panels."""


class Look:
    """A figure's checked `Options`. `known` has the labels of all learners that it could show."""

    def __init__(self, options: Options, known: Iterable[str] = ()) -> None:
        for name in options.keys() - Options.__annotations__.keys():
            raise UserError(f"no option {name!r}. {choices(name, Options.__annotations__)}")
        self.known, wanted = list(known), options.get("learners")
        wanted = self.known if wanted is None or not self.known else wanted
        self.learners = list(dict.fromkeys([wanted] if isinstance(wanted, str) else wanted))
        for label in self.learners:
            if label not in self.known:
                raise UserError(f"no learner {label!r}. {choices(label, self.known)}")
        if self.known and not self.learners:
            raise UserError(f"`learners` is empty. {choices('', self.known)}")
        self.colours: Any = _checked(options.get("colours"))
        self.labels, self.bare = options.get("labels") or {}, options.get("bare", False)
        if not isinstance(self.labels, Mapping):
            raise UserError(f"labels is {self.labels!r}; give a dict, such as {{'td': 'TD(0)'}}")
        self.remarks: list[str] = []

    def analyses(self, study: Study, objective: str | None) -> list[Analysis]:
        return [study.analysis(label, objective) for label in self.learners]

    def line(self, label: str) -> dict[str, Any]:
        """Keyword arguments for a learner's line."""
        usual = style.line(self.known, label)
        return usual | {"color": self.colour(label, self.learners, usual["color"])}

    def colour(self, key: Any, shown: Sequence[Any], usual: Any) -> Any:
        """The user's colour for one of the things `shown`, or else the usual one."""
        if self.colours is None or isinstance(self.colours, Mapping):
            return (self.colours or {}).get(key, usual)
        place = list(shown).index(key) if key in shown else 0
        if isinstance(self.colours, colors.Colormap):
            return sample(self.colours, place, len(shown))
        return self.colours[place % len(self.colours)]

    def colour_map(self, usual: str) -> colors.Colormap:
        """From low to high."""
        if isinstance(self.colours, list):
            stops = [style.ink(0.05)] * (len(self.colours) == 1) + self.colours
            return colors.LinearSegmentedColormap.from_list("colours", stops)
        if isinstance(self.colours, colors.Colormap):
            return self.colours
        return matplotlib.colormaps.get_cmap(style.unless_styled("image.cmap", usual))

    def name(self, key: str, usual: str | None = None) -> str:
        if key in self.labels:
            return style.verbatim(self.labels[key])
        return usual or key

    def qualified(self, key: str, remark: str) -> str:
        """A legend's entry. Bare panels may share a legend, so their remarks go to the caption."""
        if remark and self.bare:
            self.remarks.append(f" {self.name(key)}: {remark}.")
        return self.name(key) + f" ({remark})" * bool(remark and not self.bare)

    def named(self, analysis: Analysis) -> str:
        """A learner's name, and how many reporting runs of its chosen setting failed."""
        return self.qualified(analysis.learner.label, style.failures(analysis))

    def colour_bar(self, axes: Axes, mappable: Any, label: str, **options: Any) -> Any:
        label = style.shortened(label) if self.bare else label
        bar = axes.figure.colorbar(mappable, ax=axes, label=style.text(label), **options)
        fonts.cover([bar.long_axis.label])
        return bar

    def finish(
        self, axes: Axes, title: str, x: str, y: str, note: str, legend: style.Legend | None = None
    ) -> str:
        """Label the figure. Returns its caption."""
        entries = [(handle, self.name(words)) for handle, words in legend or ()]
        note += "".join(dict.fromkeys(self.remarks))
        return style.finish(axes, title, self.name(x), self.name(y), note, entries, self.bare)


def sample(colour_map: colors.Colormap, place: int, count: int) -> Any:
    """The colour of one of `count` lines. The pale end of a continuous map is left out."""
    if colour_map.N <= 20:
        return colour_map(place % colour_map.N)
    return colour_map(0.85 * place / max(count - 1, 1))


def _checked(given: Any) -> Mapping[Any, Any] | list[Any] | colors.Colormap | None:
    if given is None or isinstance(given, colors.Colormap):
        return given
    if colors.is_color_like(given):
        return [given]
    if isinstance(given, str) and given in matplotlib.colormaps:
        return matplotlib.colormaps[given]
    several = np.iterable(given) and not isinstance(given, str)
    listed = list(given.values() if isinstance(given, Mapping) else given if several else [given])
    for colour in listed:
        if not colors.is_color_like(colour):
            raise UserError(
                f"colours has {colour!r}; give Matplotlib colours, such as 'red' or '#0072B2', or "
                "the name of a colour map, such as 'viridis'"
            )
    return given if isinstance(given, Mapping) else listed or None
