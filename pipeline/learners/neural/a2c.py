"""Advantage actor-critic."""

import contextlib
import dataclasses
import time
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from annotated_types import Le

from pipeline.component import Count, NonNegative, Unit
from pipeline.core.streams import stream
from pipeline.environments.base import Environment
from pipeline.environments.stepping import Stepper
from pipeline.errors import UserError
from pipeline.experience.base import Source
from pipeline.experience.transitions import put_action
from pipeline.kernels.callback import Callback
from pipeline.kernels.compiled import Struct, kernel
from pipeline.kernels.lanes import Rows
from pipeline.learners.base import Learned, Recipe
from pipeline.learners.neural.base import Cells, NeuralLearner, check_held
from pipeline.learners.recorder import METRICS, Recorder, recorder_for
from pipeline.policies.distributions import distribution_for

if TYPE_CHECKING:
    from pipeline.learners.neural.programs.network import Network

LOSSES = ("actor_loss", "critic_loss", "entropy")
SECONDS = ("seconds_environment", "seconds_acting", "seconds_updating")
STEPPING, ACTING, UPDATING = range(3)
MOST_EPISODES = 100_000
"""Later episodes of a run are learned from, but not recorded."""


class A2c(NeuralLearner):
    """A separate actor and critic, with one step of Adam after each episode.

    Targets look `n_steps` ahead to a copy of the critic, which moves `tau` of the way to it after
    each update. With `twin` there are two critics, and the smaller value counts. An episode that
    lasts longer than `update_every` steps gets an update after each such stretch.
    """

    name = "a2c"
    # A net's deviation collapses in some states, whose gradients then swamp all others.
    constant_sd = True

    alpha: NonNegative = 0.0005
    gamma: Unit = 0.9
    n_steps: Annotated[Count, Le(1000)] = 5
    tau: Unit = 0.3
    entropy_bonus: NonNegative = 0.00025
    twin: bool = False
    update_every: Annotated[Count, Le(100_000)] = 1000

    @classmethod
    def check(cls, recipe: Recipe, values: np.ndarray, source: Source) -> None:
        if not source.online:
            raise UserError(
                f"a2c learns from its own actions, not from experience {source.name}; use "
                "`experience: online`"
            )
        check_held("update_every", _buffer_steps(recipe, source.environment), source.environment)
        cls.network(recipe, source.environment, outputs=1)

    @classmethod
    def lane_bytes(cls, recipe: Recipe, environment: Environment, checkpoints: np.ndarray) -> int:
        weights = cls.network(recipe, environment).size * (2 * len(checkpoints) + 16)
        step = environment.space.dimensions + environment.action_dtype.itemsize // 8 + 1
        buffer = (_buffer_steps(recipe, environment) + 1) * step
        series = (2 + len(LOSSES + SECONDS)) * min(checkpoints[-1], MOST_EPISODES)
        return int(4 * (weights + buffer) + 8 * series)

    @classmethod
    def seconds(cls, recipe: Recipe, environment: Environment, checkpoints: np.ndarray) -> float:
        work = cls.network(recipe, environment).work
        return float(checkpoints[-1] * (5e-6 + 2e-9 * work + 20e-9 * environment.slowness))

    @classmethod
    def learn(cls, group: Cells) -> list[Learned]:
        training, steppers, recorders = group.training, [], []
        form = (group.actor.size,), np.float32, LOSSES + SECONDS, MOST_EPISODES
        with group.timing("compiling"):
            for run in group.runs:
                own = dataclasses.replace(training, environment=_own_instance(training.environment))
                steppers.append(Stepper(own.environment, stream(training.seed, run, "online")))
                recorders.append(recorder_for(own, [run], group.block(), *form))
            agents = Agents(group, cls.network(training.recipe, training.environment, outputs=1))
            spare = group.width - group.count  # padding keeps the tuples' type, and so the kernel
            arguments = (
                agents,
                (*steppers, *steppers[-1:] * spare),
                (*recorders, *recorders[-1:] * spare),
            )
            _play(*arguments, training.checkpoints[:0])
        with contextlib.ExitStack() as stack:
            for recorder in recorders:
                stack.enter_context(recorder.listening())
            agents.start_clock()
            _play(*arguments, training.checkpoints)
        results = [next(recorder.finish()) for recorder in recorders]
        for series in (one.series for one in results):
            series |= {name: series[name] * series["episode_length"] for name in SECONDS}
        return results


