"""Fits the two-dimensional sinc with the tile coder: python examples/fit_sinc.py

It learns from one noisy sample at a time by least mean squares, and writes sinc.png.
"""

import matplotlib.pyplot as plt
import numpy as np

import pipeline
from pipeline.spaces import Space

SAMPLES, STEP_SIZE, NOISE, REACH = 30_000, 0.1, 0.02, 3.0


def sinc(points):
    """sin(pi r) / (pi r), at the distance r from the origin."""
    return np.sinc(np.linalg.norm(points, axis=-1))


square = Space(low=(-REACH, -REACH), high=(REACH, REACH))
encoder = pipeline.Encoder({"name": "tile_coding", "tiles": [12, 12], "tilings": 16}, square)

rng = np.random.default_rng(0)
points = rng.uniform(-REACH, REACH, (SAMPLES, 2))
targets = sinc(points) + rng.normal(0, NOISE, SAMPLES)
weights = np.zeros(encoder.size)
for active, target in zip(encoder.sparse(points)[0], targets, strict=True):
    weights[active] += STEP_SIZE / encoder.active * (target - weights[active].sum())

ticks = np.linspace(-REACH, REACH, 121)
grid = np.stack(np.meshgrid(ticks, ticks), axis=-1)
truth, fit = sinc(grid), weights[encoder.sparse(grid)[0]].sum(axis=-1)
error = np.sqrt(np.mean((fit - truth) ** 2))
print(f"root mean squared error: {error:.4f}, against {truth.std():.4f} for the best constant")

figure, panels = plt.subplots(1, 2, figsize=(8, 3.5), sharey=True, layout="constrained")
for axes, values, title in zip(panels, (truth, fit), ("sinc", "tile coding's fit"), strict=True):
    image = axes.pcolormesh(ticks, ticks, values, vmin=truth.min(), vmax=1)
    axes.set(title=title, xlabel="x", aspect="equal")
panels[0].set_ylabel("y")
figure.colorbar(image, ax=panels, label="value")
figure.savefig("sinc.png", dpi=150)
