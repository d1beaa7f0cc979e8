"""Training in memory, without Snakemake. It gives the bits that the pipeline would store."""

import contextlib
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from pipeline.config import checking
from pipeline.config.checking import ConfigError
from pipeline.config.reading import check_conditions
from pipeline.config.sections import SEED
from pipeline.core import fingerprint, tracebacks
from pipeline.errors import UserError
from pipeline.experience.formats import in_memory
from pipeline.kernels.compiled import interpreted
from pipeline.learners.observer import Event, Observer
from pipeline.results.in_memory import Runs
from pipeline.results.varied import Varied

Listener = Callable[[Event], object] | None
LABEL = "learner"


@tracebacks.pointing()
def run(
    environment: Any,
    learner: dict[str, Any],
    *,
    experience: Any = "online",
    seed: int = 0,
    on_step: Listener = None,
    on_episode: Listener = None,
    on_checkpoint: Listener = None,
    record: bool = False,
    progress: bool = True,
    debug: bool = False,
    **keys: Any,
) -> Any:
    """Train a learner. Everything is written as in a config; `keys` are the experiment's others.

    `experience` may be a DataFrame or arrays, and so may a log's `files` and `test_files`.
    Each of the `runs` has its own random streams. Ctrl-C returns the runs that have finished.
    With `record`, online runs keep their transitions. With `debug`, the same code runs as plain
    Python, one cell at a time, so that print and pdb work; that is thousands of times slower.
    The result is a `Runs`, or with `vary` a `Varied` that has one for each condition.
    """
    fingerprint.refresh()
    experience, held = _with_tables(experience)
    section = {"environment": environment, "experience": experience, "learners": {LABEL: learner}}
    recorded = isinstance(experience, dict) and "files" in experience
    try:
        seed = checking.value(SEED, seed, ("seed",))
        section = _plain(({} if recorded else {"runs": 1}) | section | keys)
        checked = list(check_conditions("notebook", seed, section, {}))
    except ConfigError as error:
        place = ".".join(str(key) for key in error.path[2:] or error.path if key != "learners")
        raise UserError(f"{place}: {error}".removeprefix("experiments.notebook: ")) from None
    done, conditions = dict[str, Runs](), {}
    for experiment, values in checked:
        label = experiment.name.removeprefix("notebook/")
        done[label], conditions[label] = Runs(experiment, LABEL, debug), values
        done[label].tables, done[label].interrupted = held, True
    for runs in done.values():
        _train(runs, (on_step, on_episode, on_checkpoint), record, progress, debug)
        if runs.interrupted:
            break
    return Varied("notebook", conditions, done.__getitem__) if values else runs


def _train(
    runs: Runs,
    listeners: tuple[Listener, Listener, Listener],
    record: bool,
    progress: bool,
    debug: bool,
) -> None:
    from tqdm.auto import tqdm

    if len(runs.settings) > 1 and any(listeners):
        raise UserError(f"callbacks follow one setting, and this learner has {len(runs.settings)}")

    per_run = len(runs.settings) * len(runs.steps)
    with (
        tqdm(
            total=runs.experiment.runs * per_run, unit=" checkpoints", disable=not progress
        ) as bar,
        interpreted(debug),
        contextlib.suppress(KeyboardInterrupt),
    ):
        for done in runs.train(Observer(*listeners, None, bar.update), record):
            bar.update(done * len(runs.steps) - bar.n)
        runs.interrupted = False


def _with_tables(experience: Any) -> tuple[Any, list[in_memory.Held]]:
    """With a name in the place of each table. The names stand while the tables are referred to."""
    structured = isinstance(experience, np.ndarray) and experience.dtype.names
    arrays = isinstance(experience, dict) and not {"name", "files"} & experience.keys()
    if structured or hasattr(experience, "columns") or (arrays and len(experience) > 1):
        experience = {"files": [experience]}
    if not (isinstance(experience, dict) and "files" in experience):
        return experience, []
    named: dict[str, Any] = {"name": "log"} | experience
    held = []
    for key in ("files", "test_files"):
        if (given := experience.get(key)) is not None:
            named[key] = []
            for one in given if isinstance(given, list | tuple) else [given]:
                if not isinstance(one, str | os.PathLike):
                    held.append(in_memory.hold(one))
                    one = held[-1].name
                named[key].append(one)
    return named, held


def _plain(value: Any) -> Any:
    """Arrays, tuples and ranges as lists, and paths as text, as a config would hold them."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, dict):
        return {key: item if key == "kwargs" else _plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return [_plain(item) for item in value] if isinstance(value, list | tuple | range) else value
