"""Experience as a Minari dataset."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from pipeline.environments.base import Environment
from pipeline.environments.gym_spaces import gymnasium_space
from pipeline.errors import UserError
from pipeline.experience import continuity
from pipeline.experience.formats.columns import PROBABILITY
from pipeline.experience.formats.minari_log import require_minari


def to_minari(rows: np.ndarray, environment: Environment, dataset_id: str, **details: Any) -> Any:
    """Add the transitions to Minari's local datasets, and return the new one.

    Numbers stay float64 and actions unclipped, and probabilities go into each episode's infos.
    `details`, such as `author` and `description`, go to `minari.create_dataset_from_buffers`.
    """
    require_minari()
    import minari
    from gymnasium import spaces
    from minari.dataset.minari_dataset import parse_dataset_id
    from minari.storage import get_dataset_path

    try:
        parse_dataset_id(dataset_id)
    except (ValueError, TypeError):
        raise UserError(f"{dataset_id!r} is no dataset id; write one like puddle/run0-v0") from None
    if get_dataset_path(dataset_id).exists():
        raise UserError(f"the dataset {dataset_id} exists; delete it, or give another version")
    seen = gymnasium_space(environment.space, exact=True)
    box = environment.action_box
    taken = gymnasium_space(box, exact=True) if box else spaces.Discrete(environment.actions)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*None", UserWarning)  # details that were not given
        return minari.create_dataset_from_buffers(
            dataset_id,
            _episodes(np.asarray(rows), seen, taken),
            observation_space=seen,
            action_space=taken,
            **details,
        )


def _episodes(rows: np.ndarray, seen: Any, taken: Any) -> Iterator[Any]:
    """Minari keeps an observation once, so a row that does not lead to the next ends an episode."""
    from minari.data_collector import EpisodeBuffer

    starts = np.union1d(continuity.firsts(rows), continuity.unmarked_breaks(rows, 0.0) + 1)
    for episode in np.split(rows, starts[1:]):
        observations = np.concatenate([episode["observation"], episode["next_observation"][-1:]])
        truncated = episode["truncated"].copy()
        truncated[-1] |= not episode["terminated"][-1]
        known = not np.isnan(episode[PROBABILITY]).any()
        yield EpisodeBuffer(
            observations=observations.astype(seen.dtype).reshape(-1, *seen.shape),
            actions=episode["action"].reshape(-1, *taken.shape),
            rewards=episode["reward"],
            terminations=episode["terminated"],
            truncations=truncated,
            # From an array of one dimension, Minari's Arrow formats write what they cannot read.
            infos={PROBABILITY: [np.nan, *episode[PROBABILITY].tolist()]} if known else {},
        )
