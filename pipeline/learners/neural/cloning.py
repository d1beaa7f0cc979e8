"""Behavioural cloning."""

from typing import Annotated, Literal

import numpy as np
from annotated_types import Le

from pipeline.component import Count, NonNegative, Unit
from pipeline.core.streams import stream
from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.experience.base import Source
from pipeline.learners.base import Recipe
from pipeline.learners.neural.base import NeuralLearner, check_held
from pipeline.learners.neural.cell_group import CellGroup
from pipeline.learners.neural.demonstrations import SPLITS, Demonstrations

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
    def learn(cls, group: CellGroup) -> None:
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
        done = 0
        for checkpoint, step in enumerate(training.checkpoints.tolist()):
            while count := min(step * updates // steps - done, block):
                with group.timing("batching"):
                    when = step_of(np.arange(done, done + count))
                    for n, (own, rng) in enumerate(zip(examples, rngs, strict=True)):
                        observations[n, :count], targets[n, :count] = own.batches(when, size, rng)
                with group.timing("updating"):
                    states, done = fit(count), done + count
            sound = np.array(states.sound_updates, np.int64)[: group.count]
            group.diverged_at[:] = np.where(sound < done, step_of(sound), -1)
            group.keep(checkpoint, np.array(states.weights))
            with group.timing("testing"):
                for lane in range(group.count):
                    _measure(group, lane, checkpoint, examples[places[lane]])


def _measure(group: CellGroup, lane: int, checkpoint: int, examples: Demonstrations) -> None:
    """Add a checkpoint's losses, accuracy and entropy to the lane's series; tell the observer."""
    from pipeline.learners.neural.programs import imitation

    weights, series = group.weights[lane, checkpoint], group.series[lane]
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
        known = len(rows) and group.diverged_at[lane] < 0
        metrics[split] = sums / len(rows) if known else np.full(3, np.nan)
    latest = {f"{split}_loss": loss for split, (loss, _, _) in metrics.items()}
    measure = "test_squared_error" if examples.continuous else "test_accuracy"
    latest |= {measure: metrics["test"][2], "entropy": metrics["training"][1]}
    for name, value in latest.items():
        series[name] = np.append(series.get(name, []), value)
    if group.observer.on_checkpoint:
        step = int(group.training.checkpoints[checkpoint])
        group.observer.on_checkpoint(examples.event(group.runs[lane], step, weights))
