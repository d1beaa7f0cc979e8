"""A small dense network in float32, for one cell. Its units lie across the SIMD lanes."""

import itertools
import math
from typing import Any, NamedTuple, Self

import numpy as np

from pipeline.core import limits
from pipeline.errors import UserError
from pipeline.kernels.bounds import check_index
from pipeline.kernels.compiled import Constant, Struct
from pipeline.kernels.lanes import Rows
from pipeline.kernels.layers import (
    ACTIVATIONS,
    FEW,
    SCALINGS,
    FewOutputs,
    Hidden,
    Inputs,
    Linear,
    OneHotInputs,
    Scaling,
)
from pipeline.kernels.maths import watch
from pipeline.kernels.parameters import Parameters
from pipeline.kernels.products import load, store, width
from pipeline.spaces import Space


class Architecture(NamedTuple):
    """A checkpoint is each layer's weights and bias in turn, and then the inputs' shift and scale."""

    space: Space
    hidden: tuple[int, ...]
    outputs: int
    activation: str
    layer_norm: bool
    scale_inputs: str

    @property
    def sizes(self) -> tuple[int, ...]:
        """The number of inputs, and then of each layer's units."""
        inputs = sum(self.space.sizes) if OneHotInputs.suit(self.space) else self.space.dimensions
        return inputs, *self.hidden, self.outputs

    @property
    def parameters(self) -> int:
        return sum((inputs + 1) * units for inputs, units in itertools.pairwise(self.sizes))

    @property
    def stored(self) -> int:
        """How many numbers a checkpoint has."""
        return self.parameters + 2 * self.space.dimensions

    def check(self, batch: int) -> None:
        for key, allowed in ("activation", ACTIVATIONS), ("scale_inputs", SCALINGS):
            if (value := getattr(self, key)) not in allowed:
                raise UserError(f"{key} is {value!r}; choose from {', '.join(allowed)}")
        if min(*self.sizes, batch) < 1:
            raise UserError(
                f"a network needs sizes from 1, not {self.sizes} and a batch of {batch}"
            )
        limits.check("hidden layers in a compiled network", len(self.hidden))
        limits.check("parameters in a compiled network", self.parameters)
        limits.check("units x batch in a compiled network", sum(self.sizes) * batch)


def split(checkpoint: np.ndarray, sizes: tuple[int, ...]) -> list[tuple[np.ndarray, np.ndarray]]:
    """Views of each layer's weights (inputs, outputs) and bias (outputs,)."""
    layers, first = [], 0
    for inputs, units in itertools.pairwise(sizes):
        both = checkpoint[first : (first := first + (inputs + 1) * units)].reshape(-1, units)
        layers.append((both[:-1], both[-1]))
    return layers


