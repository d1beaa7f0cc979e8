"""Which columns of a table hold the fields of a transition."""

import re
from collections.abc import Mapping, Sequence

from pipeline.errors import UserError, choices
from pipeline.experience.formats.table import Fields

PROBABILITY = "behaviour_probability"
VECTORS = ("observation", "next_observation")
FLAGS = ("terminated", "truncated", "done", "is_last")

Named = Mapping[str, str | list[str] | None]
"""The user's `columns`."""

USUAL = {
    "observation": "observation observations | obs state states s s_t context current_state",
    "action": "action actions | act a a_t arm action_id",
    "reward": "reward rewards | rew r r_t r_tp1",
    "next_observation": (
        "next_observation next_observations | next_obs next_state next_states new_obs new_state "
        "obs_next state_next observation_next obs2 next_s s_next ns sp s' s_prime s_tp1"
    ),
    PROBABILITY: (
        "behaviour_probability behaviour_probabilities | behaviour_prob propensity propensities "
        "propensity_score pscore action_prob action_probability logging_prob logging_probability "
        "behaviour_density action_density"
    ),
    "log_probability": "| log_probability log_prob log_probs logp action_logp action_log_probs log_density",
    "terminated": "terminated terminations terminals | terminal is_terminal terminateds term",
    "truncated": "truncated truncations timeouts | timeout truncateds trunc time_limit_truncated",
    "done": "| done dones is_done d finished ended end episode_end game_over",
    "is_last": "| is_last",
    "episode": (
        "| episode episode_id episode_ids episode_index episode_number ep ep_id eps_id "
        "trajectory trajectory_id traj_id"
    ),
    "step": "| step timestep time_step t episode_step step_index",
    "env": "| env env_id env_index env_idx",
}
"""Names for each field. Those before the bar win over the others, which must not compete."""


def plain(name: str) -> str:
    """Without what spelling adds: `Next State[0]` and `nextState.0` are `next_state_0`."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z][a-z]|ID\b)", "_", name).lower().replace("\u2019", "'")
    return re.sub(r"[^\w']+|_+", "_", name).strip("_").replace("behavior", "behaviour")


def field_of(name: str) -> str | None:
    """The field that a name usually stands for, whole or as one of its numbered columns."""
    for spelling in (plain(name), re.sub(r"_?\d+$", "", plain(name))):
        for field, usual in USUAL.items():
            if spelling and spelling in usual.split():
                return field
    return None


def locate(names: Sequence[str], named: Named, place: str) -> Fields:
    """The user's names first, and then the usual ones among the other columns."""
    found: Fields = {}
    stated = {_field(key): value for key, value in named.items()}
    for field, value in stated.items():
        if value is not None:
            wanted = [value] if isinstance(value, str) else value
            found[field] = [one for name in wanted for one in _named(name, field, names, place)]
    for field in USUAL:
        if field in stated or _needless(field, found):
            continue
        free = [name for name in names if not any(name in used for used in found.values())]
        if columns := _usual(field, free, place) or _by_partners(field, found, free):
            found[field] = columns
    if missing := [field for field in ("observation", "action", "reward") if field not in found]:
        example = ", ".join(f"{field}: NAME" for field in missing)
        raise UserError(
            f"{place}: found no column for {' or '.join(missing)} among: {listed(names)}. Name "
            f"yours beside `files`, as in `columns: {{{example}}}`; an observation or action may be a "
            "list of names. If each row is a whole episode, as in a bandit's log, add `one_step: true`"
        )
    used = [name for columns in found.values() for name in columns]
    for name in used:
        if names.count(name) > 1:
            raise UserError(f"{place}: {names.count(name)} columns are named {name}; keep one")
    return found


def listed(names: Sequence[object], most: int = 30) -> str:
    more = f" and {len(names) - most:,} more" * (len(names) > most)
    return ", ".join(str(name)[:60] for name in names[:most]) + more


