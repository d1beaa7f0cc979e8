"""The two loops that feed a step-by-step learner. Both work at any width."""

from typing import Any

from pipeline.environments.stepping import VectorStepper
from pipeline.features.base import Observation
from pipeline.kernels.compiled import any_width, compiled, kernel
from pipeline.kernels.maths import any_lane, where, whole
from pipeline.learners.block import Transition
from pipeline.learners.recorder import Recorder
from pipeline.learners.replayed import Replayed


@kernel
@any_width
def replay(learner: Any, rows: Replayed, recorder: Recorder) -> None:
    done, going = 0, True
    for checkpoint in range(len(recorder.steps)):
        while going and done < recorder.steps[checkpoint]:
            transition, last = rows.transition(done)
            learner.update(transition)
            done += 1
            going = recorder.step(done, transition.reward, last, checkpoint, learner)
        recorder.checkpoint(checkpoint, learner)


@kernel
@any_width
def online(learner: Any, stepper: VectorStepper, recorder: Recorder) -> None:
    done, going, uniform = 0, True, stepper.uniform(0)
    next_action, next_probability = (
        stepper.elapsed[0] - 1.0,
        stepper.elapsed[0],
    )  # -1 and 0, as lanes
    for checkpoint in range(len(recorder.steps)):
        while going and done < recorder.steps[checkpoint]:
            first = stepper.look()
            action, probability = next_action, next_probability
            if not learner.looks_ahead or any_lane(first):
                fresh, due = _act(learner, stepper, stepper.before[0], uniform), next_action < 0.0
                action, probability = (
                    where(due, fresh[0], action),
                    where(due, fresh[1], probability),
                )
            taken = stepper.action(action)
            result = reward, terminated, truncated = stepper.take(done, taken)
            recorder.keep(done, stepper, taken, probability, result)
            done, last = done + 1, terminated | truncated
            uniform = stepper.uniform(done)
            if learner.looks_ahead:
                ends = last | (done == recorder.steps[-1])
                if any_lane(where(ends, 0.0, 1.0) > 0.0):
                    next_action, next_probability = _act(
                        learner, stepper, stepper.after[0], uniform
                    )
                next_action = where(ends, -1.0, next_action)
            transition = Transition(
                stepper.before[0], taken, probability, reward, stepper.after[0], terminated,
                first, whole(next_action),
            )  # fmt: skip
            learner.update(transition)
            going = recorder.step(done, reward, last, checkpoint, learner)
        recorder.checkpoint(checkpoint, learner)


@compiled
def _act(
    learner: Any, stepper: VectorStepper, observation: Observation, draw: Any
) -> tuple[Any, Any]:
    """An action, and its probability. With a user's learner first, all indices here are checked."""
    return stepper.choose(learner.behave(observation), draw)
