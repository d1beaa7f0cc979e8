"""Policies whose preference for each action is an output of a compiled network."""

import numpy as np

from pipeline.features.base import Observation
from pipeline.kernels.compiled import Struct, kernel
from pipeline.kernels.lanes import Rows
from pipeline.kernels.network import Architecture, Network, split
from pipeline.policies.family import Family, divided
from pipeline.policies.linear import Greedy, LinearPolicy, tabulate


class _Outputs(Struct):
    """A network in the place of a linear policy's features and weights. Its `x` is a row's number."""

    width = 1

    def __init__(self, net: Network) -> None:
        self.net = net

    def vector(self) -> np.ndarray:
        return np.zeros(1, np.int64)

    def encode(self, observation: Observation, x: np.ndarray) -> None:
        self.net.at(observation)

    def dot_each(self, x: np.ndarray, out: Rows) -> None:
        for k in range(self.net.outputs):
            out[k] = self.net.output(k, x[0])


def policy_of(kind: type[LinearPolicy], net: Network) -> LinearPolicy:
    """A `Greedy` or `Softmax` policy of the outputs. Its `at` computes them in the network's row 0."""
    outputs = _Outputs(net)
    return kind(outputs, outputs, net.outputs)  # type: ignore[arg-type]


class NetworkFamily(Family):
    """Weights are one vector: each layer's weights and bias, then the inputs' shift and scale."""

    itemsize = 4

    def __init__(self, kind: type[LinearPolicy], architecture: Architecture) -> None:
        self.kind, self.architecture = kind, architecture
        self.shape, self.actions = (architecture.stored,), architecture.outputs

    def tempered(self, weights: np.ndarray) -> np.ndarray:
        if self.temperature == 1:
            return weights
        (*_, inputs, outputs), end = self.architecture.sizes, self.architecture.parameters
        last_layer, weights = slice(end - (inputs + 1) * outputs, end), np.array(weights)
        weights[..., last_layer] = divided(weights[..., last_layer], self.temperature)
        return weights

    def policy(self, batch: int, greedy: bool) -> tuple[Network, LinearPolicy]:
        """An empty network, and its policy."""
        net = Network(self.architecture, batch, Rows(1, 1))
        return net, policy_of(Greedy if greedy else self.kind, net)

    def probabilities(
        self, weights: np.ndarray, observations: np.ndarray, greedy: bool = False
    ) -> np.ndarray:
        net, policy = self.policy(1, greedy)
        _load(net, np.array(weights, np.float32))
        return tabulate(policy, observations)

    def layers(self, weights: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        return split(np.array(weights), self.architecture.sizes)

    def input_scaling(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shift, scale = np.array(weights[self.architecture.parameters :]).reshape(2, -1)
        return shift, scale


@kernel
def _load(net: Network, checkpoint: np.ndarray) -> None:
    net.load(checkpoint)
