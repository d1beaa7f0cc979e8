"""Test episodes of several policies, side by side in SIMD lanes, and the samplers that act in them."""

import copy
from typing import Any

import numpy as np

from pipeline.environments.base import Environment, State
from pipeline.kernels import per_lane, processor
from pipeline.kernels.bounds import check_index
from pipeline.kernels.callback import Callback
from pipeline.kernels.compiled import Constant, Struct, is_interpreted
from pipeline.kernels.lanes import Lanes, Rows
from pipeline.kernels.maths import any_lane, floor, fma, minimum, where
from pipeline.kernels.weights import Weights
from pipeline.policies.distributions import Distribution, distribution_for
from pipeline.policies.family import Family
from pipeline.policies.linear import LinearFamily, StoredWeights
from pipeline.policies.network import NetworkFamily

TABLE_BYTES = 2**25
INDEX_IN_BITS = 2.0**52
"""Adding this to a whole number leaves it in the float's low bits."""
WIDTH = 16
"""Policies whose episodes are stepped together."""
TERMINATED, CUT_OFF = 1.0, 2.0


class Draws(Struct):
    """The randomness of each step of each episode, shared by all policies."""

    def __init__(
        self, environment: Environment, distribution: Distribution, rng: np.random.Generator,
        episodes: int, steps: int,
    ) -> None:  # fmt: skip
        self.environment, self.rng, self.episodes, self.steps = environment, rng, episodes, steps
        self.distribution = distribution
        self.uniform = Rows(steps * episodes, 1, distribution.fields)
        self.noise = Rows(steps * episodes, 1, environment.noise_size)
        self.drawn = np.zeros(1, np.int64)

    def draw(self, t: int) -> None:
        for index in range(t * self.episodes, (t + 1) * self.episodes):
            self.uniform[index] = self.distribution.noise(self.rng)
            self.noise[index] = self.environment.noise(self.rng)

    def reach(self, t: int) -> None:
        """Draw step t on first use, so that short episodes pay for few draws."""
        if t == self.drawn[0]:
            self.draw(t)
            self.drawn[0] += 1


