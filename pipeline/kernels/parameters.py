"""Vectors with an entry for each parameter of a network: its weights, a gradient or a trace."""

from typing import Self

import numpy as np

from pipeline.kernels.bounds import check_index
from pipeline.kernels.compiled import Struct
from pipeline.kernels.lanes import Rows
from pipeline.kernels.maths import any_lane, flush, fma, sqrt, watch
from pipeline.kernels.products import load, single_lanes, singles, store, total

WIDTH = 32
FLUSH_EVERY = 16
NEGLIGIBLE = 1e-30


class Parameters(Struct):
    """A dense vector in float32. Make one with `net.vector()`.

    To an optimizer it is weights with a single output, and also the features of their gradient.
    """

    outputs = 1

    def __init__(self, size: int, nan_flag: Rows) -> None:
        self.size, self.nan_flag, self.like = (
            -(-size // WIDTH) * WIDTH,
            nan_flag,
            single_lanes(WIDTH),
        )
        self.array, self.age = singles(self.size), np.zeros(1, np.int64)

    def zeros(self) -> Self:
        """Another vector of this size. Call it in `setup`."""
        return type(self)(self.size, self.nan_flag)

    def add(self, step: float, other: Self) -> None:
        """w += step other. The cell diverges if an entry is no longer finite."""
        self.check(other)
        nan_flag = 0.0 * self.like
        # From the end, so that what the next forward pass reads first is still in the cache.
        for at in range(self.size - WIDTH, -1, -WIDTH):
            value = fma(step, other.read(at), self.read(at))
            store(self.array, at, value)
            nan_flag = watch(nan_flag, value)
        self.notice(nan_flag)

    def add_each(self, steps: Rows, other: Self) -> None:
        self.add(steps[0], other)

    def add_trace(self, step: float, z: Self) -> None:
        self.add(step, z)

    def assign(self, other: Self) -> None:
        """w = other"""
        self.check(other)
        for at in range(0, self.size, WIDTH):
            store(self.array, at, other.read(at))

    def decay(self, factor: float) -> None:
        """w *= factor"""
        for at in range(0, self.size, WIDTH):
            store(self.array, at, factor * self.read(at))
        self.decayed()

    def dot(self, other: Self) -> float:
        """w . other"""
        self.check(other)
        products = 0.0 * self.like
        for at in range(0, self.size, WIDTH):
            products = fma(self.read(at), other.read(at), products)
        return total(products)

    def norm(self) -> float:
        """The Euclidean length."""
        return sqrt(self.dot(self))

    def l1_norm(self) -> float:
        """The sum of the entries' absolute values."""
        sizes = 0.0 * self.like
        for at in range(0, self.size, WIDTH):
            sizes = sizes + abs(self.read(at))
        return total(sizes)

    def read(self, at: int) -> float:
        return load(self.array, at, self.like)

    def decayed(self) -> None:
        """Now and then, set tiny entries to 0. Left to decay, they would end as slow denormals."""
        self.age[0] += 1
        if self.age[0] % FLUSH_EVERY == 0:
            for at in range(0, self.size, WIDTH):
                store(self.array, at, flush(self.read(at), NEGLIGIBLE))

    def notice(self, nan_flag: float) -> None:
        if any_lane(nan_flag != 0.0):
            self.nan_flag[0] = np.nan

    def check(self, other: Self) -> None:
        check_index(max(self.size, other.size) - 1, min(self.size, other.size))


class DenseMoments(Struct):
    """What `Moments` is to linear weights: the averages m and v that RMSProp and Adam keep."""

    def __init__(self, parameters: Parameters, epsilon: float) -> None:
        self.m, self.v, self.epsilon = parameters.zeros(), parameters.zeros(), epsilon

    def update(self, beta1: float, beta2: float, gradient: Rows, x: Parameters) -> None:
        """With g = gradient[0] x:  m = beta1 m + (1 - beta1) g;  v = beta2 v + (1 - beta2) g^2"""
        m, v = self.m, self.v
        m.check(x)
        gain, square_gain = (1.0 - beta1) * gradient[0], (1.0 - beta2) * gradient[0] * gradient[0]
        for at in range(0, m.size, WIDTH):
            g = x.read(at)
            store(m.array, at, fma(gain, g, beta1 * m.read(at)))
            store(v.array, at, fma(square_gain * g, g, beta2 * v.read(at)))
        m.decayed()
        v.decayed()

    def move(self, w: Parameters, step: float, correction: float) -> None:
        """w += step m / (sqrt(correction v) + epsilon)"""
        w.check(self.m)
        nan_flag = 0.0 * w.like
        for at in range(0, w.size, WIDTH):
            size = sqrt(correction * self.v.read(at)) + self.epsilon
            value = fma(step, self.m.read(at) / size, w.read(at))
            store(w.array, at, value)
            nan_flag = watch(nan_flag, value + size)  # an infinite v would stop learning unseen
        w.notice(nan_flag)
