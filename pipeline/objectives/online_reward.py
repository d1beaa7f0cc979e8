"""What a learner earned while it learned."""

from pipeline.component import ANY_ACTIONS
from pipeline.errors import UserError
from pipeline.objectives.base import Objective, Trial


class OnlineReward(Objective):
    """The reward per step that an online learner earned since the previous checkpoint.

    It includes the cost of exploring, and needs no episode to end. Step 0 repeats the first value,
    and the checkpoints after a run's last episode repeat its last.
    """

    name = "online_reward"
    action_kinds = ANY_ACTIONS
    quantity = "reward"
    from_training = True

    def setup(self, trial: Trial) -> None:
        super().setup(trial)
        if not trial.source.online:
            raise UserError(
                f"online_reward is what a learner earns by acting, but experience is "
                f"{trial.source.name}; use `experience: online`, or another objective"
            )

    def seconds(self) -> float:
        return 1e-7
