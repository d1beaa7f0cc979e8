"""Weighted per-decision importance sampling."""

import functools
from typing import NamedTuple

import numpy as np

from pipeline.experience.behaviours.base import of_taken
from pipeline.kernels.compiled import kernel
from pipeline.objectives.estimator import GENERATED_STEPS, Estimator


class Steps(NamedTuple):
    """Held-out rows within the horizon, by step of the episode, and then longest episode first."""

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


class WeightedIs(Estimator):
    """The episodic return, by weighted per-decision importance sampling on held-out episodes.

    w[i, t] = product over k <= t of pi(a[i, k] | s[i, k]) / b[i, k]
    return = sum over t of discount^t (sum over i of w[i, t] r[i, t]) / (sum over i of w[i, t])

    A terminated episode keeps its last weight and pays 0. One that is cut off before the horizon
    hands its weight to those that go on; `unfinished` is the share of weight that found none. A
    step that would leave no weight at all counts as the behaviour's. `effective_sample_size` is
    the least (sum of w)^2 / (sum of w^2) of any step, in episodes, and 0 after such a step.
    `mean_ratio`, of pi / b over all steps, is near 1 if the behaviour covers the policy's actions.
    """

    name = "weighted_is"
    diagnostics = ("effective_sample_size", "unfinished", "mean_ratio", *Estimator.diagnostics)
    needs_behaviour_probability = True

    def seconds(self) -> float:
        rows, space = self.test_steps or GENERATED_STEPS, self.trial.environment.space
        pairs = min(rows, space.states * self.trial.family.actions) if space.discrete else rows
        return 1e-4 + 6e-9 * rows + pairs * self.probability_seconds()

    @functools.cached_property
    def held(self) -> Steps:
        lengths = np.diff(self.firsts, append=len(self.rows))
        order = np.argsort(-lengths, kind="stable")
        firsts, lengths = self.firsts[order], lengths[order]
        terminated = self.rows["terminated"][firsts + lengths - 1]
        running = np.searchsorted(-lengths, -np.arange(min(lengths[0], self.horizon)))
        rows = self.rows[np.concatenate([firsts[:count] + t for t, count in enumerate(running)])]
        pairs, choice = np.unique(
            np.column_stack([rows["observation"], rows["action"]]), axis=0, return_inverse=True
        )
        return Steps(
            np.r_[running, 0], terminated, rows["reward"].copy(),
            rows["behaviour_probability"].copy(), choice, pairs[:, :-1].copy(),
            pairs[:, -1].astype(np.int64),
        )  # fmt: skip

    def estimate(self, weights: np.ndarray) -> list[dict[str, float]]:
        return list(map(self.one, weights))

    def one(self, policy: np.ndarray) -> dict[str, float]:
        held, family = self.held, self.trial.family
        table = functools.partial(family.probabilities, policy, greedy=self.greedy)
        pi = of_taken(table, held.observations, held.actions, family.actions)
        ratios, w = pi[held.choice] / held.behaviour, np.zeros(len(held.terminated))
        value, size, unfinished = _weigh(
            ratios, held.reward, held.running, held.terminated, self.horizon, self.discount, w
        )
        return {
            "return": value,
            "effective_sample_size": size,
            "unfinished": unfinished,
            "mean_ratio": ratios.mean(),
        }


@kernel
def _weigh(
    ratios: np.ndarray,
    rewards: np.ndarray,
    running: np.ndarray,
    terminated: np.ndarray,
    horizon: int,
    discount: float,
    w: np.ndarray,
) -> tuple[float, float, float]:
    """Weights are scaled to add up to 1 at every step, so long episodes cannot overflow them."""
    for episode in range(len(w)):
        w[episode] = 1 / len(w)
    value, worth, size, first, raised = 0.0, 1.0, float(len(w)), 0, 1.0
    ended, ended_squares, unfinished = 0.0, 0.0, 0.0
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
        size = min(size, 1 / squares if matched else 0.0)
        if going == 0:
            unfinished = cut if t + 1 < horizon else 0.0
            break
        raised, worth, first = 1 + cut / going, worth * discount, first + count
    return value, size, unfinished
