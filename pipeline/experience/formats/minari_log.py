"""Minari datasets on this machine. Nothing is downloaded."""

import importlib.util
import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from pipeline.environments.gym_spaces import flat_space, leaves
from pipeline.errors import UserError
from pipeline.experience.formats import columns
from pipeline.experience.formats.columns import PROBABILITY, Chunk
from pipeline.spaces import Space

PREFIX = "minari:"


def require_minari() -> None:
    if not all(map(importlib.util.find_spec, ("minari", "h5py", "PIL"))):
        raise UserError("Minari datasets need an extra: pip install 'offtrace[minari]'")


def data_folder(written: str) -> str:
    """For `minari:ID`, a dataset's folder or the `data` inside it."""
    folder = os.path.expanduser(written)
    if written.startswith(PREFIX):
        require_minari()
        from minari.storage import get_dataset_path

        name = written.removeprefix(PREFIX).strip()
        folder = str(get_dataset_path(name))
        if not os.path.isdir(folder):
            raise UserError(f"there is no dataset at {folder}; fetch it: minari download {name}")
    for found in (os.path.join(folder, "data"), folder):
        if os.path.isfile(os.path.join(found, "metadata.json")):
            return found
    raise UserError(
        f"{folder} is a folder, but no Minari dataset (it has no data/metadata.json); "
        "list each log file by its name"
    )


def _open(folder: str) -> Any:
    require_minari()
    from minari.dataset.minari_storage import MinariStorage

    # Without these, Minari would import and run whatever environment the dataset names.
    if {"observation_space", "action_space"} - MinariStorage.read_raw_metadata(folder).keys():
        raise UserError(f"{folder} does not record its spaces; save it with Minari 0.5 or later")
    return MinariStorage.read(folder)


def spaces(folder: str) -> tuple[Space, Space]:
    """Of observations and of actions."""
    storage = _open(folder)
    try:
        observations, actions = map(flat_space, (storage.observation_space, storage.action_space))
    except UserError as error:
        raise UserError(f"{folder}: {error}") from None
    if not actions.discrete:
        raise UserError(
            f"{folder} has continuous actions, {storage.action_space}; offtrace needs Discrete, "
            "MultiDiscrete or Tuple ones"
        )
    return observations, actions


def read(folder: str) -> Iterator[Chunk]:
    """An episode at a time. One that ends without a flag was cut off."""
    storage, (_, choices) = _open(folder), spaces(folder)
    for number, episode in enumerate(storage.get_episodes(range(storage.total_episodes))):
        place, steps = f"{folder}: episode {number}", len(episode["rewards"])
        if not steps:
            continue
        seen = _flat(episode["observations"], storage.observation_space, place)
        digits = _flat(episode["actions"], storage.action_space, place)
        if len(seen) != len(digits) + 1:
            raise columns.refuse_lengths(place, len(seen), len(digits))
        found = {"observation": seen[:-1], "next_observation": seen[1:]}
        found["action"] = _actions(digits, choices, place)
        given = {key: episode[key] for key in ("rewards", "terminations", "truncations")}
        for key, values in (episode.get("infos") or {}).items():
            if columns.plain(key) == PROBABILITY:
                given[key] = values[len(values) == steps + 1 :]  # the first belongs to the reset
        for key, values in given.items():
            if len(values) != len(digits):
                raise UserError(f"{place} has {len(values)} {key} and {len(digits)} actions")
            found[columns.plain(key)] = columns.joined(key, [np.asarray(values)], place)
        if not found["terminated"][-1]:
            found["truncated"][-1] = 1
        yield Chunk(found, f"{place}, step", range(steps))


def _flat(values: Any, space: Any, place: str) -> np.ndarray:
    return columns.joined("observation", list(map(np.asarray, leaves(values, space))), place)


def _actions(digits: np.ndarray, choices: Space, place: str) -> np.ndarray:
    """As single integers, last dimension fastest."""
    outside = np.clip(np.floor(digits), choices.low, choices.high) != digits
    if outside.any():
        step = outside.any(axis=1).argmax()
        raise UserError(
            f"{place}, step {step}: the action is {digits[step].tolist()}; it must be whole "
            f"numbers from {list(choices.low)} to {list(choices.high)}"
        )
    counted = tuple((digits - choices.low).astype(np.int64).T)
    return np.asarray(np.ravel_multi_index(counted, choices.sizes), np.float64)
