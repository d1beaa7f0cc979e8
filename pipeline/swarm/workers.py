"""Shares each epoch's moves between processes.

A move depends only on its saved state and its draws, so results do not depend on who makes it.
"""

import functools
import pickle
import weakref
from typing import Any

import numpy as np

from pipeline.core import plugins
from pipeline.core.workers import Crash, Failure, Worker, attempt
from pipeline.environments.gymnasium_id import GymnasiumId
from pipeline.errors import UserError
from pipeline.kernels.callback import Callback
from pipeline.kernels.compiled import Struct, kernel
from pipeline.swarm.saveable import Saveable
from pipeline.swarm.simulator import Endings, Moves, ObjectSimulator, Simulator


class Workers(Struct):
    """Stands in for `simulator` in a search. This process is one of the `count`."""

    def __init__(
        self, simulator: ObjectSimulator, moves: Moves, count: int, endings: Endings
    ) -> None:
        import cloudpickle
        import gymnasium

        self.simulator, self.moves, self.count = simulator, moves, count
        environment: Any = simulator.environment
        # Unpickled only after the plugins are loaded, since it may name their classes.
        origin = environment.prototype or gymnasium.spec(environment.inner.unwrapped.spec.id)
        recipe = origin, environment.written(), endings
        self.recipe = tuple(plugins.files()), cloudpickle.dumps(recipe)
        self.others = [Worker() for _ in range(count - 1)]
        weakref.finalize(self, _end, self.others)
        self.sharer = Callback(self._share)

    def move(self, moves: Moves) -> None:
        self.sharer.call(0)

    def close(self) -> None:
        _end(self.others)

    def _share(self, _: int) -> int:
        moves, saved = self.moves.array, self.simulator.saved
        own, *shares = _even_shares(moves["repeats"], self.count)
        try:
            for worker, share in zip(self.others, shares, strict=False):
                origins = {node: saved[node] for node in moves["origin"][share].tolist()}
                worker.send(attempt, _work, self.recipe, self.simulator.seed, moves[share], origins)
            moves[own] = _moved(self.simulator, moves[own])
            for worker, share in zip(self.others, shares, strict=False):
                moves[share], targets = _result(worker)
                saved.update(targets)
        except BaseException:
            self.close()  # or the next epoch would receive the results of this one
            raise
        return 0


def _result(worker: Worker) -> tuple[np.ndarray, dict[int, Any]]:
    try:
        outcome = worker.receive()
    except Crash as crash:
        raise UserError(f"swarm: a worker failed in the environment: {crash}") from None
    if isinstance(outcome, Failure):
        raise UserError(outcome.reason)
    return outcome


def _end(workers: list[Worker]) -> None:
    for worker in workers:
        worker.close()


def _even_shares(repeats: np.ndarray, count: int) -> list[np.ndarray]:
    """The walkers that move, dealt out from the longest move to the shortest."""
    order = np.argsort(-repeats)[: np.count_nonzero(repeats)]
    return [order[first::count] for first in range(max(min(count, len(order)), 1))]


@functools.cache
def _simulator(files: tuple[str, ...], recipe: bytes) -> ObjectSimulator:
    import gymnasium

    from pipeline.environments.adapter import making, prototypes

    plugins.load(files)
    origin, written, endings = pickle.loads(recipe)
    if isinstance(origin, prototypes.Prototype):
        prototypes.HELD[origin.id] = origin
    else:
        making.register(written["id"])
        gymnasium.registry.setdefault(origin.id, origin)  # an id that a notebook registered
    environment: Any = GymnasiumId(**written).specialised()
    return ObjectSimulator(Saveable.of(environment), endings)


def _work(
    recipe: tuple[tuple[str, ...], bytes], seed: int, moves: np.ndarray, origins: dict[int, Any]
) -> tuple[np.ndarray, dict[int, Any]]:
    """In a worker: make these moves, and return them with the states that they lead to."""
    simulator = _simulator(*recipe)
    if simulator.seed != seed:
        simulator.begin(seed)
    simulator.saved.clear()
    simulator.saved.update(origins)
    moves = _moved(simulator, moves)
    return moves, {node: simulator.saved[node] for node in moves["target"].tolist()}


def _moved(simulator: Simulator, moves: np.ndarray) -> np.ndarray:
    _move(simulator, Moves(moves))
    return moves


@kernel
def _move(simulator: Simulator, moves: Moves) -> None:
    simulator.move(moves)
