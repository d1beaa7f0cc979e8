"""A suite's learners: how well they do with one setting, and how much they lean on tuning."""

from typing import Unpack

from matplotlib.axes import Axes

from pipeline.report.figures import style
from pipeline.report.figures.look import Look, Options
from pipeline.results.suite import Suite

MARKERS = "osD^v"


def performance_against_sensitivity(
    axes: Axes, suite: Suite, objective: str | None = None, **options: Unpack[Options]
) -> str:
    """Each learner's performance with its shared setting, against its sensitivity.

    The best learners lie at the top left.

    Args:
        axes: Where to draw.
        suite: From `pipeline.load`.
        objective: By default, the suite's first.
        **options: `learners`, `colours`, `labels` and `bare`, as in `Options`.

    Returns:
        The caption.
    """
    look, legend = Look(options, suite.learners), []
    shared = {one.label: one for one in suite.shared(objective)}
    for one in map(shared.__getitem__, look.learners):
        x, (y, low, high), colour = one.sensitivity, one.performance, look.line(one.label)["color"]
        marker = MARKERS[suite.learners.index(one.label) // len(style.COLOURS) % len(MARKERS)]
        axes.plot([x, x], [low, high], color=colour, linewidth=style.width(4 / 3))
        legend.append((axes.plot(x, y, marker, color=colour, ms=style.dot(4 / 3))[0], one.label))
    widest = max(0.1, *(shared[label].sensitivity for label in look.learners))
    axes.set_xlim(-0.04 * widest, 1.08 * widest)
    axes.margins(y=0.1)
    runs = sorted({a.runs for label in look.learners for a in shared[label].analyses})
    confidence = 100 * one.analyses[0].config["confidence"]
    note = (
        f"One setting for the {len(suite)} experiments, with a {confidence:g}% t interval from "
        f"{' or '.join(map(str, runs))} reporting runs of each. A score is scaled to the share of "
        "its experiment's runs that it beats. Top left is best."
    )
    title = f"{suite.name}: {one.analyses[0].objective}"
    x_label = "sensitivity: the gain from tuning for each experiment"
    return look.finish(axes, title, x_label, "performance: mean scaled score", note, legend)
