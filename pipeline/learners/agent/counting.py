"""The Gymnasium environments that an agent trains in, which count its steps and rewards."""

import os
from typing import Any, Self, cast

import gymnasium
import numpy as np

from pipeline.core.streams import stream
from pipeline.environments.as_gymnasium import gymnasium_object
from pipeline.errors import UserError
from pipeline.experience.transitions import STATISTICS
from pipeline.learners.base import Training
from pipeline.learners.recorder import LENGTH, MOST_EPISODES, REWARD, Tally

SEEDS = 2**31 - 2**20
"""Seeds fit a signed 32-bit integer, even once a library adds the number of an environment."""


class Diverged(Exception):
    """An agent's action is no longer a number."""


class Environments:
    """Makes one cell's environments, and adds up what happens in them.

    `steps` is the total so far. A step beyond `allowed` raises the error that `refusal` gives.
    """

    def __init__(self, training: Training, run: int) -> None:
        self.training, self.run, self.process = training, run, os.getpid()
        self.tally = Tally(training, 1, 1, min(2 * int(training.checkpoints[-1]), MOST_EPISODES))
        self.steps, self.earned = 0, 0.0
        self.checkpoint = self.allowed = 0
        self.ends: list[int] = []
        """The step at which each recorded episode ended."""
        self.made: dict[bool, list[Counted]] = {True: [], False: []}

    def __deepcopy__(self, memo: Any) -> Self:
        """The steps that an agent takes in a copy of its environment count too."""
        return self

    def __reduce__(self) -> Any:
        """A pickled environment, as within a saved model, comes back without its counter."""
        return type(None), ()

    def make(self, counted: bool) -> "Counted":
        """Its episodes and its spaces' samples repeat, whether or not the agent seeds them."""
        own, purpose = self.made[counted], "agent" if counted else "agent's tests"
        seeds = stream(self.training.seed, self.run, purpose, len(own)).integers(SEEDS, size=3)
        own.append(env := Counted(self, counted, int(seeds[0])))
        env.action_space.seed(int(seeds[1]))
        env.observation_space.seed(int(seeds[2]))
        return env

    def refusal(self) -> UserError:
        if os.getpid() != self.process:
            return UserError(
                "an environment was stepped in another process, where its steps cannot be counted; "
                "use a synchronous vector environment"
            )
        due = self.training.checkpoints[self.checkpoint]
        return UserError(
            f"the agent overshot the checkpoint at step {due:,}: it had not yielded by step "
            f"{self.allowed + 1:,}. Yield once for each checkpoint, starting with step 0. If it "
            "collects steps in batches, as PPO does, make `checkpoint_every` and `steps` multiples "
            "of the batch. If it plays test episodes, use self.make_env(counted=False) for those"
        )

    def end_episode(self, total: float, length: int) -> None:
        self.tally.sums[REWARD, 0], self.tally.sums[LENGTH, 0] = total, length
        self.tally.record(0)
        if len(self.ends) < self.tally.counts[0]:
            self.ends.append(self.steps)

    def record_checkpoint(self) -> None:
        """With several environments, the return so far is the mean over those that were played."""
        running = [env.total for env in self.made[True] if env.length]
        self.tally.sums[REWARD, 0] = np.mean(running or [0.0])
        self.tally.earned[0, 0], self.earned = self.earned, 0.0
        self.tally.checkpoint(0, self.checkpoint, self.steps)

    def statistics(self) -> np.ndarray | None:
        """The running statistics of observations that the agent has learned under by now.

        They are those of the stored rows, or else of the environment that was played most.
        """
        running = max(self.made[True], key=lambda env: env.steps).running
        if not (running and running.size):
            return None
        step, experience = self.training.checkpoints[self.checkpoint], self.training.experience
        return experience(self.run)[STATISTICS][step - 1] if experience and step else running.read()

    def close(self) -> None:
        for env in (*self.made[True], *self.made[False]):
            env.close()


class Counted(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Reports each step to `counter`, if it `counts`. An episode that a reset cuts short is left out.

    One that does not count is for tests: it has the training's statistics, and unscaled rewards.
    """

    def __init__(self, counter: Environments, counts: bool, seed: int) -> None:
        environment = counter.training.environment
        super().__init__(gymnasium_object(environment))
        self.counter: Environments | None = counter
        self.counts, self.first_seed, self.held = counts, seed, cast(Any, None)
        self.continuous, self.running = environment.continuous_actions, None
        if shared := environment.running_statistics:
            self.running = type(shared)(shared.found)
            self.running.attach(self.env)
        self.total, self.length, self.steps = 0.0, 0, 0
        self.seeded = self.playing = False

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        seed = self.first_seed if seed is None and not self.seeded else seed
        self.total, self.length, self.seeded, self.playing = 0.0, 0, True, True
        if self.running and self.counter and not self.counts:
            self.held = self.counter.statistics()
            with self.running.frozen(self.held):
                return self.running.reset(seed=seed, options=options)
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        if self.continuous:
            check_finite(action)
        if self.running and not self.counts:
            with self.running.frozen(self.held):
                return self.running.step(action)
        if (counter := self.counter) is None or not self.counts:
            return self.env.step(action)
        if not self.playing:
            raise UserError("call env.reset() before the first step, and whenever an episode ends")
        counter.steps += 1
        if counter.steps > counter.allowed:
            raise counter.refusal()
        running = self.running
        result = _, reward, terminated, truncated, _ = (running or self.env).step(action)
        score = float(running.unscaled[0] if running and running.scales_rewards else reward)
        counter.earned += score
        self.total, self.length, self.steps = self.total + score, self.length + 1, self.steps + 1
        if terminated or truncated:
            counter.end_episode(self.total, self.length)
            self.total, self.length, self.playing = 0.0, 0, False
        return result


def check_finite(action: Any) -> Any:
    """Returns the action. Whether it has the right form is left to the environment."""
    if (
        isinstance(action, np.ndarray | np.floating | float | list)
        and not np.isfinite(action).all()
    ):
        raise Diverged
    return action
