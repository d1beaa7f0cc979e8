"""Chooses the plane that pictures of an environment have."""

import dataclasses
import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from pipeline.environments.base import Environment
from pipeline.environments.frames import draws
from pipeline.environments.gridworld import Gridworld
from pipeline.environments.sandbox import Sandbox
from pipeline.errors import UserError
from pipeline.report.figures.actions import action_range
from pipeline.report.figures.coordinates import Plane, Projection, countable, names, pair_of
from pipeline.results.given_environment import environment_of
from pipeline.spaces import Space
from pipeline.stats.visitation import bounded

MANY_DIMENSIONS, SAMPLE = 8, 500


def plane(
    environment: Any,
    transitions: np.ndarray,
    dimensions: tuple[int, int] | None = None,
    projection: Projection | None = None,
) -> Plane:
    """The two coordinates that pictures of an environment have.

    The default is a grid's columns and rows, a pendulum's angle and speed, the environment's
    `pictured` dimensions, or of many dimensions the first two principal components.

    Args:
        environment: `study.environment`, a name or section as in a config, a Gymnasium id, or a
            Gymnasium environment.
        transitions: A structured array (steps,). They give the bounds where the space has none.
        dimensions: Two of the observations, across and up.
        projection: A function from observations (n, dimensions) to points (n, 2).

    Returns:
        What `visit_map`, `trajectories` and `animate` take.
    """
    core: Any = getattr(environment, "unwrapped", None)
    if hasattr(core, "dynamics") and core.observation_space == environment.observation_space:
        # One of ours under a Gymnasium id, which has names and a scene.
        environment = core.dynamics if isinstance(core.dynamics, Environment) else environment
    environment = environment_of(environment)
    space, seen = environment.space, transitions["observation"]
    if not len(seen):
        raise UserError("there are no transitions to show")
    if seen.shape[1:] != (space.dimensions,):
        raise UserError(
            f"the transitions have observations of shape {seen.shape[1:]}, and this environment's "
            f"are ({space.dimensions},); give the one that they came from"
        )
    if projection:
        return _projected(environment, seen, projection, ("first coordinate", "second coordinate"))
    if dimensions is None and (own := _grid(environment) or _angular(environment)):
        return own
    if dimensions is None and space.dimensions > MANY_DIMENSIONS:
        labels = ("first principal component", "second principal component")
        return _projected(environment, seen, _principal(seen), labels)
    space = bounded(space, seen)
    words = getattr(environment, "state_labels", None) or [None] * space.dimensions
    if dimensions is None and space.dimensions == 1:
        return _with_actions(environment, space, transitions, words[0])
    pair = list(dimensions or environment.pictured)
    flat = pair_of(space, pair)
    flat = dataclasses.replace(flat, discrete=countable(flat))
    whole = space.dimensions == 2
    scenic = whole and pair == [0, 1] and _maps_its_space(environment)
    return Plane(
        environment,
        flat,
        lambda rows: rows[:, pair],
        whole,
        scenic,
        labels=(words[pair[0]], words[pair[1]]),
    )


def _with_actions(
    environment: Environment, space: Space, transitions: np.ndarray, labels: Any
) -> Plane:
    """For observations of one number. Of continuous actions it shows the first dimension."""
    name = names(space)[0]
    if environment.continuous_actions and "action" in (transitions.dtype.names or ()):
        span, margin = action_range(environment, transitions["action"], 0), 0.5 * space.discrete
        low, high = (space.low[0] - margin, *span.low), (space.high[0] + margin, *span.high)
        flat = Space(low, high, names=(name, *span.names))
    else:
        high = (*space.high, environment.actions - 1)
        flat = Space((*space.low, 0), high, countable(space), (name, "action"))
    words = labels, getattr(environment, "action_labels", None)
    return Plane(environment, flat, None, True, labels=words)


def _angular(environment: Any) -> Plane | None:
    """The plane for a pendulum's observations: the cosine and sine of its angle, and its speed."""
    space, core = environment.space, getattr(getattr(environment, "inner", None), "unwrapped", None)
    named = space.names[:2] == ("cos angle", "sin angle") or type(core).__name__ == "PendulumEnv"
    if not named or space.dimensions != 3 or not np.isfinite(space.low + space.high).all():
        return None
    flat = Space((-np.pi, space.low[2]), (np.pi, space.high[2]), names=("angle", "speed"))

    def project(rows: np.ndarray) -> np.ndarray:
        return np.c_[np.arctan2(rows[:, 1], rows[:, 0]), rows[:, 2]]

    return Plane(environment, flat, project, faithful=True, angular=True)


def _maps_its_space(environment: Environment) -> bool:
    if not draws(environment):
        return False
    environment.draw(axes := Figure().add_subplot())
    limits = tuple(zip(environment.space.low, environment.space.high, strict=True))
    return (axes.get_xlim(), axes.get_ylim()) == limits


def _projected(
    environment: Environment, seen: np.ndarray, projection: Projection, names: tuple[str, str]
) -> Plane:
    points = np.asarray(projection(seen))
    if points.shape != (len(seen), 2):
        raise UserError(f"the projection gave shape {points.shape}, not ({len(seen)}, 2)")
    space = bounded(Space((-np.inf,) * 2, (np.inf,) * 2, names=names), points)
    return Plane(environment, space, projection)


def _principal(seen: np.ndarray) -> Projection:
    sample = seen[:: -(-len(seen) // SAMPLE)]
    centre = sample.mean(axis=0)
    directions = np.zeros((2, len(centre)))
    directions[: len(sample)] = np.linalg.svd(sample - centre, full_matrices=False).Vh[:2]
    return lambda rows: rows @ directions.T - centre @ directions.T


def _grid(environment: Any) -> Plane | None:
    """The plane for states that stand for the cells of a grid."""
    space = environment.space
    core: Any = environment.inner.unwrapped if hasattr(environment, "inner") else None
    shape: Any = (core.nrow, core.ncol) if hasattr(core, "ncol") else getattr(core, "shape", None)
    if isinstance(environment, Gridworld | Sandbox):
        shape = environment.rows, environment.columns
    elif np.shape(shape) != (2,) or space.dimensions > 1 or space.high[0] + 1 != math.prod(shape):
        return None

    def cell(observation: np.ndarray) -> Any:
        if isinstance(environment, Sandbox):
            return environment.restore(observation)[:2]
        number = int(observation[0])
        return environment.cells[number] if core is None else divmod(number, shape[1])

    def project(rows: np.ndarray) -> np.ndarray:
        known: dict[bytes, Any] = {}
        for row in rows:
            if row.tobytes() not in known:
                known[row.tobytes()] = cell(row)[::-1]
        return np.array([known[row.tobytes()] for row in rows], float).reshape(-1, 2)

    flat = Space((0, 0), (shape[1] - 1, shape[0] - 1), True, ("column", "row"))
    faithful = space.dimensions == 1 and space.states <= math.prod(shape)
    walls = math.prod(shape) - space.states if faithful else 0
    return Plane(environment, flat, project, faithful, draws(environment), True, walls)
