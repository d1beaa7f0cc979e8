"""Checks an experiment's section, fills in its defaults, and refuses whatever could not run."""

import math
from collections.abc import Iterator, MutableMapping
from typing import Any

from pipeline.component import Spec, parameters_of
from pipeline.config import checking, folders, imported
from pipeline.config.checking import ConfigError, at
from pipeline.config.sections import RUNS, ExperimentSection, OpenRuns, evaluation_options
from pipeline.config.sweeps import INHERITED, InnerSweep, check_sweep, check_tied_values
from pipeline.config.vary import conditions, share_grids
from pipeline.config.yaml_file import Path
from pipeline.core import limits
from pipeline.core.digests import digest
from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.experience.base import Source
from pipeline.experience.behaviours.gaussian import covering_gaussian
from pipeline.experience.target import Target
from pipeline.experiments.base import Experiment
from pipeline.learners.precision import check_single
from pipeline.objectives.base import Objective
from pipeline.policies.linear import Linear

Memo = MutableMapping[str, Any]
RACE_RUNS = 15
"""The selection runs of a race with `until: decided`, unless the config gives them."""


def check_conditions(
    name: str, seed: int, written: Any, memo: Memo
) -> Iterator[tuple[Experiment, Spec]]:
    """An experiment for each condition, with the varied values. Without `vary`, one with none."""
    path, seen = ("experiments", name), dict[str, Spec]()
    listed, settings = conditions(written, path), 0
    alike = share_grids(listed)
    for condition in listed:
        with condition.blamed():
            experiment = check_experiment(name, seed, condition.section, memo)
        settings += experiment.settings
        with at(*path, "vary"):
            expected = experiment.settings * len(listed) if alike else settings
            limits.check("settings in a config", expected)
        experiment.name = f"{name}/{condition.label}"
        effective = experiment.config | {"features": None, "shorthand": None}
        twin = seen.setdefault(digest(effective), condition.values)
        if keys := [key for key, value in condition.values.items() if value is not twin[key]]:
            raise ConfigError(
                (*path, "vary", keys[0]),
                f"{checking.shown(twin[keys[0]])} and {checking.shown(condition.values[keys[0]])} "
                "give the same experiment. Keep one, or remove what overrides this key",
            )
        yield experiment, condition.values
    if not listed:
        yield check_experiment(name, seed, written, memo), {}


def check_experiment(name: str, seed: int, written: Any, memo: Memo) -> Experiment:
    path = ("experiments", name)
    config = checking.fields(parameters_of(ExperimentSection), written, path)
    del config["vary"]
    check_runs(config, path)
    place = (*path, "learners")
    learners = folders.labelled(config["learners"], place, "learners in an experiment")
    readings = imported.readings_in(learners, place)
    alone = len(readings) == len(learners) and config["environment"] is None
    if alone:
        imported.refuse_learning_keys(checking.mapping(written, path), path)
    gathered = imported.read(config, readings, alone, path) if readings else None
    if gathered and alone:
        first = next(iter(readings.values()))
        if config["evaluation"]:
            listed = _objectives(config["evaluation"], (*path, "evaluation"), config)
            imported.check_objectives(config, listed, path)
        imported.describe_alone(config, gathered, first["objective"], first["lower_is_better"])
        check_sizes(config, None, path)
        source = None
    else:
        config["runs"] = config["runs"] or (gathered and gathered.runs)
        source = _check_learning(config, path, memo, written.get("experience") is not None)
        own = {label: section for label, section in learners.items() if label not in readings}
        _check_sweeps(config, own, seed, path)
        if gathered:
            imported.check_objectives(config, config["evaluation"]["objectives"], path)
            imported.add_learners(config, gathered)
    if config.get("at_most") and not (
        config["evaluation"]["objectives"] and len(config["learners"]) > 1
    ):
        message = "`until: decided` needs an objective and two learners to compare; give a number"
        raise ConfigError((*path, "runs"), message)
    with at(*path, "learners"):
        experiment = Experiment(name, seed, config)
        experiment.source, experiment.passed = source or experiment.source, memo
        limits.check("settings in an experiment", experiment.settings)
        limits.check("settings x runs in an experiment", experiment.settings * experiment.runs)
    for label, grid in experiment.grids.items():
        check_tied_values(grid, (*path, "learners", label))
        _check_pairings(experiment, label, path)
    with at(*path):
        _ = experiment.inputs
    return experiment


