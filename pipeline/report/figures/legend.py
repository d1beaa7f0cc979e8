"""One legend for a figure of several panels."""

from typing import Any

from matplotlib import colors
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.legend import Legend
from matplotlib.lines import Line2D

from pipeline.errors import UserError
from pipeline.report.figures import fonts, style


def legend(figure: Figure, **options: Any) -> Legend:
    """One legend for all the panels of a figure, with each entry once.

    Args:
        figure: Its panels were drawn with `bare=True`.
        **options: Those of Matplotlib's `Figure.legend`. By default the legend lies below the
            panels, where `layout="constrained"` makes room for it.

    Returns:
        The legend.
    """
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True):
            if _differ(entries.setdefault(label, handle), handle):
                raise UserError(
                    f"{label} is drawn in two ways, so one legend cannot serve all panels; give "
                    "them the same `colours`, and with `by` the same `values`"
                )
    if not entries:
        raise UserError("the figure has nothing for a legend; draw its panels first")
    size = FontProperties(size=options.get("fontsize", style.rc["legend.fontsize"])).get_size()
    column = max(map(fonts.width, entries)) + 4  # with its handle and the gaps
    fitting = figure.bbox.width * 72 / figure.dpi / size / column
    rows = -(-len(entries) // max(int(fitting), 1))
    constrained = figure.get_figure(root=True).get_constrained_layout()
    usual = {
        "loc": "outside " * constrained + "lower center",
        "ncols": -(-len(entries) // rows),
        "frameon": style.unless_styled("legend.frameon", False),
    }
    drawn = figure.legend(list(entries.values()), list(entries), **usual | options)
    fonts.cover(drawn.get_texts())
    return drawn


def _differ(one: Any, other: Any) -> bool:
    if not (isinstance(one, Line2D) and isinstance(other, Line2D)):
        return False
    dashes = {one.get_linestyle(), other.get_linestyle()} - {"None"}
    return len(dashes) > 1 or not colors.same_color(one.get_color(), other.get_color())
