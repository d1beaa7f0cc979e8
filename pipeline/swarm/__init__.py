"""The swarm planner, Fractal Monte Carlo: `Swarm` for notebooks, and the experience `swarm`.

Nothing else in the package imports this. A config reaches it by name, as it does a plugin.
"""

import contextlib
import copy
import time
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from pipeline.component import Count, Parameter
from pipeline.config import checking
from pipeline.config.sections import SEED
from pipeline.core import fingerprint, tracebacks
from pipeline.errors import UserError
from pipeline.experience.base import Source
from pipeline.experience.transitions import joined, row_dtype
from pipeline.results.given_environment import environment_of
from pipeline.swarm import notes
from pipeline.swarm.planner import NO_END, Planner
from pipeline.swarm.source import SwarmSource

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Swarm:
    """One episode's search, with the environment and parameters written as in a config.

        swarm = Swarm("mountain_car", walkers=100, seed=3).run(live=True)
        swarm.experience()

    It is the first search of run 0 in a study with the same seed. `environment` may also be a
    Gymnasium object, which is copied. `workers` processes share the steps of a Python environment.
    """

    @tracebacks.pointing()
    def __init__(
        self, environment: Any, seed: int = 0, workers: int = 1, **parameters: Any
    ) -> None:
        fingerprint.refresh()
        self.environment = environment_of(environment)
        try:
            spec = checking.component(Source, {**parameters, "name": "swarm"}, ())
            seed = checking.value(SEED, seed, ("seed",))
        except checking.ConfigError as error:
            raise UserError(f"{'.'.join(map(str, error.path))}: {error}") from None
        self.environment.check()
        self.settings = cast(SwarmSource, Source.create(spec))
        self.settings.setup(self.environment)
        self.settings.workers = _count("workers", workers)
        self.planner = Planner(self.settings)
        self.planner.begin(seed, run=0, episode=0)

    @tracebacks.pointing()
    def run(self, epochs: int | None = None, live: bool = False, seconds: float = 1.0) -> "Swarm":
        """Go on for `epochs` more, or to the end.

        With `live`, show the dashboard in the notebook, and redraw it at least once in `seconds`
        of searching, and each time that the epochs have grown by half.
        """
        planner = self.planner
        last = NO_END if epochs is None else planner.epochs + _count("epochs", epochs)
        with contextlib.closing(planner):
            if not live:
                planner.advance(last - planner.epochs)
                return self
            from IPython.display import DisplayHandle

            handle, shown = DisplayHandle(), False
            while not shown or (planner.epochs < last and not planner.done):
                until, due = min(last, 1.5 * planner.epochs + 5), time.monotonic() + seconds
                planner.advance(min(1, last - planner.epochs))
                while planner.epochs < until and time.monotonic() < due and not planner.done:
                    planner.advance(1)
                (handle.update if shown else handle.display)(self.plot())
                shown = True
        return self

    def _require_epochs(self) -> None:
        if not self.planner.epochs:
            raise UserError("the swarm has not moved yet; call run() first")

    @property
    def notes(self) -> np.void:
        """The search so far, as `study.notes(run)[0]` would hold it."""
        self._require_epochs()
        return notes.record([notes.outcome(self.planner, 0)], notes.details(self.planner))[0]

    @property
    def summary(self) -> dict[str, Any]:
        """The episode's `seed`, `epochs`, `best_reward`, `won`, `ending` and so on."""
        values = dict(zip(notes.SEARCH.names or (), self.notes["searches"][0].item(), strict=True))
        return {name: value for name, value in values.items() if name != "rows"}

    def experience(self, mode: str | None = None) -> np.ndarray:
        """The tree's transitions as a structured array, read in this mode or else the swarm's own."""
        self._require_epochs()
        chosen = checking.value(SwarmSource.parameters()["mode"], mode or self.settings.mode, ())
        # A copy, so that reading does not change how the search goes on.
        rng = copy.deepcopy(self.planner.search.rng)
        none = np.zeros(0, row_dtype(self.environment))
        return joined(list(self.planner.read(chosen, rng)) or [none])

    def plot(self) -> "Figure":
        """All the swarm's pictures on one figure."""
        from pipeline.report.swarm import dashboard

        return dashboard(self.notes, self.environment)

    def __repr__(self) -> str:
        facts = self.summary if self.planner.epochs else {"epochs": 0}
        return f"<Swarm: {', '.join(f'{name} {value}' for name, value in facts.items())}>"


def _count(name: str, value: Any) -> int:
    try:
        return int(checking.value(Parameter(name, Count, 1), value, ()))
    except UserError as error:
        raise UserError(f"{name}: {error}") from None
