"""Why a log cannot serve, and what to write instead."""

import re

from pipeline.environments.base import Environment
from pipeline.errors import UserError

DENSITY = (
    "log the density of each action, or state the behaviour, as in `policy: {name: gaussian, "
    "mean: 0, sd: 1}`"
)


def check_kind(
    environment: Environment, continuous: bool | None, listed: bool, estimated: bool
) -> None:
    """Refuse `continuous`, `actions` or `estimate_policy` where they do not suit the actions."""
    if continuous not in (None, environment.continuous_actions):
        raise UserError(
            f"`continuous` is {str(continuous).lower()}, but the environment's actions are "
            f"{'continuous' if environment.continuous_actions else 'discrete'}; remove it"
        )
    if environment.continuous_actions and listed:
        raise UserError("`actions` lists discrete actions, and these are continuous; remove it")
    if environment.continuous_actions and estimated:
        raise UserError(
            f"`estimate_policy` counts discrete actions. For continuous ones, {DENSITY}"
        )


def lack(path: str, unread: list[str], environment: Environment) -> str:
    """The end of a refusal, for a file without probabilities whose `unread` columns may hold them."""
    pattern = "(?i)prob|prop|dens|pdf|^p$|^mu$"
    likely = next((name for name in unread if re.search(pattern, name)), "NAME")
    otherwise = (
        "state the behaviour (`policy: uniform`, a list of probabilities or a behaviour's name), or "
        "write `estimate_policy: true`"
    )
    return (
        f"{path} does not give. Beside `files`, name their column (`columns: {{behaviour_probability: "
        f"{likely}}}`), {DENSITY if environment.continuous_actions else otherwise}"
    )
