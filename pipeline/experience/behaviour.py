"""Experience from a behaviour policy acting in the environment."""

from collections.abc import Callable, Iterator
from typing import Any, cast

import numpy as np

from pipeline.core.streams import spaced_steps, stream
from pipeline.environments.base import Environment
from pipeline.environments.walk import Walk
from pipeline.errors import UserError
from pipeline.experience.base import Source
from pipeline.experience.behaviours.base import Behaviour
from pipeline.experience.transitions import Transitions, row_dtype
from pipeline.kernels.compiled import kernel
from pipeline.kernels.lanes import Rows
from pipeline.policies.linear import sample

CHUNK_BYTES = 2**23


class Behaving(Source):
    """A behaviour acts: uniform, a list of probabilities, energy_pumping or a plugin."""

    name = "behaviour"

    policy: Behaviour = cast(Any, "uniform")

    def setup(self, environment: Environment) -> None:
        super().setup(environment)
        self.policy.setup(environment)

    def rows(self, seed: int, run: int, steps: int) -> Iterator[np.ndarray]:
        return (rows for rows, _ in self.trajectory(stream(seed, run, "experience"), steps))

    def behaviour(self, observations: np.ndarray) -> np.ndarray:
        return self.policy.table(observations, self.environment.actions)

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
        environment = self.environment
        walk, dtype = Walk(environment, rng), row_dtype(environment)
        chunk = max(CHUNK_BYTES // dtype.itemsize, 2)
        for done in range(0, steps, chunk):
            rows = np.zeros(min(chunk, steps - done), dtype)
            states = Rows(len(rows), 1, environment.state_size)
            probabilities = Rows(environment.actions, 1)
            if not _behave(walk, self.policy, probabilities, Transitions(rows), states):
                raise UserError(
                    f"behaviour {self.policy.name} gave {probabilities.array[:, 0].tolist()} at "
                    f"{walk.observation.tolist()}; probabilities are at least 0 and add up to 1"
                )
            yield rows, states.array[..., 0].T


@kernel
def _behave(
    walk: Walk, policy: Behaviour, probabilities: Rows, rows: Transitions, states: Rows
) -> bool:
    """Fill the rows, unless the policy gives something that is not a distribution."""
    actions = walk.environment.actions
    for t in range(len(rows.action)):
        walk.look()
        states[t] = walk.state[0]
        policy.fill(walk.observation, probabilities)
        total = 0.0
        for action in range(actions):
            total += probabilities[action] if probabilities[action] >= 0 else np.nan
        if not abs(total - 1) < 1e-6:
            return False
        action = sample(probabilities, actions, walk.rng.random())
        rows.put(t, walk, action, probabilities[action], walk.step(action))
    return True
