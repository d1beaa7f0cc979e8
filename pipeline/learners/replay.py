"""Learning from stored experience."""

import numpy as np

from pipeline.experience.transitions import Transitions
from pipeline.kernels.compiled import kernel
from pipeline.learners.base import Learner, Transition
from pipeline.learners.checkpoints import Checkpoints


@kernel
def replay(learner: Learner, rows: Transitions, checkpoints: Checkpoints) -> None:
    done, first, sound = 0, True, True
    for checkpoint in range(len(checkpoints.steps)):
        while sound and done < checkpoints.steps[checkpoint]:
            t = np.uint32(done)
            last = rows.terminated[t] or rows.truncated[t]
            done += 1
            learner.update(
                Transition(
                    rows.observation[t],
                    rows.action[t],
                    rows.behaviour_probability[t],
                    rows.reward[t],
                    rows.next_observation[t],
                    rows.terminated[t],
                    first,
                    -1 if last or done == checkpoints.steps[-1] else rows.action[done],
                )
            )
            checkpoints.count_step()
            first = last
        sound = checkpoints.record(checkpoint, learner)
