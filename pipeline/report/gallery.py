"""Which figures a report has, each as a call that any process can make."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pipeline.errors import UserError
from pipeline.report import inside, swarm, workers
from pipeline.report.figures import conduct, contrasts, curves, maps, sensitivity, training
from pipeline.report.figures.policy_map import further_maps, policy_map
from pipeline.report.figures.saving import Picture, embedded, save
from pipeline.results.analysis import reporting_runs, swept
from pipeline.results.films import film
from pipeline.results.study import Study

OBJECTIVE = "More figures: "
"""Begins the heading of an objective's section."""


class Section(NamedTuple):
    heading: str
    pictures: list[Picture]
    notes: list[str]

    @property
    def objective(self) -> str:
        return self.heading.removeprefix(OBJECTIVE)

    @property
    def curves(self) -> Picture | None:
        """An objective's learning curves, which the page shows before the other figures."""
        return self.pictures[0] if self.pictures and self.heading.startswith(OBJECTIVE) else None

    @property
    def others(self) -> list[Picture]:
        return self.pictures[bool(self.curves) :]


Drawing = Callable[[], Picture | list[Picture] | str]
"""Saves pictures, or gives a note on why there are none."""


@contextlib.contextmanager
def sections(study: Study, folder: Path, cores: int = 1) -> Iterator[Callable[[], list[Section]]]:
    """Begin to draw, and give a function that waits for the sections."""
    plans = {OBJECTIVE + name: list(_objective(study, folder, name)) for name in study.objectives}
    plans["Training"] = list(_training(study, folder))
    plans["Coverage and behaviour"] = list(_conduct(study, folder))
    plans["Inside the learners"] = list(inside.drawings(study, folder))
    if study.config["experience"]["name"] == "swarm":
        plans["The swarm"] = [functools.partial(swarm.pictures, study, folder)]
    # JAX's threads, and what an outside environment has opened, do not survive a fork.
    forks = study.environment.explicit_state and "jax" not in sys.modules
    # Last first, since films take longest.
    drawings = [one for plan in plans.values() for one in plan if callable(one)][::-1]
    with workers.started(drawings, cores if forks else 1) as waits:
        begun = dict(zip(drawings, waits, strict=True))

        def finished() -> Iterator[Section]:
            for heading, plan in plans.items():
                made = [begun[one]() if callable(one) else one for one in plan]
                parts = [part for one in made for part in (one if type(one) is list else [one])]
                pictures = [part for part in parts if isinstance(part, Picture)]
                if parts:
                    yield Section(heading, pictures, [p for p in parts if isinstance(p, str)])

        yield lambda: list(finished())


def _objective(study: Study, folder: Path, objective: str) -> Iterator[Drawing | str]:
    def figure(stem: str, caption: str, draw: Callable[..., object], *given: str) -> Drawing:
        name, bound = (
            "-".join([stem, objective, *given]),
            functools.partial(draw, objective=objective),
        )
        return functools.partial(save, folder, name, caption, bound, study, *given)

    if all(np.isnan(analysis.curve.value[1:]).all() for analysis in study.analyses(objective)):
        yield "Every estimate is withheld."
        return
    ranked = [analysis for analysis in study.ranked(objective) if not analysis.withheld]
    yield figure("learning_curves", "Learning curves", curves.learning_curves)
    if len(ranked) > 1:
        yield figure("differences", "Paired differences", contrasts.differences)
    if ranked and "cut_off" in ranked[0].learner.diagnostics(objective):
        if any((analysis.diagnostic("cut_off") > 0).any() for analysis in ranked):
            yield figure("cut_off", "Episodes cut off", curves.cut_off)
        else:
            yield ("No episode of a chosen setting was cut off.")
    for name in sensitivity.swept_parameters(study):
        yield figure("sensitivity", f"Sensitivity to {name}", sensitivity.sensitivity, name)
        if any(name in swept(a) and set(a.design.held(name)) & set(swept(a)) for a in ranked):
            best = functools.partial(sensitivity.sensitivity, best=True)
            yield figure("best", f"The best at each {name}", best, name)
    for winner in ranked[:1]:  # the explorer shows these two for every learner
        label = winner.learner.label
        if winner.runs > 1:
            yield figure("runs", f"Single runs of {label}", curves.single_runs, label)
        if maps.widest_pair(winner):
            yield figure("map", f"Two parameters of {label}", maps.parameter_map, label)


def _training(study: Study, folder: Path) -> Iterator[Drawing]:
    names = training.series_names(study) if study.objectives else []
    if "episode_length" in names and not _episodes_ended(study):
        names = [name for name in names if not name.startswith("episode_")]
    figure = functools.partial(functools.partial, save, folder, formats=("png", "pdf", "svg"))
    for number, name in enumerate(names):
        if not name.startswith(training.SECONDS):
            stem = f"training-{name if name.isidentifier() else number}"
            caption = f"While training: {training.words(name)}"
            yield figure(stem, caption, training.training_curves, study, name)
    if any(name.startswith(training.SECONDS) for name in names):
        yield figure("time_profile", "Where the time went", training.time_profile, study)
        if training.timed_by_episode(study):
            yield figure("time_by_episode", "Time by episode", training.time_by_episode, study)


def _episodes_ended(study: Study) -> bool:
    """Whether any did in the training of the chosen settings. In a continuing task none does."""
    return any(
        len(study[analysis.learner.label].series(analysis.chosen, run).get("episode_length", ()))
        for analysis in study.analyses()
        for run in reporting_runs(analysis)
    )


def _conduct(study: Study, folder: Path) -> Iterator[Drawing]:
    has_policy, figure = (
        bool(conduct.acting(study)),
        functools.partial(functools.partial, save, folder),
    )
    acts = has_policy and study.environment.simulated
    if not study.online:
        yield figure("coverage", "What the experience covers", conduct.coverage, study)
    whose = "The winner's" if conduct.winner(study) else "The first setting's"
    if acts:
        yield figure("trajectories", f"{whose} test episodes", conduct.winner_trajectories, study)
    if has_policy:
        yield figure("policy_map", f"{whose} policy", policy_map, study)
        for action in further_maps(study):
            draw = functools.partial(policy_map, action=action)
            yield figure(f"policy_map-{action}", f"{whose} policy, action {action}", draw, study)
    yield functools.partial(_films, study, folder, acts)


def _films(study: Study, folder: Path, acts: bool) -> list[Picture] | str:
    try:
        films = {"episode": conduct.winner_film(study)} if acts else {}
        if study.config["experience"]["name"] == "expert":
            films["expert"] = film(study.environment, study.behaviour(), frames=conduct.FRAMES)
            films["expert"].note = f"The expert: {films['expert'].note}"
    except UserError as error:
        return f"There is no film of an episode: {error}."
    for stem, gif in films.items():
        gif.save(folder / f"{stem}.gif")
    return [embedded(gif.note, [folder / f"{stem}.gif"]) for stem, gif in films.items()]