def _check_learning(config: Spec, path: Path, memo: Memo, names_experience: bool) -> Source:
    """Checks where the learners learn, for how long, and how they are scored."""
    objectives = _objectives(config["evaluation"], (*path, "evaluation"), config)
    config["evaluation"] = {"objectives": objectives}
    if any(Objective.named(spec["name"]).needs_held_out for spec in objectives):
        written = config["experience"]
        config["experience"] = Source.named(written["name"]).for_estimators(written)
    elif config["experience"].get("test_files"):
        raise ConfigError(
            (*path, "experience", "test_files"),
            "only estimators read `test_files`, and none is among the objectives; add fqe, "
            "weighted_is or doubly_robust under `evaluation`, or remove them",
        )
    source = Source.create(config["experience"])
    with at(*path, "environment"):
        if config["environment"] is None:
            config["environment"] = checking.component(
                Environment, source.implied_environment(memo), path
            )
        environment = Environment.create(config["environment"])
        environment.check()
    if (box := environment.action_box) and not names_experience:
        covering = {"name": "behaviour", "policy": covering_gaussian(box)}
        config["experience"] |= {"policy": checking.component(Source, covering, path)["policy"]}
        source = Source.create(config["experience"])
    if config["features"] is None and environment.space.discrete:
        config["features"] = {"name": "one_hot"}
    if config["episodes"] and not source.online:
        raise ConfigError(
            (*path, "episodes"),
            "this stops online runs only; the episodes of evaluation go under `evaluation:`",
        )
    with at(*path, "experience"):
        for owner in Source.classes_of(config["experience"]):
            owner.check_actions(environment)
        source.setup(environment)
        if inventory := source.inventory(memo):
            config["inventory"] = inventory._asdict()
    check_sizes(config, inventory.lengths if inventory else None, path)
    if config["predict"] is not None:
        place = ("predict", "policy") if "policy" in config["predict"] else ("predict",)
        with at(*path, *place):
            Target.of(config["predict"], environment).check(environment)
    if config["search"] == "race" and not objectives:
        raise ConfigError((*path, "search"), "a race needs an objective to rank settings by")
    if config["keep_policies"] == "best" and not objectives:
        raise ConfigError((*path, "keep_policies"), "without an objective, none is best")
    return source


def check_runs(config: Spec, path: Path) -> None:
    """Makes `runs` a number. With `until: decided` that is the most, which `at_most` then keeps."""
    if isinstance(written := config["runs"], dict):
        open_ended = checking.fields(parameters_of(OpenRuns), written, (*path, "runs"))
        config["runs"] = config["at_most"] = open_ended["at_most"]
    elif written is not None:
        config["runs"] = checking.value(RUNS, written, (*path, "runs"))


def _check_sweeps(config: Spec, learners: Spec, seed: int, path: Path) -> None:
    """Fills in learners, shorthand and designs. Features that are swept move to the learners."""
    if (features := config["features"]) is not None:
        shared = InnerSweep(INHERITED, features, (*path, "features"))
        config["features"] = None if shared.axes or shared.entries[1:] else shared.entries[0]
    config["learners"], config["shorthand"] = {}, {}
    for label, section in learners.items():
        place = (*path, "learners", label)
        design, config["shorthand"][label] = check_sweep(section, place, features, seed)
        config["learners"][label] = design.sweep
        if design.links:
            config.setdefault("designs", {})[label] = design.links


