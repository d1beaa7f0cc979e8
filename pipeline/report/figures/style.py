"""What all figures share: one colour per learner, users' text kept as text, captions and legends.

Whatever the user's Matplotlib style sets takes the place of the choices here.
"""

import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib import colors
from matplotlib.axes import Axes
from matplotlib.text import Text

from pipeline.report.figures import fonts
from pipeline.results.analysis import Analysis
from pipeline.results.notation import notation

# Okabe and Ito's palette for colour-blind readers, without its yellow.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DASHES = ("-", "--", "-.", ":")
VERBATIM = "\ufdd0"
"""Not a character. It stands on both sides of what `text` must not escape."""
LATEX = {c: f"\\{c}" for c in "$%&#_{}"} | {
    "\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}", "<": "$<$", ">": "$>$", "⁻": "$^-$",
} | {raised: f"$^{digit}$" for digit, raised in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")}  # fmt: skip
FRAME = (
    "axes.spines.top", "axes.spines.right", "axes.grid", "axes.edgecolor", "axes.facecolor",
    "axes.linewidth", "xtick.top", "xtick.direction",
)  # fmt: skip
NARROW = 250
"""Points. Narrower axes, such as panels, have no room for a legend beside them."""
LOG, LOWER = " (log scale)", ", lower is better"
Legend = list[tuple[Any, str]]
rc: Any = matplotlib.rcParams


def styled(*keys: Any) -> bool:
    """Whether the user has changed any of these Matplotlib settings."""
    return any(rc[key] != matplotlib.rcParamsDefault[key] for key in keys)


def unless_styled(key: str, ours: Any) -> Any:
    return rc[key] if styled(key) else ours


def ink(strength: float = 1) -> Any:
    """Black or grey, or on a dark background white or grey."""
    front, back = (np.array(colors.to_rgb(rc[key])) for key in ("text.color", "axes.facecolor"))
    return tuple((strength * front + (1 - strength) * back).tolist())


def points(axes: Any) -> np.ndarray:
    """The width and height of the axes, before any layout engine has moved them."""
    return axes.bbox.size * 72 / axes.figure.dpi


def width(share: float) -> float:
    return share * rc["lines.linewidth"]


def dot(share: float) -> float:
    return share * rc["lines.markersize"]


def line(learners: Iterable[Any], label: Any) -> dict[str, Any]:
    cycle = list(unless_styled("axes.prop_cycle", [{"color": colour} for colour in COLOURS]))
    turn, position = divmod(list(learners).index(label), len(cycle))
    return {"color": ink(), "linestyle": DASHES[turn % len(DASHES)]} | cycle[position]


def text(words: object) -> str:
    """Matplotlib would read what stands between dollar signs as maths."""
    escapes = str.maketrans(LATEX if rc["text.usetex"] else {"$": r"\$"})
    parts = str(words).split(VERBATIM)
    return "".join(part if n % 2 else part.translate(escapes) for n, part in enumerate(parts))


def verbatim(words: object) -> str:
    return f"{VERBATIM}{words}{VERBATIM}"


def wrap(words: str, room: float) -> str:
    """Break words into lines that are about `room` times the font's size wide.

    No line ends inside verbatim maths.
    """
    needed = 0 if len(words) < 12 else fonts.width(text(words).replace("\n", " "))
    if needed <= room:
        return words
    letters = max(int(0.97 * len(words) * room / needed), 12)
    if VERBATIM not in words:
        return textwrap.fill(words, letters)
    lines: list[str] = []
    for word in re.findall(r"(?:\$.*?\$|\S)+", words):
        joins = lines and len(f"{lines[-1]} {word}") <= letters
        lines.append(f"{lines.pop()} {word}" if joins else word)
    return "\n".join(lines)


def amount(value: float) -> str:
    """A score, or a difference of two."""
    if np.isnan(value):
        return "–"
    if abs(value) >= 1e12:
        return f"{value:.3e}".replace("inf", "∞").replace("-", "\N{MINUS SIGN}")
    written = f"{value:,.1f}" if abs(value) >= 100 else f"{value:#.4g}" if value else "0"
    return written.replace("-", "\N{MINUS SIGN}")


def amounts(values: np.ndarray) -> str:
    return ", ".join(map(amount, np.sort(values)))


def failures(analysis: Analysis) -> str:
    """How many reporting runs of the chosen setting failed, in words; or nothing."""
    if analysis.withheld:
        return "withheld where not drawn"
    failed = analysis.failed
    how = "diverged" if failed == analysis.diverged(analysis.chosen) else "have no finite score"
    return f"{failed} of {analysis.runs} runs {how}" if failed else ""


def named(analysis: Analysis) -> str:
    """A learner's label, with its `failures`."""
    remark = failures(analysis)
    return analysis.learner.label + f" ({remark})" * bool(remark)


def swept_values(analysis: Analysis, setting: int) -> dict[str, str]:
    """What sets a setting apart from the learner's others."""
    design, values = analysis.design, analysis.parameters(setting)
    return {
        design.title(name): notation(values[name], name in design.sampled)
        for name in design.swept
        if name in values
    }


def methods(analyses: Sequence[Analysis]) -> str:
    """The intervals' method and number of runs, by learner if they differ."""
    users: dict[str, list[str]] = {}
    for method, label in dict.fromkeys((a.method, a.learner.label) for a in analyses):
        users.setdefault(method, []).append(label)
    shown = "; faint: single runs" * any(a.too_few and a.runs > 1 for a in analyses)
    if len(users) == 1:
        return next(iter(users)) + shown
    methods = "; ".join(
        f"{method} ({', '.join(labels) if len(labels) <= 3 else f'{len(labels)} learners'})"
        for method, labels in users.items()
    )
    return methods + shown


def measured(analysis: Analysis, what: str | None = None) -> str:
    """An axis label, such as "episodic return" or "value_error median score, lower is better"."""
    name, what = analysis.objective, what or analysis.quantity
    return (name if name.endswith(what) else f"{name} {what}") + direction(analysis)


def direction(analysis: Analysis) -> str:
    return LOWER * (analysis.sign < 0)


def finish(
    axes: Axes,
    title: str,
    x: str,
    y: str,
    note: str,
    legend: Sequence[tuple[Any, str]] = (),
    bare: bool = False,
) -> str:
    """Label the axes and the legend's handles. Unless `bare`, add the title, note and legend.

    Returns the note.
    """
    across, up = points(axes)
    for axis, words, room in ((axes.xaxis, x, across), (axes.yaxis, y, up)):
        if bare or across < NARROW:
            size = float(axis.label.get_fontsize())
            words = wrap(shortened(words) if bare else words, room / size)
        fonts.cover([axis.set_label_text(text(words))])
    for handle, label in legend:
        # Matplotlib leaves a label out of legends if it begins with an underscore.
        handle.set_label(text(re.sub("^(\ufdd0?)_", "\\1 _", label)))
    if not bare:
        fonts.cover(_captions(axes, title, note, across))
        fonts.cover(_legend(axes, legend, across) if legend else ())
        if not styled(*FRAME):
            axes.spines[["top", "right"]].set_visible(False)
    return note.replace(VERBATIM, "") + " The y axis is logarithmic." * (bare and LOG in y)


def shortened(label: str) -> str:
    """An axis label without its hints, which a paper leaves to the caption."""
    return label.replace(LOG, "").replace(LOWER, "")


def _captions(axes: Axes, title: str, note: str, room: float) -> list[Text]:
    size = 0.75 * rc["font.size"]
    note = wrap(note, room / size)
    heading = axes.set_title(
        text(wrap(title, room / (1.1 * rc["font.size"]))),
        loc=unless_styled("axes.titlelocation", "left"),
        fontsize=unless_styled("axes.titlesize", 1.1 * rc["font.size"]),
        y=1,  # spares Matplotlib a search for the title's place at every draw
        pad=size * (2.3 + 1.3 * note.count("\n")),
    )
    place: Any = (0, 1), (0, 4), "axes fraction", "offset points"
    return [heading, axes.annotate(text(note), *place, va="bottom", size=size, c=ink(0.7))]


def _legend(axes: Axes, legend: Sequence[tuple[Any, str]], room: float) -> list[Text]:
    """Beside the axes, unless they are too narrow to spare the room."""
    if not styled(*FRAME):
        axes.grid(alpha=0.25)
    beside = room >= NARROW and not styled("legend.loc")
    place: Any = {"loc": "upper left", "bbox_to_anchor": (1.01, 1)} if beside else {}
    return axes.legend(
        [handle for handle, _ in legend],
        [text(wrap(label, 17)) for _, label in legend],
        fontsize=unless_styled("legend.fontsize", 0.85 * rc["font.size"]),
        frameon=unless_styled("legend.frameon", not beside),
        **place,
    ).get_texts()
