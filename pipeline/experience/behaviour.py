"""Experience from a behaviour policy acting in the environment."""

import textwrap
from collections.abc import Callable, Iterator
from typing import Any, cast

import numpy as np

from pipeline.component import ANY_ACTIONS
from pipeline.core.streams import spaced_steps, stream
from pipeline.environments.base import Environment
from pipeline.environments.stepping import Stepper
from pipeline.errors import UserError
from pipeline.experience.base import Source
from pipeline.experience.behaviours.base import Behaviour
from pipeline.experience.transitions import Journal, Transitions, row_dtype
from pipeline.kernels.compiled import kernel
from pipeline.kernels.lanes import Rows
from pipeline.policies.distributions import Distribution

CHUNK_BYTES = 2**23


class Behaving(Source):
    """A behaviour acts: uniform, a list of probabilities, gaussian, energy_pumping or a plugin."""

    name = "behaviour"
    action_kinds = ANY_ACTIONS
    keeps_statistics = True

    policy: Behaviour = cast(Any, "uniform")

    def setup(self, environment: Environment) -> None:
        super().setup(environment)
        self.policy.setup(environment)

    def rows(self, seed: int, run: int, steps: int) -> Iterator[np.ndarray]:
        return (rows for rows, _ in self.trajectory(stream(seed, run, "experience"), steps))

    def behaviour(self, observations: np.ndarray) -> np.ndarray:
        return self.policy.table(observations, self.environment)

    def distribution(self) -> Distribution:
        return self.policy.distribution_for(self.environment)

    def why_no_states(self) -> str | None:
        return None if self.environment.explicit_state else "this environment's state cannot be set"

    def states(
        self, count: int, rng: np.random.Generator, logged: Callable[[], np.ndarray]
    ) -> np.ndarray:
        marks, picked = spaced_steps(count, rng), []
        for _, states in self.trajectory(rng, marks[-1] + 1):
            picked.append(states[marks[(marks >= 0) & (marks < len(states))]])
            marks = marks - len(states)
        return np.concatenate(picked)

    def trajectory(
        self, rng: np.random.Generator, steps: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Chunks of transitions, and the state before each."""
        environment, distribution = self.environment, self.distribution()
        stepper, dtype = Stepper(environment, rng), row_dtype(environment)
        journal = Journal(environment)
        chunk = max(CHUNK_BYTES // dtype.itemsize, 2)
        for done in range(0, steps, chunk):
            rows = np.zeros(min(chunk, steps - done), dtype)
            states = Rows(len(rows), 1, environment.state_size)
            pi = Rows(distribution.size, 1)
            with journal.kept():
                sound = _behave(stepper, self.policy, distribution, pi, Transitions(rows), states)
            if not sound or (
                environment.continuous_actions and not _fit(rows["behaviour_probability"])
            ):
                given = textwrap.shorten(str(pi.array[:, 0].tolist()), 300, placeholder=" ...]")
                raise UserError(
                    f"behaviour {self.policy.name} gave {given} at "
                    f"{stepper.observation.tolist()}; {distribution.rule}"
                )
            yield journal.added_to(rows), states.array[..., 0].T


def _fit(densities: np.ndarray) -> bool:
    """A product over many dimensions may leave the range of floats."""
    return bool(((densities > 1e-300) & (densities < 1e300)).all())


@kernel
def _behave(
    stepper: Stepper, policy: Behaviour, distribution: Distribution, pi: Rows, rows: Transitions,
    states: Rows,
) -> bool:  # fmt: skip
    """Fill the rows, unless the policy gives something that is not a distribution."""
    for t in range(len(rows.action)):
        stepper.look()
        states[t] = stepper.state[0]
        policy.fill(stepper.observation, pi)
        if not distribution.is_valid(pi):
            return False
        action = distribution.sample(pi, distribution.noise(stepper.rng))
        rows.put(t, stepper, action, distribution.probability(pi, action), stepper.step(action))
    return True
