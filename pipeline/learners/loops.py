"""The two loops that feed a step-by-step learner."""

from typing import TYPE_CHECKING

import numpy as np

from pipeline.environments.walk import Walk
from pipeline.experience.transitions import Transitions
from pipeline.features.base import Observation
from pipeline.kernels.compiled import compiled, kernel
from pipeline.learners.block import Transition
from pipeline.learners.recorder import Recorder
from pipeline.policies.linear import sample

if TYPE_CHECKING:
    from pipeline.learners.stepwise import StepLearner


@kernel
def replay(learner: "StepLearner", rows: Transitions, recorder: Recorder) -> None:
    done, first, going = 0, True, True
    for checkpoint in range(len(recorder.steps)):
        while going and done < recorder.steps[checkpoint]:
            t = np.uint32(done)
            last = rows.terminated[t] or rows.truncated[t]
            done += 1
            transition = Transition(
                rows.observation[t],
                rows.action[t],
                rows.behaviour_probability[t],
                rows.reward[t],
                rows.next_observation[t],
                rows.terminated[t],
                first,
                -1 if last or done == recorder.steps[-1] else rows.action[done],
            )
            learner.update(transition)
            going, first = recorder.step(done, transition.reward, last), last
        recorder.checkpoint(checkpoint, learner)


@kernel
def online(learner: "StepLearner", walk: Walk, recorder: Recorder) -> None:
    done, going, next_action, next_chance = 0, True, -1, 0.0
    for checkpoint in range(len(recorder.steps)):
        while going and done < recorder.steps[checkpoint]:
            first = walk.look()
            action, chance = next_action, next_chance
            if action < 0:
                action, chance = _act(learner, walk, walk.observation)
            result = reward, terminated, truncated = walk.step(action)
            recorder.keep(done, walk, action, chance, result)
            done, last, next_action = done + 1, terminated or truncated, -1
            if learner.looks_ahead and not last and done < recorder.steps[-1]:
                next_action, next_chance = _act(learner, walk, walk.next_observation)
            before, after = walk.observation, walk.next_observation
            learner.update(
                Transition(before, action, chance, reward, after, terminated, first, next_action)
            )
            going = recorder.step(done, reward, last)
        recorder.checkpoint(checkpoint, learner)


@compiled
def _act(learner: "StepLearner", walk: Walk, observation: Observation) -> tuple[int, float]:
    chances = learner.behave(observation)
    action = sample(chances, walk.environment.actions, walk.rng.random())
    return action, chances[action]
