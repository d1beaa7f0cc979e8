"""The alternative-life objective."""

import numpy as np

from pipeline.core.streams import spaced_steps
from pipeline.errors import UserError
from pipeline.kernels.compiled import kernel
from pipeline.kernels.lanes import Rows
from pipeline.objectives.base import Trial
from pipeline.objectives.choosers import Chooser
from pipeline.objectives.pool import Draws, Pool
from pipeline.objectives.rollouts import Rollouts


class AlternativeLife(Rollouts):
    """The return from states of the policy's own long-run distribution, with restarts."""

    name = "alternative_life"

    def setup(self, trial: Trial) -> None:
        super().setup(trial)
        if not trial.environment.explicit_state:
            raise UserError(
                "alternative_life starts from the policy's own states, but this environment's "
                "state cannot be set"
            )

    def seconds(self) -> float:
        return super().seconds() * (1 + 3000 / self.horizon)

    def starts(self, weights: np.ndarray, step: int) -> np.ndarray:
        environment, (chooser, pool), found = self.trial.environment, self.machinery(1), []
        for first in range(0, len(weights), chooser.width):
            policies, rng = weights[first : first + chooser.width], self.stream("starts", step)
            chooser.give(policies)
            marks, ages = spaced_steps(self.episodes, rng), np.zeros(len(policies), np.int64)
            states = Rows(len(policies) * self.episodes, 1, environment.state_size)
            _live(chooser, pool, Draws(environment, rng, 1, 1), ages, marks, states)
            found.append(states.array[..., 0].T.reshape(len(policies), self.episodes, -1))
        return np.concatenate(found)


@kernel
def _live(
    chooser: Chooser, pool: Pool, draws: Draws, ages: np.ndarray, marks: np.ndarray, states: Rows
) -> None:
    """Follow each policy, and keep the states that it is in at the marked steps."""
    environment, live, kept = pool.environment, len(ages), 0
    chooser.select(0, live)
    for slot in range(live):
        pool.policy[0, slot] = slot
    for t in range(marks[-1] + 1):
        # Drawn whether or not it is used, so that no policy's draws depend on another's.
        start = environment.start(draws.rng)
        for slot in range(live):
            if t == 0 or pool.ending[0, slot] > 0.0 or ages[slot] >= environment.horizon:
                pool.state[0, slot], ages[slot] = start, 0
            ages[slot] += 1
            if t == marks[kept]:
                states[slot * len(marks) + kept] = pool.state[0, slot]
        kept += t == marks[kept]
        draws.draw(0)
        pool.locate(chooser, live)
        chooser.act(pool, live, draws, 0)
        pool.step(chooser, live, 0.0, False)
