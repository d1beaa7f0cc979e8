"""Which figures a report has, and what each of them depends on.

The usual report draws what can be read from the stored results. Figures that have to play a policy
or learn a cell again are left to the full report. So are those that the explorer shows already, and
the PDFs of all but the learning curves.
"""

import functools
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from pipeline.core.digests import digest
from pipeline.core.fingerprint import fingerprint
from pipeline.core.sources import module_digest
from pipeline.environments.frames import draws
from pipeline.environments.gymnasium_id import GymnasiumId
from pipeline.report import swarm
from pipeline.report.drawing import Drawing, Failure, Plan, Target, attempt, plot
from pipeline.report.figures import (
    contrasts,
    curves,
    maps,
    metrics,
    policies,
    sensitivity,
    training,
    visits,
)
from pipeline.report.figures.saving import Picture
from pipeline.results import references
from pipeline.results.analysis import Analysis, reporting_runs, swept
from pipeline.results.films import Gif, film
from pipeline.results.study import Study

OBJECTIVE = "More figures: "
"""Begins the heading of an objective's section."""
CURVES = "learning_curves"
BY_LEARNER = ("learners", "designs", "shorthand")
"""The keys of a config that have an entry for each learner."""
MOST_LEARNERS = 4
"""Whose metrics are shown. Each rule among them compiles once more."""
MOST_METRICS = 6
MOST_SECONDS = 30.0
"""For learning one run again."""


def plan(study: Study) -> Plan:
    sections = {OBJECTIVE + name: _objective(study, name) for name in study.objectives} | {
        "Training": _training(study),
        "Coverage and behaviour": _behaviour(study),
        "Inside the learners": _inside(study),
        "The swarm": _swarm(study),
    }
    found: dict[str, Any] = {
        heading: attempt(list, section) for heading, section in sections.items()
    }
    return {
        heading: [f"These figures were not drawn: {own.reason}."] if type(own) is Failure else own
        for heading, own in found.items()
    }


def reference_inputs(study: Study, objective: str) -> str:
    """A digest of all that an objective's reference lines depend on."""
    manifest, config, runs = study.manifest, study.config, slice(references.MOST_RUNS)
    inputs, code = manifest["provenance"]["inputs"], manifest["code"]
    built = manifest["provenance"]["built"]
    return digest(
        sorted({digest(own) for key, own in built.items() if key.endswith(f" {objective}")}),
        module_digest(references.__name__), manifest["seed"], config["experience"],
        inputs["experience"][runs], inputs["objectives"][objective][runs],
        _specification(study, objective), code["objectives"][objective], config.get("predict"),
        bool(policies.acting(study)),
    )  # fmt: skip


def _specification(study: Study, objective: str) -> dict[str, Any]:
    return next(one for one in study.config["evaluation"]["objectives"] if one["name"] == objective)


def _returns(study: Study, objective: str, labels: Iterable[str]) -> list[Any]:
    """The inputs of a figure of these learners' returns. A shard's name holds its checksum."""
    config = study.config
    shared = {key: config[key] for key in config.keys() - {"evaluation", *BY_LEARNER}}
    inputs: list[Any] = [shared, _specification(study, objective), study.store.objective(objective)]
    for label in labels:
        arrays = study[label].arrays
        cells, shards = arrays.cells, arrays.entry["evaluations"]
        used = [shards[number] for number in np.unique(cells[objective]["shard"])]
        light = cells[["setting", "run", "full"]].tolist() if arrays.raced else None
        written = [repr((config.get(key) or {}).get(label)) for key in BY_LEARNER]  # orders count
        inputs.append([list(study).index(label), arrays.entry["settings"], used, light, written])
    return inputs


