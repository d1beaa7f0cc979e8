"""Which columns of a table hold the fields of a transition."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from pipeline.errors import UserError, choices
from pipeline.experience.formats.table import Expected, Fields, nesting

PROBABILITY = "behaviour_probability"
REQUIRED = ("observation", "action", "reward")
VECTORS = ("observation", "next_observation")
PROBABILITIES = (PROBABILITY, "log_probability")
FLAGS = ("terminated", "truncated", "done", "is_last")
ENDS = (*FLAGS, "not_done", "is_first", "episode")
"""The fields that show where episodes end."""

Named = Mapping[str, str | list[str] | None]
"""The user's `columns`."""

USUAL = {
    "observation": "observation observations | obs state states s s_t context current_state",
    "action": "action actions | act acts a a_t arm action_id",
    "reward": "reward rewards | rew rews r r_t r_tp1",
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
    "not_done": "| not_done not_dones notdone notdones",
    "is_last": "| is_last",
    "episode": (
        "| episode episode_id episode_ids episode_index episode_number ep ep_id eps_id "
        "trajectory trajectory_id traj_id"
    ),
    "is_first": "| is_first episode_start episode_starts new_episode",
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


def expected(named: Named) -> Expected:
    """The columns of a log, by their usual names and by the user's."""
    given = ([value] if isinstance(value, str) else value or [] for value in named.values())
    own = {plain(name): plain(name) for names in given for name in names}
    return Expected(REQUIRED, lambda name: field_of(name) or own.get(plain(name)))


def locate(names: Sequence[str], named: Named, place: str) -> Fields:
    """The user's names first, and then the usual ones among the other columns."""
    found: Fields = {}
    stated = stated_fields(named)
    for field, value in stated.items():
        if value is not None:
            wanted = [value] if isinstance(value, str) else value
            found[field] = [one for name in wanted for one in _named(name, field, names, place)]
    for field in USUAL:
        if field in stated or _needless(field, found):
            continue
        used = {name for columns in found.values() for name in columns}
        free = [name for name in names if name not in used]
        # The user's own observation decides which columns are the next one, and in what order.
        paired = _by_partners(field, found, free) if "observation" in stated else []
        if columns := paired or _usual(field, free, place) or _by_partners(field, found, free):
            found[field] = columns
    if "next_observation" in found and not stated.get("next_observation"):
        _align_parts(found, place)
    if missing := [field for field in REQUIRED if field not in found]:
        example = ", ".join(f"{field}: NAME" for field in missing)
        raise UserError(
            f"{place}: found no column for {' or '.join(missing)} among: {listed(names)}. Name "
            f"yours beside `files`, as in `columns: {{{example}}}`; an observation or action may be a "
            "list of names. If each row is a whole episode, as in a bandit's log, add `one_step: true`"
        )
    counts = Counter(names)
    for name in (name for columns in found.values() for name in columns):
        if counts[name] > 1:
            raise UserError(f"{place}: {counts[name]} columns are named {name}; keep one")
    for field in PROBABILITIES:
        if isinstance(stated.get(field), str) and len(found[field]) == 1:
            _refuse_one_of_several(field, found[field][0], names, place)
    return found


def stated_fields(named: Named) -> dict[str, str | list[str] | None]:
    """The user's `columns` under the fields' own names. Refuses entries that could do nothing."""
    stated: dict[str, str | list[str] | None] = {}
    for key, value in named.items():
        if (field := _field(key)) in stated:
            raise UserError(f"`columns` gives {field} twice, once as {key!r}; keep one")
        stated[field] = value
    for field, value in stated.items():
        if value == [] and not (field in VECTORS and stated.get("observation") == []):
            raise UserError(f"`columns` gives no name for {field}; write null to leave it unread")
    for one, other in (PROBABILITIES, ("done", "not_done")):
        if stated.get(one) and stated.get(other):
            raise UserError(f"`columns` gives both {one} and {other}, which say the same; keep one")
    return stated


def probability_entry(names: Sequence[str], field: str = PROBABILITY) -> str:
    """The `columns` that read these as the behaviour's probability, or as its logarithm."""
    if re.search(r"(^|_)(log(?!g|it)|ln_?p)", plain(names[0])):
        field = "log_probability"
    value = f"[{', '.join(names)}]" if names[1:] else names[0]
    return f"`columns: {{{field}: {value}}}`"


def _refuse_one_of_several(field: str, name: str, names: Sequence[str], place: str) -> None:
    """`prob_0` beside `prob_1` is the probability of one dimension, or of one action."""
    stem = re.sub(r"\d+$", "", plain(name))
    family = [one for one in names if re.fullmatch(re.escape(stem) + r"\d+", plain(one))]
    if name in family and family[1:]:
        family.sort(key=lambda one: int(plain(one).removeprefix(stem)))
        raise UserError(
            f"{place}: {name} is one of {len(family)} numbered columns, and alone it is not the "
            "probability of the whole action taken. If there is one for each dimension of the "
            f"action, or for each action, write {probability_entry(family, field)}. If the others "
            f"are something else, give it as a list of one: [{name}]"
        )


def listed(names: Sequence[object], most: int = 30) -> str:
    more = f" and {len(names) - most:,} more" * (len(names) > most)
    return ", ".join(str(name)[:60] for name in names[:most]) + more


def refuse_near_twins(labels: Iterable[object], holder: str = "the files hold") -> None:
    """Labels that differ only in case, spacing or Unicode form are more likely slips than two."""
    spelled: dict[str, object] = {}
    for label in sorted(labels, key=str):
        words = unicodedata.normalize("NFKC", str(label)).casefold().rstrip(".").split()
        twin = spelled.setdefault(" ".join(words), label)
        if twin != label and len(str(label)) > 1:
            raise UserError(
                f"{holder} both {twin!r} and {label!r}. If they are one label, spell them "
                "alike; if they are two, give them names that differ by more than case or spacing"
            )


def _field(key: str) -> str:
    if field := PROBABILITY if plain(key) == "probability" else field_of(key):
        return field
    raise UserError(f"`columns` has the unknown key {key!r}. {choices(key, USUAL)}")


def _needless(field: str, found: Fields) -> bool:
    """Whether other columns say it all, so that one of this name may mean something else."""
    flags = [flag for flag in FLAGS if flag in found]
    return {
        PROBABILITY: "log_probability" in found,
        "log_probability": PROBABILITY in found,
        "done": len(flags) == 2 or "not_done" in found,
        "not_done": len(flags) == 2 or "done" in found,
        "is_first": len(flags) == 2 or "is_last" in found or "episode" in found,
        "is_last": "next_observation" in found or len(flags) == 2,
        "step": bool(flags) and "episode" not in found,
    }.get(field, False)


def _named(name: str, field: str, names: Sequence[str], place: str) -> list[str]:
    same = [name] if name in names else [one for one in names if plain(one) == plain(name)]
    several = [] if len(same) == 1 else _parts(plain(name), names, place)
    if found := same if len(same) == 1 else several:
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
            numbered = _parts(spelling, names, place) if field in VECTORS else []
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
    found = next(filter(None, (_parts(stem, names, place) for stem in stems)), [])
    # s0 and s1 are as often a state and the next one, but three or more are a vector.
    letter = {"observation": "s", "action": "a"}.get(field)
    short = [name for name in names if letter and re.fullmatch(rf"{letter}\d+", plain(name))]
    return found or (_in_order(short, place) if len(short) >= 3 else [])


def _leaf(name: str, field: str) -> str:
    """Probabilities and time limits are often kept among Gymnasium's infos."""
    among_infos = field in (PROBABILITY, "log_probability", "truncated")
    return re.sub(r"^infos?_", "", plain(name)) if among_infos else plain(name)


def _parts(stem: str, names: Sequence[str], place: str) -> list[str]:
    """The columns stem_0, stem_1, ... (or from 1), or the fields stem.x, stem.y of a nested one.

    `s1` and `a1` too often mean something else without a `_`.
    """
    pattern = re.compile(re.escape(stem) + ("_" if stem in ("s", "a") else "_?") + r"\d+")
    numbered = [name for name in names if pattern.fullmatch(plain(name))]
    if numbered and list(map(plain, numbered)) != ["obs2"]:
        return _in_order(numbered, place)
    return [name for name in names if nesting(name)[1:] and plain(nesting(name)[0]) == stem]


def _in_order(names: Sequence[str], place: str) -> list[str]:
    found = sorted((int(re.findall(r"\d+", name)[-1]), name) for name in names)
    numbers = [number for number, _ in found]
    if numbers[0] > 1 or numbers != list(range(numbers[0], numbers[0] + len(numbers))):
        raise UserError(
            f"{place}: the columns {listed([name for _, name in found])} must be numbered from 0 "
            "or 1, each once and without a gap; or else list the right ones under `columns`"
        )
    return [name for _, name in found]


def _align_parts(found: Fields, place: str) -> None:
    """Puts the fields of a nested next observation in the order of the observation's."""
    own, following = (
        {tuple(nesting(name)[1:]): name for name in found.get(field, [])} for field in VECTORS
    )
    if () in own or () in following:
        return
    if own.keys() - following.keys():
        raise UserError(
            f"{place}: the observation is {listed(list(own.values()))}, but the next one is "
            f"{listed(list(following.values()))}; list the same parts of both under `columns`"
        )
    found["next_observation"] = [following[keys] for keys in own]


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