def check_sizes(config: Spec, lengths: list[int] | None, path: Path) -> None:
    """Fills in runs, steps, checkpoint_every and selection_runs."""
    if lengths is not None:
        config["runs"] = config["runs"] or len(lengths)
        if config["runs"] > len(lengths):
            message = f"found {config['runs']}, but the files hold {len(lengths)} runs"
            raise ConfigError((*path, "runs"), message)
        lengths = lengths[: config["runs"]]
        config["steps"] = config["steps"] or max(lengths)
        if config["steps"] > max(lengths):
            raise ConfigError(
                (*path, "steps"),
                f"found {config['steps']}, but no run of the files has over {max(lengths)} rows to "
                "learn from, beside any that are held out; lower it, or leave it out",
            )
    for key in ("runs", "steps"):
        if config[key] is None:
            raise ConfigError(path, f"the key {key!r} is missing")
        with at(*path, key):
            limits.check(key, config[key])
    config["checkpoint_every"] = config["checkpoint_every"] or -(-config["steps"] // 20)
    with at(*path, "checkpoint_every"):
        limits.check("checkpoints", -(-config["steps"] // config["checkpoint_every"]) + 1)
    if (config["selection_runs"] or 0) >= config["runs"]:
        raise ConfigError(
            (*path, "selection_runs"),
            f"found {config['selection_runs']}, which leaves none of the {config['runs']} runs "
            "to report on; it should be less",
        )
    if config["search"] == "race" and config["runs"] < 2:
        raise ConfigError((*path, "search"), "a race needs 2 runs or more, to hold some out")
    half = config["runs"] // 2 or None
    if config.get("at_most"):  # A grid then splits the runs that it ends with, and a race cannot.
        half = half and min(half, RACE_RUNS) if config["search"] == "race" else None
    config["selection_runs"] = config["selection_runs"] or half


def _objectives(written: Any, path: Path, config: Spec) -> list[Spec]:
    """The section's other keys go to each objective that has such a parameter.

    With no section and nothing to act in, policies are learned and not evaluated.
    """
    shared = checking.mapping(written, path)
    environment, default = config["environment"], "value_error" if config["predict"] else "episodic"
    acts = environment and Environment.named(environment["name"]).simulated
    listed = shared.pop("objectives", default if acts or shared else [])
    known = evaluation_options()
    checking.refuse_unknown(shared, known | {"objectives": None}, path)
    shared = {key: checking.value(known[key], item, (*path, key)) for key, item in shared.items()}
    objectives: dict[str, Spec] = {}
    for index, item in enumerate(listed if isinstance(listed, list) else [listed]):
        spec = checking.component(Objective, item, (*path, "objectives", index), shared)
        if objectives.setdefault(spec["name"], spec) != spec:
            message = f"{spec['name']} is listed twice with different options; keep one"
            raise ConfigError((*path, "objectives", index), message)
    return list(objectives.values())


def _check_pairings(experiment: Experiment, label: str, path: Path) -> None:
    """Set up every variant of a learner, and every objective on it."""
    source, place, checkpoints = (
        experiment.source,
        (*path, "learners", label),
        len(experiment.checkpoints),
    )
    for variant in experiment.grids[label].variants:
        learner = variant.learner
        if learner.predicts != bool(experiment.config["predict"]):
            raise ConfigError(
                place,
                f"{learner.name} needs `predict: {{policy: ..., gamma: ...}}` on its experiment"
                if learner.predicts
                else f"{learner.name} learns a policy, but this experiment has `predict`; use "
                "`name: prediction`, or move this learner to another experiment",
            )
        if learner.own_process and experiment.config["episodes"]:
            message = f"{learner.name} has its own loop, which stops by steps; give `steps` alone"
            raise ConfigError((*path, "episodes"), message)
        with at(*place):
            for owner in variant.classes:
                owner.check_actions(source.environment)
        inherited = variant.fixed.get("features", {}) == experiment.config["features"]
        with at(*((*path, "features") if inherited and not variant.fixed.get("agents") else place)):
            family = variant.family(source.environment)
            size = family.itemsize * checkpoints * math.prod(family.shape)
            limits.check("bytes of weights for one setting and run", size)
        with at(*place):
            if learner.needs_behaviour_probability and not source.has_behaviour_probability:
                raise UserError(
                    f"{learner.name} needs the behaviour's probability of each action, which "
                    f"{source.why_no_probability()}"
                )
            learner.check(variant.recipe, variant.values, source)
            if variant.recipe.single and isinstance(family, Linear):
                check_single(
                    variant.recipe, variant.values, experiment.steps, family.features.active
                )
        with at(*path, "evaluation"):
            for objective in experiment.scorers.values():
                objective.check_actions(source.environment)
            samples = sum(
                o.samples for o in experiment.objectives_for(variant, source=source).values()
            )
            limits.check(
                "bytes of returns for one setting", 8 * samples * experiment.runs * checkpoints
            )