def _objective(study: Study, objective: str) -> Iterator[Drawing | str]:
    def figure(stem: str, caption: str, draw: Any, *given: str, **options: Any) -> Drawing:
        make = plot(draw, *given, objective=objective, **options)
        return Drawing("-".join([stem, objective, *given]), caption, make, everyone)

    if all(
        np.isnan(analysis.curve.value[study.steps > 0]).all()
        for analysis in study.analyses(objective)
    ):
        yield "Every estimate is withheld."
        return
    everyone = digest(_returns(study, objective, study))
    ranked = [analysis for analysis in study.ranked(objective) if not analysis.withheld]
    first = figure(CURVES, "Learning curves", curves.learning_curves)
    yield first._replace(formats=first.full_formats, references=objective)
    if len(ranked) > 1:  # its intervals allow for the pairs under every objective
        differences = figure("differences", "Paired differences", contrasts.differences)
        yield differences._replace(inputs=study.manifest["state"])
    if ranked and "cut_off" in ranked[0].learner.diagnostics(objective):
        if any((analysis.diagnostic("cut_off") > 0).any() for analysis in ranked):
            yield figure("cut_off", "Episodes cut off", curves.cut_off)
        else:
            yield "No episode of a chosen setting was cut off."
    for name in sensitivity.swept_parameters(study):
        yield figure("sensitivity", f"Sensitivity to {name}", sensitivity.sensitivity, name)
        if any(name in swept(a) and set(a.design.held(name)) & set(swept(a)) for a in ranked):
            best = figure(
                "best", f"The best at each {name}", sensitivity.sensitivity, name, best=True
            )
            yield best._replace(formats=())
    for winner in ranked[:1]:  # the explorer shows these two for every learner
        own = _returns(study, objective, [label := winner.learner.label])
        if winner.runs > 1:
            runs = figure("runs", f"Single runs of {label}", curves.single_runs, label)
            yield runs._replace(inputs=own, formats=())
        if maps.widest_pair(winner):
            pair = figure("map", f"Two parameters of {label}", maps.parameter_map, label)
            yield pair._replace(inputs=own, formats=())


def _training(study: Study) -> Iterator[Drawing]:
    def figure(stem: str, caption: str, *call: Any) -> Drawing:
        state = study.manifest["state"]
        return Drawing(stem, caption, plot(*call), state, full_formats=("png", "pdf", "svg"))

    names = training.series_names(study) if study.objectives else []
    if "episode_length" in names and not _episodes_ended(study):
        names = [name for name in names if not name.startswith("episode_")]
    for number, name in enumerate(names):
        if not name.startswith(training.SECONDS):
            stem = f"training-{name if name.isidentifier() else number}"
            caption = f"While training: {training.words(name)}"
            against = "episode" if study.config["episodes"] else "step"  # whichever all runs share
            yield figure(stem, caption, training.training_curves, name, None, against)
    if any(name.startswith(training.SECONDS) for name in names):
        yield figure("time_profile", "Where the time went", training.time_profile)
        if training.timed_by_episode(study):
            yield figure("time_by_episode", "Time by episode", training.time_by_episode)


def _episodes_ended(study: Study) -> bool:
    """Whether any did in the training of the chosen settings. In a continuing task none does."""
    return any(
        len(training.stored_series(study, analysis, run).get("episode_length", ()))
        for analysis in study.analyses()
        for run in reporting_runs(analysis)
    )


def _costly(study: Study, stem: str, caption: str, make: Any, *formats: str) -> Drawing:
    """A figure of the full report, which plays a policy or learns a cell again."""
    inputs = study.manifest["state"]
    return Drawing(stem, caption, make, inputs, (), formats or ("png", "pdf"), isolated=True)


def _behaviour(study: Study) -> Iterator[Drawing]:
    manifest, costly = study.manifest, functools.partial(_costly, study)
    if not study.online:
        scene = fingerprint(type(study.environment).draw)
        inputs = [
            manifest["experience"][0],
            manifest["provenance"]["inputs"]["experience"][0],
            scene,
        ]
        yield Drawing(
            "coverage", "What the experience covers", plot(visits.coverage), inputs,
            isolated=bool(manifest["plugins"]),
        )  # fmt: skip
    if policies.acting(study):
        whose = "The winner's" if policies.winner(study) else "The first setting's"
        if study.environment.simulated:
            yield costly(
                "trajectories", f"{whose} test episodes", plot(policies.winner_trajectories)
            )
        yield costly("policy_map", f"{whose} policy", plot(policies.policy_map))
        for action in policies.further_maps(study):
            draw = plot(policies.policy_map, action=action)
            yield costly(f"policy_map-{action}", f"{whose} policy, action {action}", draw)
        if study.environment.simulated and _can_be_filmed(study):
            yield costly("episode", "A film of an episode", _winner_film, "gif")
    if study.config["experience"]["name"] == "expert" and _can_be_filmed(study):
        yield costly("expert", "A film of the expert", _expert_film, "gif")


def _can_be_filmed(study: Study) -> bool:
    return draws(study.environment) or isinstance(study.environment, GymnasiumId)


