"""Gymnasium environments that save and restore their state, as planners need."""

import math
import pickle
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pipeline.environments import atari
from pipeline.environments.base import Environment, State
from pipeline.environments.gymnasium_id import GymnasiumId, GymnasiumObject
from pipeline.errors import UserError

METHODS = ("clone_state", "restore_state")
BOOKKEEPING = {"_saved_kwargs", "_cached_spec", "_metadata", "_action_space", "_observation_space"}
"""What Gymnasium keeps in every wrapper."""


def check_saveable(environment: Environment) -> None:
    """Refuse an environment whose states a planner could not return to."""
    if environment.explicit_state:
        return
    if not isinstance(environment, GymnasiumObject):
        raise UserError(f"the swarm must save states, and {environment.name} has no explicit one")
    if is_copied(environment):
        from pipeline.swarm import snapshots

        snapshots.check(environment.make, environment.id)


def is_copied(environment: Environment) -> bool:
    """Whether its states are saved as deep copies."""
    return isinstance(environment, GymnasiumObject) and not _saves_itself(environment.inner)


def is_shareable(environment: Environment) -> bool:
    """Whether other processes can step it from the states that this one saved."""
    if not isinstance(environment, GymnasiumObject):
        return False
    from pipeline.swarm import snapshots

    pickled = environment.prototype or is_copied(environment)
    return not pickled or snapshots.survives_pickling(environment.make)


def _saves_itself(inner: Any) -> bool:
    return all(map(inner.has_wrapper_attr, METHODS))


class Rewards(NamedTuple):
    """What an episode's steps have paid so far."""

    steps: int = 0
    positive: int = 0
    lowest: float = math.inf
    highest: float = -math.inf

    def after(self, reward: float) -> "Rewards":
        low, high = min(self.lowest, reward), max(self.highest, reward)
        return Rewards(self.steps + 1, self.positive + (reward > 0), low, high)

    def is_goal(self, reward: float) -> bool:
        """Whether a step that pays this and ends the episode seems to be a win.

        Where most steps pay, as on CartPole, it must pay over twice what any did. Where all cost,
        as on MountainCar, it must cost no more than the dearest. Otherwise it must pay.
        """
        if 2 * self.positive > self.steps:
            return reward > 2 * self.highest
        return reward > 0 or (self.highest < 0 and reward >= self.lowest)


class Saveable(GymnasiumObject):
    """Also reads `action_mask` and `is_success` from the `info` of each step, where they exist.

    Its `keeper` is the layer with `clone_state`. A saved state then also holds the attributes of
    the wrappers: frame stacks, counts and statistics. With no keeper, it is a deep copy.
    After a step, `unscaled[0]` is its reward from beneath any running scale.
    """

    reward_scale: int | None = None
    """The depth of the innermost wrapper that puts rewards on a running scale."""

    @classmethod
    def of(cls, environment: GymnasiumId) -> "Saveable":
        own = cls(**environment.written())
        own.borrows_globals = environment.borrows_globals
        if running := environment.running_statistics:
            own.reward_scale = running.found.reward_scale
        own.inner = own.make()
        return own.prepared()

    def make(self, **more: Any) -> Any:
        from pipeline.environments.adapter.making import layers

        inner = super().make(**more)
        if atari.is_game(inner):
            from pipeline.swarm.sticky_actions import Game

            *wrappers, core = layers(inner)
            self.keeper: Any = Game(core)
            if not wrappers:
                return self.keeper
            wrappers[-1].env = self.keeper
        elif _saves_itself(inner):
            self.keeper = next(layer for layer in layers(inner) if hasattr(layer, METHODS[0]))
        else:
            self.keeper = None
        return inner

    def setup(self) -> None:
        super().setup()
        self.mask, self.success = np.ones(self.actions, bool), np.zeros(1, bool)
        self.unscaled = np.zeros(1)

    def controls(self) -> tuple[Callable[..., Any], Callable[..., Any]]:
        return self._reset, self._step

    def _reset(self, seed: int) -> Any:
        from pipeline.swarm import snapshots

        result = self.inner.reset(seed=seed)
        self.wrapped = _stateful(self.inner, self.keeper) if self.keeper else []
        self.copy_bytes = 0 if self.keeper else snapshots.size(self.inner, self.id)
        self.rewards = Rewards()
        self._read_mask(result[-1])
        return result

    def _step(self, action: Any) -> Any:
        if self.reward_scale is None:
            _, reward, _, _, info = result = self.inner.step(action)
        else:
            from pipeline.environments.adapter.running_statistics import step_unscaled

            result, reward = step_unscaled(self.inner, self.reward_scale, action)
            info = result[-1]
        self.unscaled[0] = reward
        self._read_mask(info)
        self.success[0] = info.get("is_success", self.rewards.is_goal(reward))
        self.rewards = self.rewards.after(reward)
        return result

    def _read_mask(self, info: dict[str, Any]) -> None:
        mask = info.get("action_mask", True)
        if mask is not True and np.shape(mask) != self.mask.shape:
            raise UserError(
                f"{self.id} gave an action_mask of shape {np.shape(mask)}; it should be "
                f"{self.mask.shape}, with an entry for each action"
            )
        self.mask[:] = mask

    def wins(self, state: State, reward: float) -> bool:
        return self.success[0]

    def allows(self, state: State, action: int) -> bool:
        return self.mask[action]

    def save(self) -> Any:
        """Call `load` before the next step: a copy is made only then."""
        own = tuple(self.rewards), self.mask.tobytes()
        if not self.keeper:
            return self.inner, *own
        draws = self.inner.np_random.bit_generator.state
        around = [{name: of[name] for name in of.keys() - fixed} for of, fixed in self.wrapped]
        return pickle.dumps((self.keeper.clone_state(), draws, around)), *own

    def load(self, saved: Any) -> None:
        held, rewards, mask = saved
        self.rewards, self.mask[:] = Rewards(*rewards), np.frombuffer(mask, bool)
        if not self.keeper:
            from pipeline.swarm import snapshots

            self.inner = snapshots.copied(held, self.id)
            return
        state, draws, around = pickle.loads(held)
        self.keeper.restore_state(state)
        self.inner.np_random.bit_generator.state = draws
        for (own, _), attributes in zip(self.wrapped, around, strict=True):
            own.update(attributes)


def _stateful(inner: Any, keeper: Any) -> list[tuple[dict[str, Any], set[str]]]:
    """Each wrapper's attributes, and the names of those that are no part of its state."""
    import gymnasium

    from pipeline.environments.adapter.making import layers
    from pipeline.environments.adapter.probes import pickled

    found = []
    for own in (vars(layer) for layer in layers(inner)[:-1] if layer is not keeper):
        data = {
            name: value
            for name, value in own.items()
            if not (callable(value) or isinstance(value, gymnasium.Env | gymnasium.Space))
            and name not in BOOKKEEPING
        }
        found.append((own, BOOKKEEPING | (own.keys() - pickled(data).keys())))
    return found
