"""Learning curves."""

from matplotlib.axes import Axes

from pipeline.report import style
from pipeline.stats.findings import Findings


def learning_curves(axes: Axes, study: Findings, objective: str = "episodic") -> None:
    """Each learner's chosen setting on the reporting runs, with its confidence band."""
    legend, means, analyses = [], [], study.analyses(objective)
    for analysis in analyses:
        label, look = analysis.learner.label, style.line(study, analysis.learner.label)
        mean, low, high = analysis.estimate(analysis.reported)
        axes.fill_between(study.steps, low, high, color=look["color"], alpha=0.18, linewidth=0)
        if diverged := analysis.diverged(analysis.chosen):
            label += f" ({diverged} of {analysis.runs} runs diverged)"
        legend.append((axes.plot(study.steps, mean, **look)[0], label))
        means.append(mean)
    axes.xaxis.set_major_formatter("{x:,.10g}")
    axes.margins(x=0)
    scale = style.fit_returns(axes, means)
    note = f"Each learner's chosen setting; {style.methods(analyses)}."
    style.finish(axes, study.name, "step", f"{objective} return{scale}", note, legend)
