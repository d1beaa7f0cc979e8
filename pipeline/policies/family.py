"""What stored weights mean."""

import numpy as np


class Family:
    """Policies that differ only in their weights, an array of `shape` for each."""

    shape: tuple[int, ...]
    actions: int
    acts = True
    """False if the weights are no policy, such as value estimates. Nothing then plays them."""
    itemsize = 8
    """Bytes for one weight."""

    def probabilities(
        self, weights: np.ndarray, observations: np.ndarray, greedy: bool = False
    ) -> np.ndarray:
        """(observations, actions) for one policy. Greedy ties share the probability."""
        raise NotImplementedError
