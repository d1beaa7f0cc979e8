"""Per-decision importance weights over held-out episodes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pipeline.experience.behaviours.base import of_taken
from pipeline.kernels.compiled import kernel
from pipeline.objectives import regions
from pipeline.objectives.estimator import HeldOut
from pipeline.policies.distributions import Distribution


class Steps(NamedTuple):
    """Held-out rows within the horizon, by step of the episode, and then longest episode first."""

    order: np.ndarray
    """Where each lies among the held-out rows."""
    running: np.ndarray
    """How many episodes have each step, and a final 0."""
    terminated: np.ndarray
    """For each episode."""
    reward: np.ndarray
    behaviour: np.ndarray
    choice: np.ndarray
    """Each row's entry in `observations` and `actions`, which hold every distinct pair once."""
    observations: np.ndarray
    actions: np.ndarray


class Weighed(NamedTuple):
    value: float
    sizes: np.ndarray
    """The effective number of episodes at each step, for as long as any weight goes on."""
    cut_off: float
    """The share of weight that was cut off at the last of those steps."""


def by_step(held: HeldOut, horizon: int) -> Steps:
    lengths = np.diff(held.firsts, append=len(held.rows))
    longest = np.argsort(-lengths, kind="stable")
    firsts, lengths = held.firsts[longest], lengths[longest]
    running = np.searchsorted(-lengths, -np.arange(min(lengths[0], horizon)))
    order = np.concatenate([firsts[:count] + t for t, count in enumerate(running)])
    rows = held.rows[order]
    pairs, choice = regions.distinct(np.column_stack([rows["observation"], rows["action"]]))
    action, dimensions = rows.dtype["action"], rows["observation"].shape[1]
    taken = pairs[:, dimensions:]
    return Steps(
        order.astype(np.int32), np.r_[running, 0], held.rows["terminated"][firsts + lengths - 1],
        rows["reward"].copy(), rows["behaviour_probability"].copy(), choice.astype(np.int32),
        pairs[:, :dimensions].copy(), taken.reshape(-1, *action.shape).astype(action.base),
    )  # fmt: skip


def ratios(
    steps: Steps, table: Callable[[np.ndarray], np.ndarray], distribution: Distribution
) -> np.ndarray:
    """pi / b for each row, of probabilities or of densities. `table` is as `Family.table`."""
    with np.errstate(all="ignore"):  # a deviation of 0 gives NaN, and the estimate is withheld
        pi = of_taken(table, steps.observations, steps.actions, distribution)
    return pi[steps.choice] / steps.behaviour


def before_acting(steps: Steps, ratios: np.ndarray) -> np.ndarray:
    """The ratios one step later, so that a row is weighted by the chance of reaching its state."""
    running = steps.running
    previous = np.arange(running[0], len(ratios)) - np.repeat(running[:-2], running[1:-1])
    return np.r_[np.ones(running[0]), ratios[previous]]


def weigh(steps: Steps, ratios: np.ndarray, rewards: np.ndarray, discount: float) -> Weighed:
    """The discounted sum of each step's weighted mean reward, as `WeightedIs` defines it."""
    w, sizes = np.zeros(len(steps.terminated)), np.zeros(len(steps.running) - 1)
    value, count, cut = _weigh(ratios, rewards, steps.running, steps.terminated, discount, w, sizes)
    return Weighed(value, sizes[:count], cut)


@kernel
def _weigh(
    ratios: np.ndarray,
    rewards: np.ndarray,
    running: np.ndarray,
    terminated: np.ndarray,
    discount: float,
    w: np.ndarray,
    sizes: np.ndarray,
) -> tuple[float, int, float]:
    """Weights are scaled to add up to 1 at every step, so long episodes cannot overflow them."""
    for episode in range(len(w)):
        w[episode] = 1 / len(w)
    value, worth, first, raised, ended, ended_squares = 0.0, 1.0, 0, 1.0, 0.0, 0.0
    for t in range(len(running) - 1):
        count, staying = running[t], running[t + 1]
        total = ended
        for episode in range(count):
            total += raised * w[episode] * ratios[first + episode]
        matched = total > 1e-150
        scale = 1 / total if matched else 1.0
        ended, ended_squares = ended * scale, ended_squares * scale * scale
        squares, going, cut = ended_squares, 0.0, 0.0
        for episode in range(count):
            weight = raised * w[episode] * (scale * ratios[first + episode] if matched else 1.0)
            weight = w[episode] = weight if weight > 1e-150 else 0.0  # denormals are very slow
            value += worth * weight * rewards[first + episode]
            squares += weight * weight
            if episode < staying:
                going += weight
            elif terminated[episode]:
                ended, ended_squares = ended + weight, ended_squares + weight * weight
            else:
                cut += weight
        sizes[t] = 1 / squares if matched else 0.0
        if going == 0:
            return value, t + 1, cut
        raised, worth, first = 1 + cut / going, worth * discount, first + count
    return value, len(sizes), 0.0
