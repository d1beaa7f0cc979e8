"""Behavioural cloning."""

from typing import Annotated, Literal

import numpy as np
from annotated_types import Le

from pipeline.component import Count, NonNegative, Unit
from pipeline.core.streams import stream
from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.experience.base import Source
from pipeline.learners.base import Learned, Recipe
from pipeline.learners.neural.base import Cells, NeuralLearner, check_held
from pipeline.learners.neural.demonstrations import SPLITS, Demonstrations
from pipeline.learners.recorder import Recorder

BLOCK_VALUES = 2**16
"""About how many numbers of a run's examples go into one call."""
MEASURED_ROWS = 4096
"""The most rows of a split on which a checkpoint's loss and accuracy are measured."""
SHARES = ("validation_share", "test_share")
MOST_HELD_OUT = 0.999


class Cloning(NeuralLearner):
    """Fits a net to the logged actions, or to the expert's probabilities where rows hold them.

    `updates` steps of Adam are spread evenly over the run. Each lowers KL(target || policy) on a
    batch of the training rows so far, so a checkpoint has learned from no later row.
    `validation_share` and `test_share` of the episodes are held out, evenly spaced over the run.
    For continuous actions the policy is Gaussian, and the loss is their negative log density.
    """

    name = "cloning"

    alpha: NonNegative = 0.002
    updates: Annotated[Count, Le(10**8)] = 5000
    batch_size: Annotated[Count, Le(4096)] = 64
    targets: Literal["auto", "actions", "probabilities"] = "auto"
    validation_share: Unit = 0.1
    test_share: Unit = 0.1

    @classmethod
    def check(cls, recipe: Recipe, values: np.ndarray, source: Source) -> None:
        if source.online:
            raise UserError(
                "cloning imitates stored experience, and `online` stores none; use expert, swarm, "
                "log or a behaviour"
            )
        held = values[:, [recipe.names.index(name) for name in SHARES]].sum(axis=1).max()
        if held > MOST_HELD_OUT:
            raise UserError(
                f"validation_share and test_share add up to {held:g}, which leaves too little to "
                f"learn from; they may be {MOST_HELD_OUT} in all"
            )
        check_held("batch_size", recipe.fixed["batch_size"], source.environment)
        stored = getattr(source, "has_action_probabilities", False)
        if recipe.fixed["targets"] == "probabilities" and not stored:
            raise UserError(
                f"targets is probabilities, which experience {source.name} does not store; use "
                "`targets: actions`, or `experience: expert`"
            )

    @classmethod
    def lane_bytes(cls, recipe: Recipe, environment: Environment, checkpoints: np.ndarray) -> int:
        weights = cls.network(recipe, environment).size * (2 * len(checkpoints) + 6)
        batch = recipe.fixed["batch_size"] * (environment.space.dimensions + environment.actions)
        return int(4 * weights + 16 * max(batch, BLOCK_VALUES))

    @classmethod
    def seconds(cls, recipe: Recipe, environment: Environment, checkpoints: np.ndarray) -> float:
        updates, work = recipe.fixed["updates"], cls.network(recipe, environment).work
        rows = updates * recipe.fixed["batch_size"] + len(checkpoints) * MEASURED_ROWS
        return float(20e-6 * updates + 2e-10 * work * rows)

    @classmethod
    def learn(cls, group: Cells) -> list[Learned]:
        from pipeline.learners.neural.programs import imitation, lanes

        training, fixed = group.training, group.fixed
        assert training.experience
        steps, updates, size = int(training.checkpoints[-1]), fixed["updates"], fixed["batch_size"]
        actions, dimensions = training.environment.actions, training.environment.space.dimensions
        # Lanes with the same run and shares learn from the same batches.
        keys = np.c_[group.runs, *(group.real[name][: group.count] for name in SHARES)]
        keys, places = np.unique(keys, axis=0, return_inverse=True)
        places = np.resize(places, group.width)
        examples = [
            Demonstrations(training.experience(int(run)), actions, fixed["targets"], (v, t))
            for run, v, t in keys.tolist()
        ]
        rngs = [stream(training.seed, int(run), "batches") for run in keys[:, 0]]
        block = max(BLOCK_VALUES // (size * (dimensions + actions)), 1)
        observations = np.zeros((group.width, block, size, dimensions), np.float32)
        targets = np.zeros((group.width, block, size, actions), np.float32)

        def fit(count: int) -> imitation.TrainState:
            counts = count * (np.arange(group.width) < group.count)
            given = group.real["alpha"], places, observations, targets, counts
            fitted = imitation.fit(group.actor, states, *given)
            fitted.weights.block_until_ready()
            return fitted

        def step_of(update: np.ndarray) -> np.ndarray:
            return -(-(update + 1) * steps // updates)

        with group.timing("compiling"):
            states = lanes.stacked(
                [imitation.train_state(w) for w in group.initial(group.actor, "actor")]
            )
            states = fit(0)
        shape, done = (group.actor.size,), 0
        recorders = [
            Recorder(training, [run], group.block(), shape, np.float32) for run in group.runs
        ]
        measured: list[list[dict[str, float]]] = [[] for _ in recorders]
        for checkpoint, step in enumerate(training.checkpoints.tolist()):
            while count := min(step * updates // steps - done, block):
                with group.timing("batching"):
                    when = step_of(np.arange(done, done + count))
                    for n, (own, rng) in enumerate(zip(examples, rngs, strict=True)):
                        observations[n, :count], targets[n, :count] = own.batches(when, size, rng)
                with group.timing("updating"):
                    states, done = fit(count), done + count
            sound = np.array(states.sound_updates, np.int64)[: group.count]
            diverged_at, weights = (
                np.where(sound < done, step_of(sound), -1),
                np.array(states.weights),
            )
            for lane, recorder in enumerate(recorders):
                recorder.store(checkpoint, weights[lane], diverged_at[lane])
                stored, own = recorder.weights[0, checkpoint], examples[places[lane]]
                with group.timing("testing"):
                    measured[lane].append(_measure(group, stored, own, diverged_at[lane] < 0))
                if listener := recorder.observer.on_checkpoint:
                    listener(own.event(group.runs[lane], step, stored))
        return [
            next(recorder.finish())._replace(
                series={name: np.array([[row[name] for row in rows]]) for name in rows[0]}
            )
            for recorder, rows in zip(recorders, measured, strict=True)
        ]


def _measure(
    group: Cells, weights: np.ndarray, examples: Demonstrations, sound: bool
) -> dict[str, float]:
    """A checkpoint's losses, accuracy and entropy. They are NaN unless its run is `sound`."""
    from pipeline.learners.neural.programs import imitation

    metrics = {}
    for split in SPLITS:
        rows = examples.splits[split].spread(MEASURED_ROWS)
        sums = np.zeros(3)
        for first in range(0, len(rows), group.actor.batch):
            part = rows[first : first + group.actor.batch]
            observations, targets = examples.examples(part)
            outputs = group.actor(weights, observations)
            closeness = examples.closeness(part, outputs).sum()
            sums += [*imitation.metrics(group.actor.head, outputs, targets), closeness]
        metrics[split] = sums / len(rows) if len(rows) and sound else np.full(3, np.nan)
    latest = {f"{split}_loss": loss for split, (loss, _, _) in metrics.items()}
    measure = "test_squared_error" if examples.continuous else "test_accuracy"
    return latest | {measure: metrics["test"][2], "entropy": metrics["training"][1]}
