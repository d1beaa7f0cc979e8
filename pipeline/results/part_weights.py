"""The weights of a learner's parts, such as its critic, which no checkpoint stores."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pipeline.errors import UserError, choices
from pipeline.kernels.compiled import Struct
from pipeline.kernels.network import Network
from pipeline.kernels.weights import ShrinkingWeights, Weights
from pipeline.learners.members import Agents
from pipeline.learners.observer import Event, Observer
from pipeline.learners.prediction import Prediction
from pipeline.learners.watched import Watched


class PartReader:
    """Copies one part's weights at each checkpoint of a cell that is being learned."""

    def __init__(self, part: str) -> None:
        self.part, self.checkpoints = part, list[np.ndarray]()
        self.observer = Observer(on_start=self._find, on_checkpoint=self._copy)

    def _find(self, learner: Any) -> None:
        learner = learner.learner if isinstance(learner, Watched) else learner
        agents = learner.learners if isinstance(learner, Agents) else [learner]
        found = [_by_name(agent) for agent in agents]
        self._weights = [own[self.part] for own in found if self.part in own]
        if not self._weights:
            known = {name for own in found for name in own}
            raise UserError(f"no part {self.part!r} has weights. {choices(self.part, known)}")
        self._stored = any(self._weights[0] is getattr(one, "weights", None) for one in agents)

    def _copy(self, event: Event) -> None:
        """Several agents' weights lie end to end, padded with NaN to the most outputs."""
        assert event.weights is not None
        arrays = [event.weights] if self._stored else list(map(_dense, self._weights))
        most = max(map(len, arrays))
        padded = (np.pad(a, [(0, most - len(a)), (0, 0)], constant_values=np.nan) for a in arrays)
        self.checkpoints.append(np.hstack(list(padded)))

    def array(self, steps: np.ndarray, diverged_at: int) -> np.ndarray:
        """(checkpoints, outputs, features). A run that ended early repeats its last weights."""
        taken = np.array(self.checkpoints)
        weights = taken[np.minimum(np.arange(len(steps)), len(taken) - 1)]
        weights[(steps >= diverged_at) & (diverged_at >= 0)] = np.nan
        return weights


def _by_name(learner: Struct) -> dict[str, Any]:
    """Each under its path, such as "critic.h". A part's name stands for its `w`, or its first."""
    found = dict(_paths(learner))
    if isinstance(learner, Prediction):  # it has a critic for each prediction
        each = [dict(_paths(critic, "critic.")) for critic in learner.critics]
        found |= {path: [own[path] for own in each] for path in each[0]}
    for path in sorted(found, key=lambda path: not path.endswith(".w")):
        found.setdefault(path.split(".")[0], found[path])
    return found | ({"actor": found["weights"]} if hasattr(learner, "actor") else {})


def _paths(owner: Struct, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in vars(owner).items():
        if isinstance(value, Weights | ShrinkingWeights | Network):
            yield prefix + name, value
        elif isinstance(value, Struct) and not hasattr(value, "pi"):  # a policy only refers to some
            yield from _paths(value, f"{prefix}{name}.")


def _dense(weights: Weights | ShrinkingWeights | Network | list[Any]) -> np.ndarray:
    if isinstance(weights, list):
        return np.vstack(list(map(_dense, weights)))
    if isinstance(weights, Network):
        weights.save(checkpoint := np.zeros(weights.architecture.stored, np.float32))
        return checkpoint[None]
    if isinstance(weights, ShrinkingWeights):
        with np.errstate(all="ignore"):
            return weights.scale[0] * _dense(weights.unscaled)
    return weights.rows.array.reshape(weights.size, -1).T[: weights.outputs].copy()
