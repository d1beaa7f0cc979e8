"""Which figures a report has."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pipeline.errors import UserError
from pipeline.report import swarm
from pipeline.report.figures import conduct, contrasts, curves, sensitivity, training
from pipeline.report.figures.saving import Picture, embedded, save
from pipeline.results.analysis import swept
from pipeline.results.films import film
from pipeline.results.study import Study

MOST_PORTRAITS = 12
"""Learners that get figures of their own, over all objectives."""


class Section(NamedTuple):
    heading: str
    pictures: list[Picture]
    notes: list[str]


def sections(study: Study, folder: Path) -> list[Section]:
    found = [_objective(study, folder, objective) for objective in study.objectives]
    found.append(Section("Training", list(_training(study, folder)), []))
    found.append(_conduct(study, folder))
    if study.config["experience"]["name"] == "swarm":
        found.append(Section("The swarm", swarm.pictures(study, folder), []))
    return [section for section in found if section.pictures or section.notes]


def _objective(study: Study, folder: Path, objective: str) -> Section:
    pictures, notes = [], []

    def add(stem: str, caption: str, draw: Callable[..., None], *given: str) -> None:
        name, bound = (
            "-".join([stem, objective, *given]),
            functools.partial(draw, objective=objective),
        )
        pictures.append(save(folder, name, caption, bound, study, *given))

    if all(np.isnan(analysis.curve.value[1:]).all() for analysis in study.analyses(objective)):
        return Section(f"Objective: {objective}", [], ["Every estimate is withheld."])
    ranked = [analysis for analysis in study.ranked(objective) if not analysis.withheld]
    add("learning_curves", "Learning curves", curves.learning_curves)
    if len(ranked) > 1:
        add("differences", "Paired differences", contrasts.differences)
    if ranked and "cut_off" in ranked[0].learner.diagnostics(objective):
        if any((analysis.diagnostic("cut_off") > 0).any() for analysis in ranked):
            add("cut_off", "Episodes cut off", curves.cut_off)
        else:
            notes.append("No episode of a chosen setting was cut off.")
    for name in sensitivity.swept_parameters(study):
        add("sensitivity", f"Sensitivity to {name}", sensitivity.sensitivity, name)
        if any(name in swept(analysis) and len(swept(analysis)) > 1 for analysis in ranked):
            best = functools.partial(sensitivity.sensitivity, best=True)
            add("best", f"The best at each {name}", best, name)
    portraits = ranked[: max(MOST_PORTRAITS // len(study.objectives), 1)]
    for analysis in portraits:
        label = analysis.learner.label
        if analysis.runs > 1:
            add("runs", f"Single runs of {label}", curves.single_runs, label)
        if sensitivity.widest_pair(analysis):
            add("map", f"Two parameters of {label}", sensitivity.parameter_map, label)
    if len(portraits) < len(ranked):
        notes.append(
            f"Single runs and two-parameter maps are shown for the best {len(portraits)} learners; "
            "pipeline.plots draws them for any."
        )
    return Section(f"Objective: {objective}", pictures, notes)


def _training(study: Study, folder: Path) -> Iterator[Picture]:
    names = training.series_names(study) if study.objectives else []
    save_all = functools.partial(save, folder, formats=("png", "pdf", "svg"))
    for number, name in enumerate(names):
        if not name.startswith(training.SECONDS):
            stem = f"training-{name if name.isidentifier() else number}"
            caption = f"While training: {training.words(name)}"
            yield save_all(stem, caption, training.training_curves, study, name)
    if any(name.startswith(training.SECONDS) for name in names):
        yield save_all("time_profile", "Where the time went", training.time_profile, study)


def _conduct(study: Study, folder: Path) -> Section:
    pictures, notes, has_policy = [], [], bool(conduct.acting(study))
    acts = has_policy and study.environment.simulated
    if not study.online:
        pictures.append(
            save(folder, "coverage", "What the experience covers", conduct.coverage, study)
        )
    whose = "The winner's" if conduct.winner(study) else "The first setting's"
    if acts:
        caption = f"{whose} test episodes"
        pictures.append(save(folder, "trajectories", caption, conduct.winner_trajectories, study))
    if has_policy:
        caption = f"{whose} policy"
        pictures.append(save(folder, "policy_map", caption, conduct.policy_map, study))
    try:
        films = {"episode": conduct.winner_film(study)} if acts else {}
        if study.config["experience"]["name"] == "expert":
            films["expert"] = film(study.environment, study.behaviour(), frames=conduct.FRAMES)
            films["expert"].note = f"The expert: {films['expert'].note}"
    except UserError as error:
        films = {}
        notes.append(f"There is no film of an episode: {error}.")
    for stem, gif in films.items():
        gif.save(path := folder / f"{stem}.gif")
        pictures.append(embedded(gif.note, [path]))
    return Section("Coverage and behaviour", pictures, notes)
