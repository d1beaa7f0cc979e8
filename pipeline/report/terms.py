"""An experiment and its objectives, explained to a reader who has not seen the config."""

import inspect
from collections.abc import Iterable
from typing import Any

from pipeline.results.analysis import Analysis
from pipeline.results.notation import notation
from pipeline.results.study import Study
from pipeline.results.wording import counted, listed


def meaning(study: Study, objective: str, options: bool = True) -> str:
    """The first paragraph of the objective's docstring, and its options."""
    kind = type(study.experiment.scorers[objective])
    summary = " ".join(inspect.cleandoc(kind.__doc__ or "").split("\n\n")[0].split())
    lower = " Lower is better." * kind.lower_is_better
    given = _options(study.experiment.objectives[objective]) if options else ""
    return f"{summary}{lower}{f' Its options are {given}.' * bool(given)}".strip()


def outline(study: Study) -> str:
    """Such as "3 learners, each for 30 runs of 100,000 steps on mountain_car, learning online"."""
    config, settings = study.config, sum(len(learner.settings) for learner in study.values())
    source = config["experience"]["name"]
    learning = {"online": "online", "behaviour": "from a fixed behaviour policy's experience"}
    how = f"learning {learning.get(source, f'from {source} experience')}"
    if len(config.get("imported", {}).get("labels", ())) == len(study):
        how = "as another program learned and scored them"
    return (
        f"{counted(len(study), 'learner')} with {counted(settings, 'setting')} in all, "
        f"for {'up to ' * (config['search'] == 'race')}{counted(study.runs, 'run')} of "
        f"{counted(int(study.steps[-1]), 'step')}{place([study])}, {how}."
    )


def place(studies: Iterable[Study]) -> str:
    """Such as " on mountain_car"; empty if there is no environment."""
    environments = (study.config.get("environment") or {} for study in studies)
    names = [own.get("id") or own["name"] for own in environments if own]
    return f" on {listed(list(dict.fromkeys(names)))}" if names else ""


def race(studies: Iterable[Study]) -> str:
    """How the settings were searched, if they were raced."""
    if not any(learner.raced for study in studies for learner in study.values()):
        return ""
    return (
        "The settings were raced, so not all of them got every run. A race gives settings one run "
        "each, with a light evaluation. Round by round, the most promising third go on to twice "
        "as many runs. In a large sweep it tries only a sample and the neighbours of the best, and "
        "skips the rest. The winner is then scored in full, on runs that the race did not use."
    )


def fates(analysis: Analysis) -> str:
    """What became of a learner's settings, such as "330 (288 ran, 42 skipped, 28 diverged)"."""
    learner, total = analysis.learner, len(analysis.settings)
    ran = int(learner.ran.any(axis=1).sum())
    counts = {"ran": ran, "skipped": total - ran} if ran < total else {}
    if diverged := int((learner.diverged_at >= 0).any(axis=1).sum()):
        counts["diverged"] = diverged
    words = ", ".join(f"{count:,} {fate}" for fate, count in counts.items())
    return f"{total:,} ({words})" if words else f"{total:,}"


def _options(spec: dict[str, Any]) -> str:
    given = {key: value for key, value in spec.items() if value is not None and value is not False}
    shown = [key for key in given if key not in ("name", "imported", "lower_is_better")]
    return ", ".join(f"{key} {notation(given[key])}" for key in shown)
