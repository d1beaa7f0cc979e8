"""Behavioural cloning."""

from typing import Annotated, Literal

import numpy as np
from annotated_types import Le

from pipeline.component import Count, NonNegative
from pipeline.core.streams import stream
from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.experience.base import Source
from pipeline.learners.base import Recipe
from pipeline.learners.neural.base import NeuralLearner, check_held
from pipeline.learners.neural.cell_group import Cohort
from pipeline.learners.neural.demonstrations import SPLITS, Demonstrations

BLOCK_VALUES = 2**16
"""About how many numbers of a run's examples go into one call."""
MARKED_ROWS = 4096


class Cloning(NeuralLearner):
    """Fits a net to the logged actions, or to the expert's probabilities where rows hold them.

    `updates` steps of Adam are spread evenly over the run. Each lowers KL(target || policy) on a
    batch of the training rows so far, so a checkpoint has learned from no later row. Of every ten
    episodes, the ninth is held out for validation and the tenth for testing.
    """

    name = "cloning"

    alpha: NonNegative = 0.002
    updates: Annotated[Count, Le(10**8)] = 5000
    batch_size: Annotated[Count, Le(4096)] = 64
    targets: Literal["auto", "actions", "probabilities"] = "auto"

    @classmethod
    def check(cls, recipe: Recipe, values: np.ndarray, source: Source) -> None:
        if source.online:
            raise UserError(
                "cloning imitates stored experience, and `online` stores none; use expert, swarm, "
                "log or a behaviour"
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
        rows = updates * recipe.fixed["batch_size"] + len(checkpoints) * MARKED_ROWS
        return float(20e-6 * updates + 2e-10 * work * rows)

    @classmethod
    def learn(cls, cohort: Cohort) -> None:
        from pipeline.learners.neural.programs import imitation, lanes

        training, fixed = cohort.training, cohort.fixed
        assert training.experience
        steps, updates, size = int(training.checkpoints[-1]), fixed["updates"], fixed["batch_size"]
        actions, dimensions = training.environment.actions, training.environment.space.dimensions
        runs, places = np.unique(np.resize(cohort.runs, cohort.width), return_inverse=True)
        shown = [
            Demonstrations(training.experience(run), actions, fixed["targets"])
            for run in runs.tolist()
        ]
        rngs = [stream(training.seed, run, "batches") for run in runs.tolist()]
        block = max(BLOCK_VALUES // (size * (dimensions + actions)), 1)
        observations = np.zeros((cohort.width, block, size, dimensions), np.float32)
        targets = np.zeros((cohort.width, block, size, actions), np.float32)

        def fit(count: int) -> imitation.Pupil:
            counts = count * (np.arange(cohort.width) < cohort.count)
            given = cohort.real["alpha"], places, observations, targets, counts
            fitted = imitation.fit(cohort.actor, pupils, *given)
            fitted.weights.block_until_ready()
            return fitted

        def step_of(update: np.ndarray) -> np.ndarray:
            return -(-(update + 1) * steps // updates)

        with cohort.timing("compiling"):
            pupils = lanes.stacked(
                [imitation.pupil(w) for w in cohort.initial(cohort.actor, "actor")]
            )
            pupils = fit(0)
        done = 0
        for checkpoint, step in enumerate(training.checkpoints.tolist()):
            while count := min(step * updates // steps - done, block):
                with cohort.timing("batching"):
                    when = step_of(np.arange(done, done + count))
                    for n, (own, rng) in enumerate(zip(shown, rngs, strict=True)):
                        observations[n, :count], targets[n, :count] = own.batches(when, size, rng)
                with cohort.timing("updating"):
                    pupils, done = fit(count), done + count
            sound = np.array(pupils.sound_updates, np.int64)[: cohort.count]
            cohort.diverged_at[:] = np.where(sound < done, step_of(sound), -1)
            cohort.keep(checkpoint, np.array(pupils.weights))
            with cohort.timing("testing"):
                for lane in range(cohort.count):
                    _mark(cohort, lane, checkpoint, shown[places[lane]])


def _mark(cohort: Cohort, lane: int, checkpoint: int, shown: Demonstrations) -> None:
    """Add a checkpoint to the lane's series, and tell the observer."""
    from pipeline.learners.neural.programs import imitation

    weights, series = cohort.weights[lane, checkpoint], cohort.series[lane]
    marks = {}
    for split in SPLITS:
        rows = shown.splits[split].spread(MARKED_ROWS)
        sums = np.zeros(3)
        for first in range(0, len(rows), cohort.actor.batch):
            part = rows[first : first + cohort.actor.batch]
            observations, targets = shown.examples(part)
            logits = cohort.actor(weights, observations)
            approved = shown.approves(part, logits.argmax(axis=1)).sum()
            sums += [*imitation.marks(logits, targets), approved]
        known = len(rows) and cohort.diverged_at[lane] < 0
        marks[split] = sums / len(rows) if known else np.full(3, np.nan)
    latest = {f"{split}_loss": loss for split, (loss, _, _) in marks.items()}
    latest |= {"test_accuracy": marks["test"][2], "entropy": marks["training"][1]}
    for name, value in latest.items():
        series[name] = np.append(series.get(name, []), value)
    if cohort.observer.on_checkpoint:
        step = int(cohort.training.checkpoints[checkpoint])
        cohort.observer.on_checkpoint(shown.event(cohort.runs[lane], step, weights))
