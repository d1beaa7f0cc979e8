"""Objectives that are curves of the training itself, which every online learner records."""

from pipeline.component import ANY_ACTIONS
from pipeline.errors import UserError
from pipeline.objectives.base import Objective, Trial


class TrainingObjective(Objective):
    """It plays no test episodes. Its values are the learner's curve of the same name."""

    action_kinds = ANY_ACTIONS
    from_training = True

    def setup(self, trial: Trial) -> None:
        super().setup(trial)
        if not trial.source.online:
            raise UserError(
                f"{self.name} is what a learner earns by acting, but experience is "
                f"{trial.source.name}; use `experience: online`, or another objective"
            )

    def seconds(self) -> float:
        return 1e-7


class OnlineReward(TrainingObjective):
    """The reward per step that an online learner earned since the previous checkpoint.

    It includes the cost of exploring, and needs no episode to end. Step 0 repeats the first value,
    and the checkpoints after a run's last episode repeat its last.
    """

    name = "online_reward"
    quantity = "reward"


class TrainingReturn(TrainingObjective):
    """The mean return of the training episodes that ended since the previous checkpoint.

    If none did, the last value stands. Before the first episode ends, it is the return so far.
    """

    name = "training_return"