class Network(Struct):
    """Make one with `block.network`. It works on up to `batch` observations at a time, a row each.

    `put` the observations, call `forward`, and read each `output`. For a gradient, then
    `set_error` for some outputs, and call `backward`.
    """

    def __init__(
        self, architecture: Architecture, batch: int, nan_flag: Rows, scaling: Scaling | None = None
    ) -> None:
        architecture.check(batch)
        space, hidden, outputs, activation, layer_norm, scale_inputs = architecture
        self.architecture, self.batch, self.outputs = architecture, batch, Constant(outputs)
        one_hot = OneHotInputs.suit(space)
        scaling = scaling or Scaling(space, "none" if one_hot else scale_inputs)
        layer = (
            OneHotInputs(space, scaling, batch)
            if one_hot
            else Inputs(space.dimensions, scaling, batch)
        )
        self.inputs, places = layer, []
        for size, after in itertools.pairwise([*hidden, outputs]):
            layer = Hidden(layer, size, after, batch, activation, layer_norm)
            places.append(layer.places())
        self.last = (
            FewOutputs(layer, outputs, batch)
            if isinstance(layer, Hidden) and outputs <= FEW
            else Linear(layer, outputs, batch)
        )
        self.places = np.concatenate([*places, self.last.places()]).astype(np.uint32)
        self.parameters = Parameters(self.last.end, nan_flag)

    def randomize(self, rng: np.random.Generator, sparsity: float) -> None:
        """Weights are uniform within 1 / sqrt(inputs), but a share of each unit's is 0. Biases are 0."""
        drawn = np.zeros(len(self.places))
        for weights, _ in split(drawn, self.architecture.sizes):
            inputs = len(weights)
            weights[:] = rng.uniform(-1, 1, weights.shape) / math.sqrt(inputs)
            ranks = rng.random(weights.shape).argsort(axis=0)
            weights[ranks < math.ceil(round(sparsity * inputs, 9))] = 0.0
        self.parameters.array[self.places] = drawn

    def twin(self) -> Self:
        """In `setup`: a network with the same parameters, and rows of its own."""
        other = self.copy()
        other.parameters = self.parameters
        return other

    def copy(self) -> Self:
        """In `setup`: a network whose parameters start as these, such as a target network."""
        other = type(self)(
            self.architecture, self.batch, self.parameters.nan_flag, self.inputs.scaling
        )
        other.parameters.array[:] = self.parameters.array
        return other

    def vector(self) -> Parameters:
        """In `setup`: zeros, one for each parameter, to hold a gradient or a trace."""
        return self.parameters.zeros()

    def observe(self, transition: Any) -> None:
        """Count a transition's new observations, if `scale_inputs` is `running`. Copies share them."""
        if transition.first:
            self.inputs.scaling.observe(transition.observation)
        self.inputs.scaling.observe(transition.next_observation)

    def put(self, row: int, observation: Any) -> None:
        check_index(row, self.batch)
        self.inputs.put(row, observation)

    def forward(self, rows: int) -> None:
        """Compute the outputs of the first `rows` rows. The cell diverges if one is not finite."""
        check_index(rows - 1, self.batch)
        last = self.last
        last.forward(self.parameters.array, rows)
        nan_flag = 0.0 * last.line
        for at in range(0, rows * last.stride, width(last.line)):
            nan_flag = watch(nan_flag, load(last.values, at, last.line))
        self.parameters.notice(nan_flag)

    def at(self, observation: Any) -> None:
        """Compute the outputs for one observation, in row 0."""
        self.put(0, observation)
        self.forward(1)

    def output(self, k: int = 0, row: int = 0) -> float:
        return np.float64(self.last.values[self._place(k, row)])

    def best(self, row: int = 0) -> int:
        """The number of a row's greatest output, or of the first such."""
        best, top = 0, self.output(0, row)
        for k in range(1, self.outputs):
            value = self.output(k, row)
            best, top = k if value > top else best, max(value, top)
        return best

    def set_error(self, error: float, k: int = 0, row: int = 0) -> None:
        """Have the next `backward` count the gradient of this output `error` times."""
        self.last.errors[self._place(k, row)] = error

    def backward(self, rows: int, z: Parameters, decay: float = 0.0) -> None:
        """z = decay z + the sum of error x gradient over the first `rows` rows of the last `forward`.

        The errors are then 0 again.
        """
        check_index(rows - 1, self.batch)
        self.parameters.check(z)
        last = self.last
        last.backward(self.parameters.array, rows, z.array, decay)
        for at in range(0, rows * last.stride, width(last.line)):
            store(last.errors, at, 0.0 * last.line)
        if decay != 0.0:
            z.decayed()

    def save(self, out: np.ndarray) -> None:
        """Write a checkpoint."""
        scaling, first = self.inputs.scaling, len(self.places)
        check_index(first + 2 * len(scaling.shift) - 1, len(out))
        for entry in range(first):
            out[entry] = self.parameters.array[self.places[entry]]
        for d in range(len(scaling.shift)):
            out[first + d], out[first + len(scaling.shift) + d] = scaling.shift[d], scaling.scale[d]

    def load(self, checkpoint: np.ndarray) -> None:
        scaling, first = self.inputs.scaling, len(self.places)
        check_index(first + 2 * len(scaling.shift) - 1, len(checkpoint))
        for entry in range(first):
            self.parameters.array[self.places[entry]] = checkpoint[entry]
        for d in range(len(scaling.shift)):
            scaling.shift[d] = checkpoint[first + d]
            scaling.scale[d] = checkpoint[first + len(scaling.shift) + d]

    def _place(self, k: int, row: int) -> np.uint64:
        check_index(k, self.outputs)
        check_index(row, self.batch)
        return np.uint64(row * self.last.stride + k)
