"""The layers of a dense network. Each holds the one before it, and a row of values for each example.

A row is padded with zeros to a whole number of SIMD registers, and so are the weights' rows.
"""

import math
from typing import Any

import numpy as np

from pipeline.kernels.bounds import check_index
from pipeline.kernels.compiled import Constant, Struct, is_interpreted
from pipeline.kernels.maths import clip, fma, maximum, sqrt, tanh, where
from pipeline.kernels.processor import WIDEST
from pipeline.kernels.products import (
    TILE_ROWS,
    View,
    load,
    multiply,
    multiply_transposed,
    single_lanes,
    singles,
    store,
    total,
    transpose,
    transposed,
    width,
)
from pipeline.kernels.running_mean import RunningMean
from pipeline.spaces import TOO_WIDE_TO_SCALE, Space, is_bound

ACTIVATIONS = ("relu", "leaky_relu", "tanh")
RELU, LEAKY_RELU, TANH = range(3)
LEAK, NORM_EPSILON = 0.01, 1e-5
SCALINGS = ("none", "bounds", "running")
MOST_ONE_HOT = 4096
"""A discrete observation that would need more one-hot inputs than this is given as numbers."""
FEW = 8
"""So many units fit the narrowest SIMD register."""


def padded_units(size: int) -> int:
    return FEW if size <= FEW else -(-size // 16) * 16


class Scaling(Struct):
    """input = (observation - shift) scale. Both are stored with a checkpoint."""

    def __init__(self, space: Space, kind: str) -> None:
        self.shift, self.scale = singles(space.dimensions), singles(space.dimensions)
        self.scale[:] = 1.0
        self.is_running, self.seen = Constant(kind == "running"), RunningMean(space.dimensions, 1)
        if kind == "bounds":
            low, high = np.array([space.low, space.high], float)
            known = is_bound([low, high], TOO_WIDE_TO_SCALE).all(axis=0) & (low < high)
            self.shift[known] = (low[known] + high[known]) / 2
            self.scale[known] = 2 / (high[known] - low[known])

    def observe(self, observation: Any) -> None:
        for d in range(len(self.shift) if self.is_running else 0):
            self.seen.add(observation[d], d)
            self.shift[d], self.scale[d] = self.seen.mean(d), 1.0 / self.seen.deviation(d)


class Inputs(Struct):
    """The first layer, whose values are the scaled observations. It has no parameters."""

    end = 0
    """Where the next layer's parameters start."""

    def __init__(self, size: int, scaling: Scaling, batch: int) -> None:
        self.size = self.stride = Constant(size)
        self.scaling, self.values = scaling, singles(batch * size)

    def put(self, row: int, observation: Any) -> None:
        check_index(self.size - 1, len(observation))
        for d in range(self.size):
            scaled = (observation[d] - self.scaling.shift[d]) * self.scaling.scale[d]
            self.values[np.uint64(row * self.size + d)] = scaled

    def as_matrix(self) -> View:
        return View(self.values, 0, int(self.stride), 1)

    def forward(self, w: np.ndarray, rows: int) -> None:
        pass

    def take_errors(self, errors: View, weights: View, rows: int, units: int, like: Any) -> None:
        pass

    def backward(self, w: np.ndarray, rows: int, out: np.ndarray, keep: float) -> None:
        pass


class OneHotInputs(Inputs):
    """An input for each value of each dimension of a discrete observation."""

    def __init__(self, space: Space, scaling: Scaling, batch: int) -> None:
        super().__init__(sum(space.sizes), scaling, batch)
        self.low, self.starts = np.array(space.low, float), np.cumsum([0, *space.sizes])

    @staticmethod
    def suit(space: Space) -> bool:
        """Whether the space is discrete and small enough. One that is all bits needs no encoding."""
        return space.discrete and max(space.sizes) > 2 and sum(space.sizes) <= MOST_ONE_HOT

    def put(self, row: int, observation: Any) -> None:
        check_index(len(self.low) - 1, len(observation))
        for entry in range(row * self.size, (row + 1) * self.size):
            self.values[entry] = 0.0
        for d in range(len(self.low)):
            last = self.starts[d + 1] - self.starts[d] - 1
            value = int(clip(observation[d] - self.low[d], 0.0, last))
            self.values[row * self.size + self.starts[d] + value] = 1.0


class Linear(Inputs):
    """values = before W + b. In the parameters, W lies row by row from `first`, and b follows it.

    `errors` holds the derivative of the objective in each value.
    """

    def __init__(self, before: Inputs, size: int, batch: int) -> None:
        stride = padded_units(size)
        self.before, self.size, self.stride = before, Constant(size), Constant(stride)
        self.first, self.end = Constant(before.end), before.end + (before.size + 1) * stride
        self.values, self.errors = singles(batch * stride), singles(batch * stride)
        self.one = np.ones(1, np.float32)
        # The width of a dot product sets the order of its sum, so it is alike on all processors.
        counts = (stride if is_interpreted() else math.gcd(stride, n) for n in (WIDEST, 64, 16))
        self.tile, self.line, self.dot_lanes = map(single_lanes, counts)

    def places(self) -> np.ndarray:
        """Where the entries of W and then of b lie in the parameters, without the padding."""
        rows = self.first + self.stride * np.arange(self.before.size + 1)
        return (rows[:, None] + np.arange(self.size)).ravel()

    def weights(self, w: np.ndarray) -> View:
        return View(w, int(self.first), int(self.stride), 1)

    def bias(self, w: np.ndarray) -> View:
        return View(w, self.first + self.before.size * self.stride, 0, 1)

    def forward(self, w: np.ndarray, rows: int) -> None:
        self.before.forward(w, rows)
        shape, like = (rows, self.before.size, self.stride), (self.tile, self.line)
        inputs = self.before.as_matrix()
        multiply(self.as_matrix(), inputs, self.weights(w), 1.0, self.bias(w), shape, like)
        for row in range(rows):
            self.activate(row)

    def backward(self, w: np.ndarray, rows: int, out: np.ndarray, keep: float) -> None:
        """out = keep out + the gradient, for this layer and all before it."""
        for row in range(rows):
            self.differentiate(row)
        errors, bias = View(self.errors, 0, int(self.stride), 1), self.bias(out)
        ones, like = View(self.one, 0, 0, 0), (self.tile, self.line)
        multiply(bias, ones, errors, keep, bias, (1, rows, self.stride), like)
        self.pass_back(errors, self.weights(w), rows, self.weights(out), keep)
        self.before.backward(w, rows, out, keep)

    def pass_back(self, errors: View, weights: View, rows: int, out: View, keep: float) -> None:
        """out = keep out + before^T errors, and the layer before gets its errors."""
        inputs, shape = transposed(self.before.as_matrix()), (self.before.size, rows, self.stride)
        multiply(out, inputs, errors, keep, out, shape, (self.tile, self.line))
        self.before.take_errors(errors, weights, rows, self.size, self.dot_lanes)

    def activate(self, row: int) -> None:
        pass

    def differentiate(self, row: int) -> None:
        """Turn the errors of a row's values into those of before W + b."""


class Hidden(Linear):
    """values = activation(y), where y = before W + b, which may first be normalised across the units."""

    def __init__(
        self, before: Inputs, size: int, after: int, batch: int, activation: str, normalized: bool
    ) -> None:
        """`after` is the size of the next layer."""
        super().__init__(before, size, batch)
        self.activation, self.normalized = (
            Constant(ACTIVATIONS.index(activation)),
            Constant(normalized),
        )
        self.is_unit = singles(self.stride)
        self.is_unit[:size] = 1.0
        self.normal, self.precisions = singles(batch * self.stride), np.zeros(batch)
        self.turned = singles(padded_units(after) * self.stride)

    def activate(self, row: int) -> None:
        if self.normalized:
            self.normalize(row)
        for at in range(row * self.stride, (row + 1) * self.stride, width(self.line)):
            y = load(self.normal if self.normalized else self.values, at, self.line)
            if self.activation == TANH:
                store(self.values, at, tanh(y))
            else:
                store(self.values, at, maximum(y, 0.0 if self.activation == RELU else LEAK * y))

    def normalize(self, row: int) -> None:
        """normal = (y - mean) / sqrt(variance + 1e-5)"""
        first, line = row * self.stride, self.line
        sums = squares = 0.0 * line
        for j in range(0, self.stride, width(line)):
            sums = sums + load(self.values, first + j, line)
        mean = total(sums) * (1.0 / self.size)
        for j in range(0, self.stride, width(line)):
            centred = (load(self.values, first + j, line) - mean) * load(self.is_unit, j, line)
            store(self.normal, first + j, centred)
            squares = fma(centred, centred, squares)
        precision = 1.0 / sqrt(total(squares) * (1.0 / self.size) + NORM_EPSILON)
        self.precisions[row] = precision
        for at in range(first, first + self.stride, width(line)):
            store(self.normal, at, load(self.normal, at, line) * precision)

    def take_errors(self, errors: View, weights: View, rows: int, units: int, like: Any) -> None:
        """own errors = errors weights^T, given those of the next layer, which has `units`."""
        if rows < TILE_ROWS:
            own = View(self.errors, 0, int(self.stride), 1)
            multiply_transposed(own, errors, weights, (rows, errors.down, self.size), like)
        else:
            turned = View(self.turned, 0, int(self.stride), 1)
            transpose(turned, weights, self.size, errors.down)
            self.take_errors_turned(errors, turned, rows, units)

    def take_errors_turned(self, errors: View, turned: View, rows: int, units: int) -> None:
        """As `take_errors`, given the transpose of the weights."""
        own, nothing = View(self.errors, 0, int(self.stride), 1), View(self.is_unit, 0, 0, 1)
        shape = rows, units, self.stride
        multiply(own, errors, turned, 0.0, nothing, shape, (self.tile, self.line))

    def differentiate(self, row: int) -> None:
        for at in range(row * self.stride, (row + 1) * self.stride, width(self.line)):
            value = load(self.values, at, self.line)
            if self.activation == TANH:
                slope = 1.0 - value * value
            elif self.activation == RELU:
                slope = where(value > 0.0, 1.0, 0.0)
            else:
                slope = where(value < 0.0, LEAK, 1.0)
            store(self.errors, at, slope * load(self.errors, at, self.line))
        if self.normalized:
            self.differentiate_norm(row)

    def differentiate_norm(self, row: int) -> None:
        """e = precision (e - mean(e) - normal mean(e normal))"""
        first, line = row * self.stride, self.line
        sums = products = 0.0 * line
        for at in range(first, first + self.stride, width(line)):
            error = load(self.errors, at, line)
            sums, products = sums + error, fma(error, load(self.normal, at, line), products)
        mean, slope = total(sums) * (1.0 / self.size), total(products) * (1.0 / self.size)
        for j in range(0, self.stride, width(line)):
            error = load(self.errors, first + j, line) - mean
            error = error - slope * load(self.normal, first + j, line)
            store(
                self.errors, first + j, error * (self.precisions[row] * load(self.is_unit, j, line))
            )


class FewOutputs(Linear):
    """A last layer whose units would leave most lanes idle. So W lies transposed, a row for each unit."""

    before: Hidden

    def __init__(self, before: Hidden, size: int, batch: int) -> None:
        super().__init__(before, size, batch)
        self.end = self.first + size * before.stride + self.stride

    def places(self) -> np.ndarray:
        weights = np.arange(self.before.size)[:, None] + self.before.stride * np.arange(self.size)
        bias = self.size * self.before.stride + np.arange(self.size)
        return self.first + np.append(weights, bias)

    def weights(self, w: np.ndarray) -> View:
        return View(w, int(self.first), int(self.before.stride), 1)

    def bias(self, w: np.ndarray) -> View:
        return View(w, self.first + self.size * self.before.stride, 0, 1)

    def forward(self, w: np.ndarray, rows: int) -> None:
        before, bias = self.before, self.bias(w).first
        before.forward(w, rows)
        inputs, shape = before.as_matrix(), (rows, before.stride, self.size)
        multiply_transposed(self.as_matrix(), inputs, self.weights(w), shape, before.line)
        for row in range(rows):
            for unit in range(self.size):
                self.values[np.uint64(row * self.stride + unit)] += w[np.uint64(bias + unit)]

    def pass_back(self, errors: View, weights: View, rows: int, out: View, keep: float) -> None:
        before = self.before
        shape, like = (self.size, rows, before.stride), (before.tile, before.line)
        multiply(out, transposed(errors), before.as_matrix(), keep, out, shape, like)
        before.take_errors_turned(errors, weights, rows, self.size)