def _winner_film(study: Study, target: Target) -> list[Picture | str]:
    return _saved(policies.winner_film(study), target)


def _expert_film(study: Study, target: Target) -> list[Picture | str]:
    gif = film(study.environment, study.behaviour(), frames=policies.FRAMES)
    gif.note = f"The expert: {gif.note}"
    return _saved(gif, target)


def _saved(gif: Gif, target: Target) -> list[Picture | str]:
    gif.save(path := target.folder / f"{target.stem}.gif")
    return [Picture(gif.note, [path.name])]


def _inside(study: Study) -> Iterator[Drawing]:
    """The conclusion speaks of a chosen setting that diverged, so the usual report shows that."""
    if stepwise := _stepwise(study):
        yield _costly(study, "metric", "The best learners' metrics", _metrics)
    if cell := _diverged(study, stepwise):
        unchosen, label, setting, run = cell
        make = functools.partial(_divergence, label, setting, run)
        lead_up = _costly(study, "divergence", "The lead-up to a divergence", make)
        yield lead_up if unchosen else lead_up._replace(formats=("png",))


def _stepwise(study: Study) -> list[Analysis]:
    """The analyses of the learners that have metrics, the best first."""
    ranked = [a for a in study.ranked() if not a.undecided] if study.objectives else []
    weighted = [a for a in ranked if a.learner.has_weights]
    return [a for a in weighted if study[a.learner.label].is_stepwise(a.chosen)]


def _metrics(study: Study, target: Target) -> list[Picture | str]:
    stepwise, made = _stepwise(study), []
    quick = [
        a for a in stepwise if metrics.seconds(study[a.learner.label], a.chosen) < MOST_SECONDS
    ]
    best = {analysis.learner.label for analysis in quick[:MOST_LEARNERS]}
    labels = [label for label in study if label in best]
    names = metrics.shown(study, metrics.metric_names(study, labels))
    # The emphasis stands for the follow-on trace that it is made from.
    names = [name for name in names if name != "followon" or "emphasis" not in names]
    for number, name in enumerate(names[:MOST_METRICS]):
        stem = f"{target.stem}-{name if re.fullmatch('[a-z][a-z0-9_]{0,40}', name) else number}"
        own = target._replace(stem=stem, caption=f"Over time: {metrics.words(name)}")
        made += own.save(functools.partial(metrics.metric_curves, learners=labels), study, name)
    if len(best) < len(stepwise):
        made.append(
            f"Metrics are shown for up to {MOST_LEARNERS} of the best learners, where a run is "
            "quick to learn again; pipeline.plots.metric_curves draws them for any."
        )
    return made


def _divergence(
    label: str, setting: int, run: int, study: Study, target: Target
) -> list[Picture | str]:
    if metrics.seconds(study[label], setting) < MOST_SECONDS:
        return target.save(metrics.divergence, study, label, setting, run)
    return [
        f"Setting {setting} of {label} diverged in run {run}, which is slow to learn again; "
        "pipeline.plots.divergence draws the lead-up."
    ]


def _diverged(study: Study, analyses: list[Analysis]) -> tuple[bool, str, int, int] | None:
    """A cell of a chosen setting that diverged or grew without bound, or else of the best that did.

    Returns whether the setting is not a chosen one, and the label, the setting and the run.
    """
    cells = []
    for place, analysis in enumerate(analyses):
        learner = study[analysis.learner.label]
        diverged = learner.diverged_at[analysis.ranking] >= 0
        for own in map(learner.analysis, study.objectives):
            diverged[analysis.ranking == own.chosen, own.reporting] |= own.unbounded
        if diverged.any():
            rank, run = map(int, np.unravel_index(diverged.argmax(), diverged.shape))
            if learner.is_stepwise(setting := int(analysis.ranking[rank])):
                cells.append((rank > 0, place, learner.label, setting, run))
    return (min(cells)[0], *min(cells)[2:]) if cells else None


def _swarm(study: Study) -> Iterator[Drawing]:
    if study.config["experience"]["name"] == "swarm":
        notes, scene = study.manifest["notes"], fingerprint(type(study.environment).draw)
        yield Drawing("swarm-searches", "The best reward of every search", swarm.searches, notes)
        caption = "The swarm's first search of run 0: its progress, its best state and its walkers"
        yield Drawing("swarm-search", caption, swarm.first_search, [notes[0], scene], isolated=True)
