"""Minari datasets on this machine. Nothing is downloaded."""

import bisect
import importlib.util
import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from pipeline.environments.gym_spaces import action_box, flat_space, leaves, without_text
from pipeline.errors import UserError
from pipeline.experience.formats import columns
from pipeline.experience.formats.columns import PROBABILITY
from pipeline.experience.formats.table import Batch, Fields, Table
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
    """The spaces of observations and of actions."""
    storage = _open(folder)
    try:
        actions = action_box(storage.action_space) or flat_space(storage.action_space)
        return flat_space(without_text(storage.observation_space)), actions
    except UserError as error:
        raise UserError(f"{folder}: {error}") from None


class MinariTable(Table):
    """An episode at a time. One that ends without a flag was cut off."""

    autoreset = "none"

    def __init__(self, folder: str) -> None:
        self.place, self.storage, self.firsts = folder, _open(folder), [0]
        self.seen = without_text(self.storage.observation_space)
        self.names = [*columns.VECTORS, "action", "reward", "terminated", "truncated", PROBABILITY]

    def key_paths(self, names: list[str]) -> list[list[str | int]]:
        return key_paths(self.seen)

    def where(self, number: int) -> str:
        episode = bisect.bisect_right(self.firsts, number) - 1
        return f"{self.place}: episode {episode}, step {number - self.firsts[episode]}"

    def batches(self, fields: Fields) -> Iterator[Batch]:
        storage, (_, choices) = self.storage, spaces(self.place)
        for number, episode in enumerate(storage.get_episodes(range(storage.total_episodes))):
            place, steps = f"{self.place}: episode {number}", len(episode["rewards"])
            self.firsts.append(self.firsts[-1] + steps)
            if not steps:
                continue
            seen = _flat(episode["observations"], self.seen)
            digits = _flat(episode["actions"], storage.action_space)
            if len(seen) != len(digits) + 1:
                raise UserError(
                    f"{place} has {len(seen)} observations and {len(digits)} actions; it needs "
                    f"{len(digits) + 1} observations, the last being where its last action led"
                )
            found = {
                "observation": seen[:-1],
                "next_observation": seen[1:],
                "action": _actions(digits, choices, place) if choices.discrete else digits,
                "reward": episode["rewards"],
                "terminated": episode["terminations"],
                "truncated": np.array(episode["truncations"]),
                PROBABILITY: np.full(steps, np.nan),
            }
            for key, values in (episode.get("infos") or {}).items():
                if columns.field_of(key) == PROBABILITY:
                    found[PROBABILITY] = values[len(values) == steps + 1 :]  # less the reset's
            for field, values in found.items():
                if len(values) != len(digits):
                    raise UserError(
                        f"{place} has {len(values)} of {field} and {len(digits)} actions"
                    )
            found["truncated"][-1] |= not found["terminated"][-1]
            own = {field: [np.asarray(found[name]) for name in fields[field]] for field in fields}
            yield Batch(own, range(*self.firsts[-2:]))


def key_paths(space: Any) -> list[list[str | int]]:
    """The keys that lead to each part of a Dict or Tuple space, in the order of flattening."""
    if space.shape is not None:
        return [[]]
    parts = space.items() if isinstance(space, Mapping) else enumerate(space)
    return [[key, *rest] for key, part in parts for rest in key_paths(part)]


def _flat(values: Any, space: Any) -> np.ndarray:
    parts = map(np.asarray, leaves(values, space))
    return np.hstack([part.reshape(len(part), -1) for part in parts], dtype=np.float64)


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
