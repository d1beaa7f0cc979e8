"""A few episodes in plain Python, to look at. Evaluation has its own, compiled loop."""

from typing import Any, NamedTuple

import numpy as np

from pipeline.core import limits
from pipeline.core.streams import stream
from pipeline.environments.base import Environment, State, frozen
from pipeline.environments.stepping import Stepper
from pipeline.errors import UserError
from pipeline.experience.transitions import Transitions, joined, row_dtype
from pipeline.policies.acting import Policy, Probabilities


class Played(NamedTuple):
    transitions: np.ndarray
    """One episode. Its last row is terminated or truncated."""
    states: list[State]
    """Before each transition, and after the last."""


def play(
    environment: Environment,
    policy: Policy | Probabilities,
    seed: int = 0,
    episode: int = 0,
    max_steps: int = 1000,
) -> Played:
    """Play one episode. The same seed and episode number give every policy the same start and noise."""
    if max_steps < 1:
        raise UserError(f"max_steps is {max_steps}; it must be at least 1")
    limits.check("steps in an evaluation episode", max_steps)
    stepper, choices = (
        _stepper(environment, stream(seed, episode, "play")),
        stream(seed, episode, "act"),
    )
    rows = np.zeros(min(max_steps, environment.horizon), row_dtype(environment))
    record = Transitions(rows)
    if not isinstance(policy, Policy):
        policy = Policy.of_probabilities(environment, policy)
    table, distribution = policy.table_in(environment), policy.distribution
    with frozen(environment, policy.statistics):
        stepper.look()
        states = [stepper.state[0]]
        for t in range(len(rows)):
            pi = table(stepper.observation[None].copy())[0]
            action = distribution.sample(pi, distribution.noise(choices))
            with np.errstate(all="ignore"):  # an action that is certain has no density, but NaN
                probability = distribution.probability(pi, action)
            record.put(t, stepper, action, probability, result := stepper.step(action))
            states.append(stepper.state[0])
            if any(result[1:]):
                break
            stepper.look()
        else:
            rows["truncated"][-1] = True
    return Played(rows[: len(states) - 1], states)


def play_many(
    environment: Environment,
    policy: Policy | Probabilities,
    episodes: int = 10,
    seed: int = 0,
    max_steps: int = 1000,
) -> np.ndarray:
    """The transitions of several episodes, one after another."""
    if episodes < 1:
        raise UserError(f"episodes is {episodes}; it must be at least 1")
    played = (play(environment, policy, seed, number, max_steps) for number in range(episodes))
    return joined(episode.transitions for episode in played)


def sample(environment: Environment, observations: Any, actions: Any, seed: int = 0) -> np.ndarray:
    """A transition from each observation (n, dimensions) with its action (n,).

    Continuous actions are (n, action dimensions).
    """
    if not environment.restorable:
        raise UserError(f"{environment.name} cannot be set to an observation")
    space, actions = environment.space, _checked_actions(environment, actions)
    observations = np.asarray(observations, float)
    if observations.size != len(actions) * space.dimensions:
        raise UserError(
            f"{len(actions)} actions need observations of shape "
            f"({len(actions)}, {space.dimensions}), not {observations.shape}"
        )
    stepper = _stepper(environment, stream(seed, 0, "sample"))
    rows = np.zeros(len(actions), row_dtype(environment))
    record = Transitions(rows)
    for t, seen in enumerate(observations.reshape(len(actions), space.dimensions)):
        whole = not space.discrete or (seen == seen.round()).all()
        if not (whole and ((space.low <= seen) & (seen <= space.high)).all()):
            raise UserError(
                f"observation {t} is {seen.tolist()}; it must {'be whole and ' * space.discrete}"
                f"lie in {space.low} to {space.high}"
            )
        stepper.state[0], stepper.observation[:], stepper.elapsed[0] = (
            environment.restore(seen),
            seen,
            0,
        )
        record.put(t, stepper, actions[t], np.nan, stepper.step(actions[t]))
    return rows


def _checked_actions(environment: Environment, actions: Any) -> list[Any]:
    """Each as `step` takes it."""
    count = environment.actions
    if environment.continuous_actions:
        if np.size(actions) % count or not np.isfinite(actions).all():
            raise UserError(f"actions must be finite numbers, of shape (n, {count})")
        return list(map(tuple, np.reshape(actions, (-1, count)).astype(float)))
    for t, action in enumerate(np.ravel(actions)):
        if action not in range(count):
            raise UserError(f"action {t} is {action}; it must be one of 0..{count - 1}")
    return np.ravel(actions).astype(int).tolist()


def _stepper(environment: Environment, rng: np.random.Generator) -> Stepper:
    if not environment.simulated:
        raise UserError("these results come from logs alone, so there is no environment to act in")
    return Stepper(environment, rng)
