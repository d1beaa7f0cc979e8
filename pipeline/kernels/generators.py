"""Several random generators that compiled code picks from by number."""

import numpy as np

from pipeline.kernels.compiled import Struct


def moved(rng: np.random.Generator, offset: int) -> np.random.Generator:
    """In compiled code, the generator whose state lies `offset` bytes from this one's."""
    assert offset == 0, "plain Python runs one lane"
    return rng


class Generators(Struct):
    """All must be of one kind. A tuple of them would take far longer to compile and to pass."""

    def __init__(self, generators: list[np.random.Generator]) -> None:
        states = np.array([rng.bit_generator.ctypes.state_address for rng in generators])
        self.all, self.first, self.offsets = generators, generators[0], states - states[0]

    def of(self, number: int) -> np.random.Generator:
        return moved(self.first, self.offsets[number])
