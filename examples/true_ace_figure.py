"""The exact objective, and the probability of action 0 in the aliased states, over time.

    snakemake --cores 2 --configfile config/true_ace.yaml
    python examples/true_ace_figure.py

It writes true_ace.png. The second row shows how to plot any quantity of the stored policies.
"""

import matplotlib.pyplot as plt
import numpy as np

import pipeline
from pipeline import plots

ALIASED = np.array([[1.0]])  # state 2 has the same features


def first_action(learner, setting: int, run: int) -> list[float]:
    """The probability of action 0 in the aliased states, at each checkpoint of a run."""
    family = learner.family(setting, run)
    return [family.probabilities(own, ALIASED)[0, 0] for own in learner.weights(setting, run)]


def draw(studies: list) -> plt.Figure:
    figure, columns = plt.subplots(
        2, len(studies), figsize=(9, 6), sharex="col", layout="constrained"
    )
    for study, (above, below) in zip(studies, columns.T, strict=True):
        colours = dict(zip(study, ["#0072B2", "#E69F00", "#009E73"], strict=True))
        print(plots.learning_curves(above, study, references=False, colours=colours, bare=True))
        for label, learner in study.items():
            analysis = learner.analysis("exact")
            runs = range(analysis.reporting.start, analysis.reporting.stop)
            curves = [first_action(learner, analysis.chosen, run) for run in runs]
            low, median, high = np.quantile(curves, [0.25, 0.5, 0.75], axis=0)
            below.plot(study.steps, median, color=colours[label])
            below.fill_between(study.steps, low, high, color=colours[label], alpha=0.2, linewidth=0)
        above.set(title=f"{study.environment.space.states} states", xlabel="")
        below.set_title(f"Median and quartiles of {len(runs)} runs", fontsize="medium")
        below.set(
            xlabel="step",
            ylabel="probability of action 0\nin the aliased states",
            ylim=(-0.03, 1.03),
        )
    plots.legend(figure)
    return figure


if __name__ == "__main__":
    folders = ["results/true_3_states", "results/true_11_states"]
    draw([pipeline.load(folder) for folder in folders]).savefig("true_ace.png", dpi=110)