class Episodes(Struct):
    """Slots that each hold one episode of one policy. The first `live` slots are running."""

    def __init__(self, environment: Environment, slots: int) -> None:
        self.environment, self.distribution = environment, distribution_for(environment)
        in_lanes = environment.branch_free and not is_interpreted()
        self.width = width = Constant(processor.WIDEST if in_lanes else 1)
        rows = -(-slots // width)
        self.state = Rows(rows, width, environment.state_size)
        self.noise = Rows(rows, width, environment.noise_size)
        self.action = Rows(rows, width, self.distribution.fields)
        self.total, self.ending, self.place = (Rows(rows, width) for _ in range(3))
        self.place_bits = self.place.array.view(np.uint64).ravel()
        self.policy, self.episode = Rows(rows, width), np.zeros(slots, np.uint32)

    def rows(self, live: int) -> int:
        return (live + self.width - 1) // self.width

    def step(self, live: int, weight: float, last: bool) -> bool:
        """Take the chosen actions, and return whether any `ending` may have been set."""
        environment, endings = self.environment, 0.0
        for row in range(self.rows(live)):
            action = self.distribution.action(self.action[row])
            state, reward, terminated = environment.step(self.state[row], action, self.noise[row])
            self.state[row] = state
            self.total[row] = fma(weight, reward, self.total[row])
            cut = environment.truncates(state) | last
            ending = where(terminated, TERMINATED, where(cut, CUT_OFF, 0.0))
            self.ending[row] = ending
            endings += ending
        return any_lane(endings > 0.0)

    def retire(self, live: int, returns: np.ndarray, terminated: np.ndarray) -> int:
        """Score the episodes that have ended, fill their slots, and return how many still run."""
        # From the back, so that the episode which moves into a freed slot is a running one.
        for row in range(self.rows(live) - 1, -1, -1):
            if any_lane(self.ending[row] > 0.0):
                for slot in range(min(live, (row + 1) * self.width) - 1, row * self.width - 1, -1):
                    if self.ending[0, slot] > 0.0:
                        policy = int(self.policy[0, slot])
                        returns[policy, self.episode[slot]] = self.total[0, slot]
                        terminated[policy] += self.ending[0, slot] == TERMINATED
                        live -= 1
                        self.move(live, slot)
        return live

    def move(self, source: int, target: int) -> None:
        self.state[0, target], self.total[0, target] = self.state[0, source], self.total[0, source]
        self.place[0, target] = self.place[0, source]
        self.policy[0, target], self.episode[target] = self.policy[0, source], self.episode[source]


class Sampler(Struct):
    """Acts for up to `width` of the policies that it was last given."""

    width = WIDTH

    def give(self, weights: np.ndarray) -> None:
        """`weights` is (policies, *the family's shape)."""
        self.weights = np.ascontiguousarray(weights).view()
        self.weights.flags.writeable = False  # one type for compiled code, wherever they lie

    def select(self, first: int, count: int) -> None:
        """From now on, a slot's policy k is the one numbered `first` + k."""
        raise NotImplementedError

    def act(self, slots: Episodes, live: int, draws: Draws, t: int) -> None:
        """Set the action and the noise of every live slot."""
        self.consult(slots, live)
        for slot in range(live):
            draw = t * draws.episodes + slots.episode[slot]
            slots.action[0, slot] = self.choose(slots, slot, draws.uniform[draw])
            slots.noise[0, slot] = draws.noise[draw]
        self.conclude(slots, live)

    def locate(self, slots: Episodes, live: int) -> None:
        """Call after setting states. Inside the loop of `step`, it would lengthen its critical path."""

    def consult(self, slots: Episodes, live: int) -> None:
        """What is better done for all slots at once, before they choose."""

    def choose(self, slots: Episodes, slot: int, uniform: float) -> float:
        raise NotImplementedError

    def conclude(self, slots: Episodes, live: int) -> None:
        """What is better done for all slots at once, after they choose."""


class DirectSampler(Sampler):
    """Works out a linear policy's probabilities at every step, from its weights where they lie."""

    def __init__(self, family: LinearFamily, greedy: bool, lanes: int = 1) -> None:
        self.stored, self.selected = StoredWeights(family, lanes), np.zeros(2)
        weights, features = self.stored, family.features
        if lanes > 1:
            weights, own = per_lane.shared(weights, lanes, lanes), copy.copy(features)
            vars(own)["vector"] = lambda: per_lane.copies(family.features.vector(), lanes, lanes)
            features = own
        self.policy = family.policy(features, weights, greedy)

    def give(self, weights: np.ndarray) -> None:
        self.stored.read(weights)

    def select(self, first: int, count: int) -> None:
        self.selected[0], self.selected[1] = first, first + count - 1

    def draw(self, slots: Episodes, state: State, policy: Lanes, uniform: Lanes) -> Any:
        # An idle lane may still hold the number of an earlier, larger group.
        self.stored.numbers[0] = minimum(self.selected[0] + policy, self.selected[1])
        self.policy.at(slots.environment.observe(state))
        return self.policy.distribution.sample(self.policy.pi, uniform)

    def choose(self, slots: Episodes, slot: int, uniform: float) -> float:
        return self.draw(slots, slots.state[0, slot], slots.policy[0, slot], uniform)


class LaneSampler(DirectSampler):
    """A `DirectSampler` that takes a row of slots at a time, with the same bits."""

    def choose(self, slots: Episodes, slot: int, uniform: float) -> float:
        return uniform  # it waits in the action's place

    def conclude(self, slots: Episodes, live: int) -> None:
        for row in range(slots.rows(live)):
            uniform = slots.action[row]
            slots.action[row] = self.draw(slots, slots.state[row], slots.policy[row], uniform)


class TableSampler(Sampler):
    """Works out the probabilities once for every cell of the features, with the same bits."""

    def __init__(self, family: LinearFamily, greedy: bool) -> None:
        features = family.features
        weights = Weights(features.size, family.actions, Rows(1, self.width))
        self.policy = family.policy(features, weights, greedy)
        self.table = Rows(features.cells * (family.actions - 1), self.width)
        self.checks_cells = Constant(features.needs_checks)

    def select(self, first: int, count: int) -> None:
        policy = self.policy
        for lane in range(count):
            policy.weights.load(lane, self.weights[first + lane])
        for cell in range(policy.features.cells):
            policy.features.encode_cell(cell, policy.x)
            policy.at_x()
            below = 0.0
            for action in range(policy.actions - 1):
                below += policy.pi[action]
                self.table[cell * (policy.actions - 1) + action] = below

    def locate(self, slots: Episodes, live: int) -> None:
        for row in range(slots.rows(live)):
            cell = self.policy.features.cell(slots.environment.observe(slots.state[row]))
            lane = slots.policy[row] + INDEX_IN_BITS
            slots.place[row] = fma(cell, (self.policy.actions - 1) * self.width, lane)

    def choose(self, slots: Episodes, slot: int, uniform: float) -> float:
        if self.checks_cells:
            stride = max(self.policy.actions - 1, 1) * self.width
            cell = floor((slots.place[0, slot] - INDEX_IN_BITS) / stride)
            check_index(int(cell), self.policy.features.cells)
        # All in floats: moving between float and integer registers would take most of the time.
        first, chosen = np.uint32(slots.place_bits[slot]), 0.0
        for action in range(self.policy.actions - 1):
            chosen += where(uniform >= self.table[action, first], 1.0, 0.0)
        return chosen


class NetworkSampler(Sampler):
    """Takes a compiled network through all of a policy's episodes together, a row for each."""

    width = 1

    def __init__(self, family: NetworkFamily, greedy: bool, episodes: int) -> None:
        self.net, self.policy = family.policy(episodes, greedy)

    def give(self, weights: np.ndarray) -> None:
        super().give(np.asarray(weights, np.float32))

    def select(self, first: int, count: int) -> None:
        self.net.load(self.weights[first])

    def consult(self, slots: Episodes, live: int) -> None:
        for slot in range(live):
            self.net.put(slot, slots.environment.observe(slots.state[0, slot]))
        self.net.forward(live)

    def choose(self, slots: Episodes, slot: int, uniform: float) -> float:
        self.policy.x[0] = slot  # type: ignore[index]
        self.policy.at_x()
        return self.policy.distribution.sample(self.policy.pi, uniform)


class AskingSampler(Sampler):
    """Asks any family of policies in Python, once a step for all episodes together."""

    width = 1

    def __init__(self, family: Family, greedy: bool, dimensions: int, episodes: int) -> None:
        self.family, self.greedy, self.distribution = family, greedy, family.distribution()
        self.observations = np.zeros((episodes, dimensions))
        self.pi = Rows(self.distribution.size, 1)
        self.answers = np.zeros((episodes, len(self.pi)))
        self.selected, self.running = np.zeros(1, np.int64), np.zeros(episodes, np.int64)
        self.ask = Callback(self._answer)

    def _answer(self, live: int) -> int:
        asked = slice(None) if self.family.fixed_batch else self.running[:live]
        weights = self.weights[self.selected[0]]
        self.answers[asked] = self.family.table(weights, self.observations[asked], self.greedy)
        return 0

    def select(self, first: int, count: int) -> None:
        self.selected[0] = first

    def consult(self, slots: Episodes, live: int) -> None:
        for slot in range(live):
            seen = slots.environment.observe(slots.state[0, slot])
            self.running[slot] = slots.episode[slot]
            for d in range(self.observations.shape[1]):
                self.observations[slots.episode[slot], d] = seen[d]
        self.ask.call(live)

    def choose(self, slots: Episodes, slot: int, uniform: float) -> float:
        for entry in range(len(self.pi)):
            self.pi[entry] = self.answers[slots.episode[slot], entry]
        return self.distribution.sample(self.pi, uniform)


def tabulates(family: Family, environment: Environment, steps: int) -> bool:
    """Whether a table is cheaper than about `steps` steps of each policy, and fits."""
    if not isinstance(family, LinearFamily) or not environment.explicit_state or is_interpreted():
        return False
    if family.continuous:
        return False
    return 0 < family.features.cells <= min(4 * steps, TABLE_BYTES // (8 * WIDTH * family.actions))


def sampler_for(
    family: Family, greedy: bool, environment: Environment, episodes: int, table: bool
) -> tuple[Sampler, Episodes]:
    """The quickest sampler, and slots for this many episodes of each of its policies."""
    if isinstance(family, NetworkFamily):
        return NetworkSampler(family, greedy, episodes), Episodes(environment, episodes)
    if not isinstance(family, LinearFamily):
        sampler: Sampler = AskingSampler(family, greedy, environment.space.dimensions, episodes)
        return sampler, Episodes(environment, episodes)
    slots, features = Episodes(environment, episodes * WIDTH), family.features
    if table:
        return TableSampler(family, greedy), slots
    # Idle lanes go on past their episodes' ends, where a user's features may be undefined.
    if slots.width > 1 and features.branch_free and features.safe_in_lanes:
        return LaneSampler(family, greedy, slots.width), slots
    return DirectSampler(family, greedy), slots