def _buffer_steps(recipe: Recipe, environment: Environment) -> int:
    return int(min(recipe.fixed["update_every"], environment.horizon))


def _own_instance(environment: Environment) -> Environment:
    """Another instance, if this one can play only one episode at a time."""
    if environment.explicit_state:
        return environment
    values = {key: getattr(environment, p.attribute) for key, p in environment.parameters().items()}
    return Environment.create({"name": environment.name, **values})


def _aligned(*shape: int) -> np.ndarray:
    """Float32 zeros that start on a cache line, which JAX reads without copying."""
    size = int(np.prod(shape))
    return Rows(size // 2 + 1, 1).array.ravel().view(np.float32)[:size].reshape(shape)


class Agents(Struct):
    """Each cell's nets, which live in JAX, and its rollout buffer, which compiled code fills.

    The buffer is `observations`, `actions` and `rewards`. When it is full or the episode ends,
    `ready[lane]` is its number of steps, and an update is due. `owed[lane]` holds the losses and
    CPU seconds that are yet to be added to the lane's episode.
    """

    def __init__(self, group: Cells, critic: "Network") -> None:
        from pipeline.learners.neural.programs import actor_critic, lanes

        environment, width = group.training.environment, group.width
        capacity = _buffer_steps(group.training.recipe, environment)
        self.count, self.live = group.count, np.arange(width) < group.count
        self.distribution = distribution_for(environment)
        self.seen = _aligned(width, environment.space.dimensions)
        self.policies = _aligned(width, self.distribution.size)
        self.pi = Rows(self.distribution.size, 1)
        self.observations = _aligned(width, capacity + 1, environment.space.dimensions)
        self.actions = _aligned(width, capacity, *environment.action_dtype.shape)
        self.rewards = _aligned(width, capacity)
        self.written, self.ready = np.zeros((2, width), np.int32)
        self.terminated, self.ended = np.zeros((2, width), bool)
        self.losses = np.zeros((width, len(LOSSES)), np.float32)
        self.seconds, self.owed = np.zeros(len(SECONDS)), np.zeros((width, len(LOSSES + SECONDS)))
        self.turn, self.actor = np.zeros(1, np.int64), np.zeros(group.actor.size, np.float32)

        self.design = actor_critic.Design(group.actor, critic, group.fixed["n_steps"])
        rates = lanes.stacked(list(np.transpose([group.real[n] for n in actor_critic.RATES])))
        buffer = actor_critic.RolloutBuffer(
            self.observations, self.actions, self.rewards, self.ready, self.terminated
        )
        initial = [group.initial(group.actor, "actor"), group.initial(critic, "critic")]
        if group.fixed["twin"]:
            initial.append(group.initial(critic, "twin"))
        self.state = lanes.stacked(list(map(actor_critic.agent, *initial)))

        def act(_: int) -> int:
            """Fill `policies`, from the observations in `seen`."""
            self._lap(STEPPING)
            self.policies[:] = actor_critic.act(group.actor, self.state.actor, self.seen, self.live)
            self._lap(ACTING)
            return 0

        def update(_: int) -> int:
            """Learn from each ready buffer. `losses` gets their sums, or NaN after a divergence."""
            self._lap(STEPPING)
            self.state, self.losses[:] = actor_critic.update(self.design, self.state, rates, buffer)
            self._lap(UPDATING)
            return 0

        def fetch(lane: int) -> int:
            self.actor[:] = np.asarray(self.state.actor)[lane]
            return 0

        self.act, self.update, self.fetch = map(Callback, (act, update, fetch))
        self.start_clock()
        act(0)  # no buffer is ready yet, so these two calls only compile
        update(0)

    def start_clock(self) -> None:
        self.clock, self.seconds[:] = time.process_time(), 0

    def _lap(self, activity: int) -> None:
        before, self.clock = self.clock, time.process_time()
        self.seconds[activity] += self.clock - before

    def save(self, _: int, out: np.ndarray) -> None:
        """For the recorder of the lane whose `turn` it is."""
        self.fetch.call(self.turn[0])
        for index in range(len(out)):
            out[index] = self.actor[index]

    def look(self, lane: int, stepper: Stepper) -> None:
        """Observe, starting a new episode if the last one has ended."""
        stepper.look()
        for d in range(len(stepper.observation)):
            self.seen[lane, d] = stepper.observation[d]
            self.observations[lane, self.written[lane], d] = stepper.observation[d]

    def step(
        self, lane: int, stepper: Stepper, recorder: Recorder, done: int, checkpoint: int
    ) -> None:
        """Sample an action from the lane's policy, and take it."""
        for entry in range(self.policies.shape[1]):
            self.pi[entry] = self.policies[lane, entry]
            if not np.isfinite(self.pi[entry]):
                self.live[lane], recorder.nan_flag[0] = False, 1.0
                recorder.stop(0, done + 1, checkpoint, self)
                return
        action = self.distribution.sample(self.pi, self.distribution.noise(stepper.rng))
        t = self.written[lane]
        result = reward, terminated, truncated = stepper.step(action)
        recorder.keep(done, stepper, action, self.distribution.probability(self.pi, action), result)
        put_action(self.actions[lane], t, action)
        self.rewards[lane, t] = reward
        self.terminated[lane], self.ended[lane] = terminated, terminated or truncated
        self.written[lane] += 1
        if self.ended[lane] or t + 1 == self.actions.shape[1]:
            for d in range(len(stepper.observation)):
                self.observations[lane, t + 1, d] = stepper.next_observation[d]
            self.ready[lane], self.written[lane] = t + 1, 0

    def charge(self, activity: int, parts: np.ndarray) -> None:
        """Share an activity's seconds among the lanes, in proportion to `parts`."""
        total = 0.0
        for part in parts:
            total += part
        for lane in range(len(parts)):
            share = self.seconds[activity] * parts[lane] / total
            self.owed[lane, self.losses.shape[1] + activity] += share
        self.seconds[activity] = 0.0

    def report(self, lane: int, recorder: Recorder, done: int, checkpoint: int) -> None:
        """Tell the recorder of the lane's step, once any update has been made."""
        if self.ready[lane]:
            for loss in range(self.losses.shape[1]):
                self.owed[lane, loss] = self.losses[lane, loss]
            recorder.nan_flag[0], self.ready[lane] = (
                1.0 if np.isnan(self.losses[lane, 0]) else 0.0,
                0,
            )
        for metric in range(self.owed.shape[1]):
            recorder.tally.sums[METRICS + metric] += self.owed[lane, metric]
            self.owed[lane, metric] = 0.0
        self.turn[0], reward = lane, recorder.unscaled[0]
        self.live[lane] = recorder.step(done, reward, self.ended[lane], checkpoint, self)


@kernel
def _play(agents: Agents, steppers: Any, recorders: Any, checkpoints: np.ndarray) -> None:
    """All live cells take each step together, so that JAX is called once for them all."""
    done, going = 0, True
    for checkpoint in range(len(checkpoints)):
        while going and done < checkpoints[checkpoint]:
            for lane in range(agents.count):
                if agents.live[lane]:
                    agents.look(lane, steppers[lane])
            agents.act.call(0)
            agents.charge(STEPPING, agents.live)
            agents.charge(ACTING, agents.live)
            ready = going = False
            for lane in range(agents.count):
                if agents.live[lane]:
                    agents.step(lane, steppers[lane], recorders[lane], done, checkpoint)
                    ready |= agents.ready[lane] > 0
            if ready:
                agents.update.call(0)
                agents.charge(UPDATING, agents.ready)
            done += 1
            for lane in range(agents.count):
                if agents.live[lane]:
                    agents.report(lane, recorders[lane], done, checkpoint)
                    going |= agents.live[lane]
        for lane in range(agents.count):
            agents.turn[0] = lane
            recorders[lane].checkpoint(checkpoint, agents)
