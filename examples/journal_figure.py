"""A 2 x 3 figure at the width of a journal's page, from the default study.

    snakemake --cores 2
    python examples/journal_figure.py results/mountain_car results/puddle_world

It writes figure.pdf, and prints what each panel's caption should say.
"""

import string
import sys

import matplotlib.pyplot as plt

import pipeline
from pipeline import plots

WIDTH = 6.75  # inches; in LaTeX, \the\textwidth prints yours in points, of which 72.27 are an inch
STYLE = {
    "font.family": "STIXGeneral",  # like Times, and comes with Matplotlib
    "mathtext.fontset": "stix",
    "pdf.fonttype": 42,  # TrueType, since many journals refuse Type 3 fonts
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1,
    "lines.markersize": 4,
}
LABELS = {
    "ace-direct": "ACE (direct)",
    "ace-trace": "ACE (trace)",
    "offpac": "OffPAC",
    "alpha_actor": r"actor step size $\alpha_\theta$",
    "alpha_critic": r"$\alpha_v$",
}


def draw(studies: list) -> plt.Figure:
    figure, rows = plt.subplots(2, 3, figsize=(WIDTH, 3.9), layout="constrained")
    options, letters = {"labels": LABELS, "bare": True}, iter(string.ascii_lowercase)
    first = next(iter(studies[0]))
    # The panels share a legend, so they show the values that both studies have.
    values = sorted(set.intersection(*(set(s[first].settings["alpha_critic"]) for s in studies)))
    split = {"learners": [first], "by": "alpha_critic", "values": values}
    for study, row in zip(studies, rows, strict=True):
        captions = [
            plots.learning_curves(row[0], study, references=False, **options),
            plots.sensitivity(row[1], study, "alpha_actor", **options),
            plots.sensitivity(row[2], study, "alpha_actor", **split, **options),
        ]
        name = study.name.replace("_", " ").capitalize()
        titles = [name, name, f"{name}, {LABELS.get(first, first)}"]
        for axes, title, caption in zip(row, titles, captions, strict=True):
            axes.set_title(f"({(letter := next(letters))}) {title}", loc="left")
            print(f"({letter}) {caption}")
    plots.legend(figure)
    return figure


if __name__ == "__main__":
    folders = sys.argv[1:] or ["results/mountain_car", "results/puddle_world"]
    with plt.rc_context(STYLE):
        draw([pipeline.load(folder) for folder in folders]).savefig("figure.pdf")
