"""Episodes as records, and the JSON file that holds them."""

import dataclasses
import json
import os
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
import pydantic

from pipeline.errors import UserError
from pipeline.experience import continuity
from pipeline.experience.transitions import UNSCALED_REWARD
from pipeline.stats.series import with_mean_reward

MOST_BYTES = 2**29


class Episode(NamedTuple):
    """`observations[t]` is what was seen before `actions[t]`, which earned `rewards[t]`."""

    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    last_observation: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False)
class History:
    """One run's training episodes, or its test episodes."""

    seed: int | None
    is_training: bool
    episodes: list[Episode]

    @classmethod
    def of(cls, transitions: np.ndarray, seed: int | None = None, is_training: bool = True) -> Self:
        """Rows after the last episode's end are left out. Rewards are on no running scale."""
        paid = UNSCALED_REWARD if UNSCALED_REWARD in (transitions.dtype.names or ()) else "reward"
        episodes = [
            Episode(rows["observation"], rows["action"], rows[paid], rows["next_observation"][-1])
            for rows in continuity.episodes(transitions)
            if continuity.ends(rows)[-1]
        ]
        return cls(seed, is_training, episodes)

    def series(self) -> dict[str, np.ndarray]:
        """`episode_reward`, `episode_length` and `episode_mean_reward`, each (episodes,)."""
        totals = np.array([episode.rewards.sum() for episode in self.episodes], float)
        lengths = np.array([len(episode.rewards) for episode in self.episodes], float)
        return with_mean_reward({"episode_reward": totals, "episode_length": lengths})

    def save(self, path: str | os.PathLike[str]) -> None:
        episodes = [episode._asdict() for episode in self.episodes]
        content = {"seed": self.seed, "is_training": self.is_training, "episodes": episodes}
        text = json.dumps(content, default=lambda array: array.tolist(), allow_nan=False)
        Path(path).write_text(text, encoding="utf-8")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        try:
            if os.path.getsize(path) > MOST_BYTES:
                raise UserError(f"{path} is too large; the limit is {MOST_BYTES:,} bytes")
            written = _File.model_validate_json(Path(path).read_text(encoding="utf-8-sig"))
        except (OSError, UnicodeError) as error:
            raise UserError(f"cannot read {path}: {error}") from None
        except pydantic.ValidationError as error:
            fault = error.errors()[0]
            place = " ".join(map(str, fault["loc"])).replace("episodes ", "episode ")
            raise UserError(f"{path}: {place or 'the file'}: {fault['msg']}") from None
        episodes = [
            _episode(episode, f"{path}: episode {number}")
            for number, episode in enumerate(written.episodes)
        ]
        return cls(written.seed, written.is_training, episodes)

    def __repr__(self) -> str:
        kind = "training" if self.is_training else "test"
        return f"<History: {len(self.episodes):,} {kind} episodes, seed {self.seed}>"


class _Episode(pydantic.BaseModel, extra="forbid", strict=True):
    observations: list[Any]
    actions: list[Any]
    rewards: Annotated[list[pydantic.FiniteFloat], pydantic.Field(min_length=1)]
    last_observation: Any


class _File(pydantic.BaseModel, extra="forbid", strict=True):
    seed: int | None
    is_training: bool
    episodes: list[_Episode]


def _episode(written: _Episode, place: str) -> Episode:
    counts = len(written.observations), len(written.actions), len(written.rewards)
    if len(set(counts)) > 1:
        raise UserError(
            f"{place} has {counts[0]} observations, {counts[1]} actions and {counts[2]} rewards; "
            "each step needs one of each, and the final observation goes in last_observation"
        )
    seen = _numbers([*written.observations, written.last_observation], f"{place}: observations")
    actions = _numbers(written.actions, f"{place}: actions")
    return Episode(seen[:-1], actions, np.array(written.rewards), seen[-1])


def _numbers(values: list[Any], place: str) -> np.ndarray:
    mistake = UserError(f"{place} must be finite numbers, or lists of them that have one shape")
    try:
        array = np.array(values)
    except ValueError:
        raise mistake from None
    if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        raise mistake
    return array
