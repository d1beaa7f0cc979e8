"""A team's section, whose agents' parameters become keys of its own, such as `agent_1.alpha`."""

import contextlib
from collections.abc import Iterator

from pipeline.component import Spec
from pipeline.config import checking, ranges
from pipeline.config.checking import ConfigError
from pipeline.config.yaml_file import Path
from pipeline.errors import choices
from pipeline.experiments.design import Sweep
from pipeline.learners.base import Learner
from pipeline.learners.members import AGENT
from pipeline.learners.network_learner import NetworkLearner
from pipeline.learners.stepwise import StepLearner
from pipeline.learners.team import Team


def flattened(section: Spec, path: Path) -> Spec:
    flat: Spec = {}
    for key, given in section.items():
        own = {key: given}
        if AGENT.fullmatch(key):
            own = (
                checking.mapping(given, (*path, key))
                if isinstance(given, dict)
                else {"name": given}
            )
            own = {f"{key}.{name}": item for name, item in own.items()}
        for twice in own.keys() & flat.keys():
            raise ConfigError((*path, twice), f"duplicate key {twice!r}; keep one of the two")
        flat |= own
    return flat


@contextlib.contextmanager
def placed() -> Iterator[None]:
    """Point a mistake in `agent_1.alpha` at `alpha` in that agent's section."""
    try:
        yield
    except ConfigError as error:
        split = (
            key.split(".", 1) if isinstance(key, str) and AGENT.match(key) else [key]
            for key in error.path[4:]
        )
        error.path = (*error.path[:4], *(key for keys in split for key in keys))
        raise


def agents(section: Spec, learners: list[type[Learner]], path: Path) -> Sweep:
    """The names of each agent's learners, under `agent_1.name` and so on."""
    given = {key.partition(".")[0] for key in section if AGENT.fullmatch(key.partition(".")[0])}
    if not any(issubclass(learner, Team) for learner in learners):
        for key in sorted(given):
            raise ConfigError((*path, key), "to give each agent its own learner, use `name: team`")
        return {}
    able = [  # a team's policy is linear, so a network cannot be part of it
        name
        for name, one in Learner.registered().items()
        if issubclass(one, StepLearner)
        and not (one.predicts or issubclass(one, Team | NetworkLearner))
    ]
    names: Sweep = {}
    for number in range(1, max(len(given), 2) + 1):
        if (key := f"agent_{number}.name") not in section:
            raise ConfigError(
                path,
                f"agent_{number} has no learner. A team needs one for each agent from 1 up, as in "
                f"agent_{number}: {{name: q_learning, alpha: 0.1}}",
            )
        names[key] = []
        for written, place in ranges.listed(section[key], (*path, key)):
            names[key].append(name := checking.named(Learner, written, place).name)
            if name not in able:
                raise ConfigError(place, f"{name} cannot be an agent. {choices('', able)}")
    return names
