"""What a feature map provides."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from pipeline.component import Component, Spec
from pipeline.core import contracts
from pipeline.core.libraries import is_users
from pipeline.core.streams import stream
from pipeline.errors import UserError
from pipeline.kernels.compiled import compiled, kernel
from pipeline.kernels.lanes import Lanes
from pipeline.kernels.sparse import FeatureVector, RealFeatureVector
from pipeline.spaces import Space, is_bound

Observation = Sequence[float] | np.ndarray


class Features(Component):
    """A map to vectors of `size` entries, `active` of which are written for each observation.

    Features that are constant on each of finitely many cells may also give `cells`, `cell` and
    `encode_cell`, which lets evaluation tabulate a policy. All but `setup` run compiled.
    """

    package = "pipeline.features"
    nested = True

    binary: ClassVar[bool] = True
    """If false, `encode` fills `x.values` too, and step sizes are not divided by `active`."""

    branch_free: ClassVar[bool] = False
    """Whether `encode` works on lanes as it is. Otherwise it is called for one lane at a time."""

    random: ClassVar[bool] = False
    """Whether each run has features of its own, which `draw` makes."""

    dense_traces = False
    """Set this if a large share of the features is active: a trace then visits them all, always."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name in ("encode", "encode_cell") if cls.needs_checks else ():
            if inspect.isfunction(own := vars(cls).get(name)):
                setattr(cls, name, _checked(compiled(own)))

    @classmethod
    def over(cls, space: Space, spec: Spec) -> Self:
        features = cls.create(spec)
        features.cells = 0
        features.setup(space)
        if features.needs_checks:
            contracts.check_features(features, space)
            # Cells that are inherited with another `encode` would be scored as the base's features.
            mro = type(features).__mro__
            latest = next(base for base in mro if {"encode", "encode_cell"} & set(vars(base)))
            features.cells *= "encode_cell" in vars(latest)
        return features

    def setup(self, space: Space) -> None:
        """Check the parameters against the space (raise UserError), and set `size` and `active`."""
        self.size: int
        self.active: int
        self.cells: int

    def draw(self, rng: np.random.Generator) -> None:
        """With `random`: make one run's features. This is plain Python, and follows `setup`."""

    def in_run(self, seed: int, run: int) -> Self:
        if self.random:
            self.draw(stream(seed, run, "features"))
        return self

    def encode(self, observation: Observation, x: FeatureVector) -> None:
        """Write the observation's features into x, with `x.put(entry, index)` for each active entry.

        The indices must be distinct, and below `size`. Unless `binary`, `put` takes the value too.
        """
        raise NotImplementedError

    def cell(self, observation: Sequence[Lanes]) -> Lanes:
        """Which cell holds the observation. This must work on lanes."""
        raise NotImplementedError

    def encode_cell(self, cell: int, x: FeatureVector) -> None:
        """Write the features that all observations in a cell share."""
        raise NotImplementedError

    def vector(self) -> FeatureVector:
        """An empty vector for `encode` to fill."""
        ascending = self.active == 1 or not is_users(type(self))  # built-in ones write in order
        return (FeatureVector if self.binary else RealFeatureVector)(
            self.active, self.size, ascending
        )

    def per_feature(self, step_size: Lanes) -> Lanes:
        """A step size divided by the number of active features, if they are `binary`."""
        return step_size / self.active if self.binary else step_size

    def sparse(self, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The active indices and their values, each (n, active), for observations (n, dimensions)."""
        shape = len(observations), self.active
        indices, values = np.zeros(shape, np.uint32), np.zeros(shape)
        _fill(self, np.array(observations, np.float64, order="C"), self.vector(), indices, values)
        return indices, values

    def dense(self, observations: np.ndarray) -> np.ndarray:
        """The whole vectors, (..., size), for observations (..., dimensions)."""
        indices, values = self.sparse(np.reshape(observations, (-1, np.shape(observations)[-1])))
        vectors = np.zeros((len(indices), self.size))
        np.put_along_axis(vectors, indices, values, axis=1)
        return vectors.reshape(*np.shape(observations)[:-1], self.size)


def _checked(encode: Callable[..., None]) -> Callable[..., None]:
    """A user's `encode` or `encode_cell`, which is then held to writing a whole, valid vector."""

    def checked(self: Features, observation: Any, x: FeatureVector) -> None:
        x.begin_encoding()
        encode(self, observation, x)
        x.end_encoding()

    vars(checked)["__wrapped__"] = encode  # so that errors name its lines
    return checked


def bounds(
    features: Features,
    space: Space,
    low: list[float] | None,
    high: list[float] | None,
    **lists: Any,
) -> tuple[np.ndarray, np.ndarray]:
    """The box that features cover: the space's, unless given. `lists` also go by dimension."""
    box = {"low": low or space.low, "high": high or space.high}
    for key, values in (lists | box).items():
        if len(values) != space.dimensions:
            raise UserError(
                f"{key} is {values}, but observations have {space.dimensions} dimensions; "
                "give one number for each"
            )
    if not (low or high):  # a constant dimension gets a range that starts at its value
        ranges = zip(space.low, space.high, strict=True)
        box["high"] = [top + max(abs(top), 1) if top == bottom else top for bottom, top in ranges]
    for d, ends in enumerate(zip(*box.values(), strict=True)):
        if not (ends[0] < ends[1] and is_bound(ends).all()):
            raise UserError(
                f"dimension {d} runs from {ends[0]} to {ends[1]}; give {features.name} finite "
                "`low` and `high` lists, with each low below its high"
            )
    return np.array(box["low"], np.float64), np.array(box["high"], np.float64)


@kernel
def _fill(
    features: Features,
    observations: np.ndarray,
    x: FeatureVector,
    indices: np.ndarray,
    values: np.ndarray,
) -> None:
    for row in range(len(observations)):
        features.encode(observations[row], x)
        for entry in range(x.active):
            indices[row, entry], values[row, entry] = x.indices[entry], x.value(entry)
