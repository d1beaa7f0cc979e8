"""The alternative-life objective."""

import numpy as np

from pipeline.core.streams import spaced_steps
from pipeline.errors import UserError
from pipeline.kernels.compiled import kernel
from pipeline.kernels.lanes import Rows
from pipeline.objectives.base import Trial
from pipeline.objectives.rollouts import Rollouts
from pipeline.objectives.samplers import Draws, Episodes, Sampler


class AlternativeLife(Rollouts):
    """The return of test episodes that start from states which the learned policy itself visits.

    That is its long-run distribution, with restarts.
    """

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
        environment, (sampler, slots), found = self.trial.environment, self.machinery(1), []
        for first in range(0, len(weights), sampler.width):
            policies, rng = weights[first : first + sampler.width], self.stream("starts", step)
            sampler.give(policies)
            marks, ages = spaced_steps(self.episodes, rng), np.zeros(len(policies), np.int64)
            states = Rows(len(policies) * self.episodes, 1, environment.state_size)
            draws = Draws(environment, self.trial.family.distribution(), rng, 1, 1)
            _live(sampler, slots, draws, ages, marks, states)
            found.append(states.array[..., 0].T.reshape(len(policies), self.episodes, -1))
        return np.concatenate(found)


@kernel
def _live(
    sampler: Sampler,
    slots: Episodes,
    draws: Draws,
    ages: np.ndarray,
    marks: np.ndarray,
    states: Rows,
) -> None:
    """Follow each policy, and keep the states that it is in at the marked steps."""
    environment, live, kept = slots.environment, len(ages), 0
    sampler.select(0, live)
    for slot in range(live):
        slots.policy[0, slot] = slot
    for t in range(marks[-1] + 1):
        # Drawn whether or not it is used, so that no policy's draws depend on another's.
        start = environment.start(draws.rng)
        for slot in range(live):
            if t == 0 or slots.ending[0, slot] > 0.0 or ages[slot] >= environment.horizon:
                slots.state[0, slot], ages[slot] = start, 0
            ages[slot] += 1
            if t == marks[kept]:
                states[slot * len(marks) + kept] = slots.state[0, slot]
        kept += t == marks[kept]
        draws.draw(0)
        sampler.locate(slots, live)
        sampler.act(slots, live, draws, 0)
        slots.step(live, 0.0, False)