def _field(key: str) -> str:
    if field := PROBABILITY if plain(key) == "probability" else field_of(key):
        return field
    raise UserError(f"`columns` has the unknown key {key!r}. {choices(key, USUAL)}")


def _needless(field: str, found: Fields) -> bool:
    """Whether other columns say it all, so that one of this name may mean something else."""
    flags = [flag for flag in FLAGS if flag in found]
    return {
        "log_probability": PROBABILITY in found,
        "done": len(flags) == 2,
        "is_last": "next_observation" in found or len(flags) == 2,
        "step": bool(flags) and "episode" not in found,
    }.get(field, False)


def _named(name: str, field: str, names: Sequence[str], place: str) -> list[str]:
    same = [name] if name in names else [one for one in names if plain(one) == plain(name)]
    if found := same if len(same) == 1 else _numbered(plain(name), names, place):
        return found
    raise UserError(
        f"{place}: `columns` gives {name!r} for {field}, and {len(same) or 'no'} columns have that "
        f"name. The columns are: {listed(names)}"
    )


def _usual(field: str, names: Sequence[str], place: str) -> list[str]:
    for spellings in USUAL[field].split("|"):
        options = []
        for spelling in spellings.split():
            same = [[name] for name in dict.fromkeys(names) if _leaf(name, field) == spelling]
            # obs2 is a next observation, unless it is one of obs0, obs1, obs2.
            numbered = _numbered(spelling, names, place) if field in VECTORS else []
            first = spelling in VECTORS
            options += [numbered] if numbered and (first or not same) else same
        if len(options) > 1:
            raise UserError(
                f"{place}: {options[0][0]} and {options[1][0]} could each be the {field}; choose "
                f"one beside `files`, as in `columns: {{{field}: {options[0][0]}}}`"
            )
        if options:
            return options[0]
    # Beside a single column, numbered ones are its one-hot form, or each action's probability.
    stems = ("action", "actions", "act", "a") if field == "action" else ()
    return next(filter(None, (_numbered(stem, names, place) for stem in stems)), [])


def _leaf(name: str, field: str) -> str:
    """Probabilities and time limits are often kept among Gymnasium's infos."""
    among_infos = field in (PROBABILITY, "log_probability", "truncated")
    return re.sub(r"^infos?_", "", plain(name)) if among_infos else plain(name)


def _numbered(stem: str, names: Sequence[str], place: str) -> list[str]:
    """stem_0, stem_1, ... or from 1. `s1` and `a1` too often mean something else without a `_`."""
    pattern = re.compile(re.escape(stem) + ("_" if stem in ("s", "a") else "_?") + r"(\d+)")
    found = sorted((int(m[1]), name) for name in names if (m := pattern.fullmatch(plain(name))))
    numbers = [number for number, _ in found]
    if not found or [plain(name) for _, name in found] == ["obs2"]:
        return []
    if numbers[0] > 1 or numbers != list(range(numbers[0], numbers[0] + len(numbers))):
        raise UserError(
            f"{place}: the columns {listed([name for _, name in found])} must be numbered from 0 "
            "or 1, each once and without a gap; or else list the right ones under `columns`"
        )
    return [name for _, name in found]


def _by_partners(field: str, found: Fields, names: Sequence[str]) -> list[str]:
    """Columns that pair up by name: `age` with `next_age`, and `obs_x` with `next_obs_x`."""
    spelled = {plain(name): name for name in names}

    def partner(name: str) -> str:
        own = plain(name)
        forms = [f"next_{own}", f"{own}_next", f"new_{own}", f"{own}'"]
        return next((spelled[f] for f in forms + ["s1", "s2"] * (own == "s") if f in spelled), "")

    if field == "observation":
        parts = [name for name in names if re.match("(observations?|obs|state)_", plain(name))]
        return parts if all(map(partner, parts)) else []
    partners = list(map(partner, found.get("observation", []))) if field in VECTORS else []
    return partners if all(partners) else []
