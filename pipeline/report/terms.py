"""An experiment and its objectives, explained to a reader who has not seen the config."""

import inspect
from typing import Any

from pipeline.results.notation import notation
from pipeline.results.study import Study
from pipeline.results.wording import counted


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
    environment, source = config.get("environment") or {}, config["experience"]["name"]
    place = environment.get("id") or environment.get("name")
    learning = {"online": "online", "behaviour": "from a fixed behaviour policy's experience"}
    return (
        f"{counted(len(study), 'learner')} with {counted(settings, 'setting')} in all, "
        f"for {'up to ' * (config['search'] == 'race')}{counted(study.runs, 'run')} of "
        f"{counted(int(study.steps[-1]), 'step')}{f' on {place}' * bool(place)}, learning "
        f"{learning.get(source, f'from {source} experience')}."
    )


def _options(spec: dict[str, Any]) -> str:
    given = {key: value for key, value in spec.items() if value is not None and value is not False}
    return ", ".join(f"{key} {notation(value)}" for key, value in given.items() if key != "name")
