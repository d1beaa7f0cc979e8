"""Shares each epoch's moves between processes.

A move depends only on its saved state and its draws, so results do not depend on who makes it.
"""

import functools
import os
import pickle
import threading
import time
from typing import Any

import numpy as np

from pipeline.core import plugins, tracebacks
from pipeline.environments.gymnasium_id import GymnasiumId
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
        from joblib.externals import loky

        self.simulator, self.moves, self.count = simulator, moves, count
        environment: Any = simulator.environment
        # Unpickled only after the plugins are loaded, since it may name their classes.
        origin = environment.prototype or gymnasium.spec(environment.inner.unwrapped.spec.id)
        recipe = origin, environment.written(), endings
        self.recipe = cloudpickle.dumps(recipe)
        self.pool = loky.ProcessPoolExecutor(
            count - 1, initializer=_start, initargs=(plugins.files(), os.getpid())
        )
        self.sharer = Callback(self._share)

    def move(self, moves: Moves) -> None:
        self.sharer.call(0)

    def close(self) -> None:
        self.pool.shutdown()

    def _share(self, _: int) -> int:
        moves, saved = self.moves.array, self.simulator.saved
        own, *shares = _even_shares(moves["repeats"], self.count)
        futures = []
        for share in shares:
            origins = {node: saved[node] for node in moves["origin"][share].tolist()}
            work = self.recipe, self.simulator.seed, moves[share], origins
            futures.append(self.pool.submit(_work, *work))
        moves[own] = _moved(self.simulator, moves[own])
        for share, future in zip(shares, futures, strict=True):
            moves[share], targets = future.result()
            saved.update(targets)
        return 0


def _even_shares(repeats: np.ndarray, count: int) -> list[np.ndarray]:
    """The walkers that move, dealt out from the longest move to the shortest."""
    order = np.argsort(-repeats)[: np.count_nonzero(repeats)]
    return [order[first::count] for first in range(max(min(count, len(order)), 1))]


def _start(files: list[str], parent: int) -> None:
    def watch() -> None:
        """After `kill -9` nobody shuts the pool down, and a worker would wait for ever."""
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    plugins.load(files)


@functools.cache
def _simulator(recipe: bytes) -> ObjectSimulator:
    import gymnasium

    from pipeline.environments.adapter import making, prototypes

    origin, written, endings = pickle.loads(recipe)
    if isinstance(origin, prototypes.Prototype):
        prototypes.HELD[origin.id] = origin
    else:
        making.register(written["id"])
        gymnasium.registry.setdefault(origin.id, origin)  # an id that a notebook registered
    environment: Any = GymnasiumId(**written).specialised()
    return ObjectSimulator(Saveable.of(environment), endings)


def _work(
    recipe: bytes, seed: int, moves: np.ndarray, origins: dict[int, Any]
) -> tuple[np.ndarray, dict[int, Any]]:
    try:
        simulator = _simulator(recipe)
        if simulator.seed != seed:
            simulator.begin(seed)
        simulator.saved.clear()
        simulator.saved.update(origins)
        moves = _moved(simulator, moves)
    except Exception as error:
        # The traceback that points at a plugin's line does not survive the way back.
        raise tracebacks.blame(error) or error from None
    return moves, {node: simulator.saved[node] for node in moves["target"].tolist()}


def _moved(simulator: Simulator, moves: np.ndarray) -> np.ndarray:
    _move(simulator, Moves(moves))
    return moves


@kernel
def _move(simulator: Simulator, moves: Moves) -> None:
    simulator.move(moves)
