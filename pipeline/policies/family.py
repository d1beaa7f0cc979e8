"""What stored weights mean."""

from typing import Self

import numpy as np


class Family:
    """Policies that differ only in their weights, an array of `shape` for each."""

    shape: tuple[int, ...]
    actions: int
    acts = True
    """False if the weights are no policy, such as value estimates. Nothing then plays them."""
    itemsize = 8
    """Bytes for one weight."""

    def in_run(self, seed: int, run: int) -> Self:
        """Draw, in place, whatever differs from run to run, such as random features."""
        return self

    def probabilities(
        self, weights: np.ndarray, observations: np.ndarray, greedy: bool = False
    ) -> np.ndarray:
        """(observations, actions) for one policy. Greedy ties share the probability."""
        raise NotImplementedError
