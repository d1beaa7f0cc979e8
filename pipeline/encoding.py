"""Features of observations, for code of the user's own."""

from typing import Any

import numpy as np

from pipeline.config import checking
from pipeline.environments.base import Environment
from pipeline.environments.gym_spaces import flat_space, without_text
from pipeline.errors import UserError
from pipeline.features.base import Features
from pipeline.spaces import Space


class Encoder:
    """`encoder(observations)` gives the feature vectors (..., size) that learners would get.

    features: a name, or `{"name": ..., its parameters}`, as in a config.
    space: a `Space`, a Gymnasium space or environment, or an environment as in a config.
    seed, run: whose features to use, where each run draws its own.

    Observations are flat, (..., dimensions). With one dimension, (n,) or a number will do.
    """

    def __init__(self, features: Any, space: Any, seed: int = 0, run: int = 0) -> None:
        self.space = _space(space)
        try:
            spec = checking.component(Features, features, ())
        except checking.ConfigError as error:
            raise UserError(f"{'.'.join(map(str, ('features', *error.path)))}: {error}") from None
        self._features = Features.over(self.space, spec).in_run(seed, run)
        self.size, self.active = int(self._features.size), int(self._features.active)

    def __call__(self, observations: Any) -> np.ndarray:
        return self._features.dense(self._checked(observations))

    def sparse(self, observations: Any) -> tuple[np.ndarray, np.ndarray]:
        """The indices of the active features and their values, each (..., active)."""
        rows = self._checked(observations)
        indices, values = self._features.sparse(rows.reshape(-1, self.space.dimensions))
        shape = (*rows.shape[:-1], self.active)
        return indices.astype(np.int64).reshape(shape), values.reshape(shape)

    def _checked(self, observations: Any) -> np.ndarray:
        rows, space = np.asarray(observations, np.float64), self.space
        if space.dimensions == 1 and rows.ndim < 2:
            rows = rows[..., None]
        if rows.shape[-1:] != (space.dimensions,):
            raise UserError(
                f"expected observations of shape (..., {space.dimensions}), not {rows.shape}"
            )
        allowed = np.clip(rows.round(), space.low, space.high) if space.discrete else rows
        for wrong in rows[(rows != allowed).any(axis=-1)][:1]:
            raise UserError(f"the observation {wrong.tolist()} is not in the space")
        return rows

    def __repr__(self) -> str:
        return f"<Encoder: {self._features.name}, {self.active:,} of {self.size:,} features active>"


def _space(given: Any) -> Space:
    if isinstance(given, str | dict):
        return Environment.create(checking.component(Environment, given, ())).space
    if isinstance(given, Space):
        return given
    return flat_space(without_text(getattr(given, "observation_space", given)))
