"""Random streams, each a function of the seed, the run and its purpose, and of nothing else."""

import zlib

import numpy as np


def stream(seed: int, run: int, purpose: str, *position: int) -> np.random.Generator:
    key = (run, zlib.crc32(purpose.encode()), *position)
    return np.random.Generator(np.random.PCG64(np.random.SeedSequence(seed, spawn_key=key)))


def spaced_steps(count: int, rng: np.random.Generator) -> np.ndarray:
    """Every 1,000th step of a trajectory, give or take 500.

    An exact spacing would always find the same state where episodes have a fixed length.
    """
    return 1000 * np.arange(1, count + 1) + rng.integers(-500, 500, count)
