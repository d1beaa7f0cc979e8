"""Training in memory, without Snakemake. It gives the bits that the pipeline would store."""

import contextlib
import copy
import functools
import os
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from pipeline.component import Count, Parameter
from pipeline.config import checking
from pipeline.config.checking import ConfigError
from pipeline.config.experiments import check_conditions
from pipeline.config.sections import SEED
from pipeline.core import fingerprint, limits, tracebacks
from pipeline.errors import UserError
from pipeline.experience.formats import in_memory
from pipeline.experiments.base import Experiment
from pipeline.kernels.compiled import interpreted
from pipeline.learners.observer import Event, Observer
from pipeline.results.at_call import AtCall
from pipeline.results.in_memory import Runs
from pipeline.results.varied import Varied

Listener = Callable[[Event], object] | None
LABEL = "learner"
CORES = Parameter("cores", Count | None, None)
STEPS, STEPS_PER_EPISODE = 10**7, 10**4
"""A run is stopped once it is past both, since its episodes may never end."""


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
    cores: int | None = None,
    **keys: Any,
) -> Any:
    """Train a learner. Everything is written as in a config; `keys` are the experiment's others.

    `environment` may be a Gymnasium environment, of which each run gets a copy.
    Online, `episodes` needs no `steps`.
    `experience` may be a DataFrame or arrays, and so may a log's `files` and `test_files`.
    Each of the `runs` has its own random streams. Ctrl-C returns the runs that have finished.
    With `record`, online runs keep their transitions. With `debug`, the same code runs as plain
    Python, one cell at a time, so that print and pdb work; that is thousands of times slower.
    An agent's cells are trained in worker processes on `cores` cores, by default all, or with
    `debug` in this process. If some fail, the others finish, and the error's `runs` has the result.
    The result is a `Runs`, or with `vary` a `Varied` that has one for each condition.
    It keeps to the code and the values of this call, whatever is changed afterwards.
    """
    began = time.time_ns()
    fingerprint.refresh()
    experience, held = _with_tables(experience)
    section = {"environment": environment, "experience": experience, "learners": {LABEL: learner}}
    recorded = isinstance(experience, dict) and "files" in experience
    named = {key for key, given in keys.items() if given is not None}
    named |= set(keys["vary"]) if isinstance(keys.get("vary"), dict) else set()
    by_episodes = "episodes" in named and "steps" not in named
    keys |= {"steps": 1} if by_episodes else {}  # until the runs have shown how long they are
    try:
        seed = checking.value(SEED, seed, ("seed",))
        cores = checking.value(CORES, cores, ("cores",))
        section = _plain(({} if recorded else {"runs": 1}) | section | keys, held)
        checked = list(check_conditions("notebook", seed, section, {}))
    except ConfigError as error:
        place = ".".join(str(key) for key in error.path[2:] or error.path if key != "learners")
        raise UserError(f"{place}: {error}".removeprefix("experiments.notebook: ")) from None
    done, conditions = dict[str, Runs](), {}
    for experiment, values in checked:
        label = experiment.name.removeprefix("notebook/")
        done[label], conditions[label] = Runs(experiment, LABEL, debug), values
        done[label].held = held
    listeners = on_step, on_episode, on_checkpoint
    train = functools.partial(_train, listeners, record, progress)
    for notes in {tuple(experiment.notes): None for experiment, _ in checked if progress}:
        if notes:
            print("How the logs are read:", *notes, sep="\n  ", file=sys.stderr)
    agents = [one for one in done.values() if one.grid.own_process]
    if any(not one.has_weights for one in done.values()) and (record or any(listeners)):
        raise UserError("an agent has its own loop, so callbacks and `record` do not apply to it")
    sent = bool(agents) and not debug and _train_in_workers(agents, cores, progress)
    for runs in done.values():
        if by_episodes:
            every = runs.experiment.config["checkpoint_every"]
            _learn_episodes(runs, every if "checkpoint_every" in named else None, train)
        elif not (sent and runs in agents):
            train(runs, True)
        if runs.interrupted:
            break
    for one in done.values():
        one.finish(AtCall(one.experiment, began))
    for message in dict.fromkeys(message for one in done.values() for message in one.warnings()):
        warnings.warn(message, stacklevel=3)  # past the decorator
    result = Varied("notebook", conditions, done.__getitem__) if values else runs
    if any(one.failures for one in agents):
        from pipeline.notebook.agents import CellsFailed

        raise CellsFailed(result, done)
    return result


def _train_in_workers(conditions: list[Runs], cores: int | None, progress: bool) -> bool:
    """Returns False, with a warning, if the agent has to be trained in this process instead."""
    import joblib

    from pipeline.notebook import agents, sending

    try:
        with _progress_bar(conditions, progress) as bar, contextlib.suppress(KeyboardInterrupt):
            agents.train(conditions, cores or joblib.cpu_count(), bar.update)
    except sending.NotSent as reason:
        message = f"the agent's cells are trained one by one in this process, since {reason}"
        warnings.warn(message, stacklevel=4)
        return False
    return True


def _progress_bar(conditions: list[Runs], shown: bool) -> Any:
    from tqdm.auto import tqdm

    total = sum(one.experiment.runs * len(one.settings) * len(one.steps) for one in conditions)
    return tqdm(total=total, unit=" checkpoints", disable=not shown)


def _train(
    listeners: tuple[Listener, Listener, Listener],
    record: bool,
    progress: bool,
    runs: Runs,
    final: bool,
) -> None:
    """Only what is `final` is recorded and listened to."""
    if len(runs.settings) > 1 and any(listeners):
        raise UserError(f"callbacks follow one setting, and this learner has {len(runs.settings)}")

    with (
        _progress_bar([runs], progress) as bar,
        interpreted(not runs.compiles),
        contextlib.suppress(KeyboardInterrupt),
    ):
        observer = Observer(*listeners if final else (None, None, None), None, bar.update)
        for done in runs.train(observer, record and final):
            bar.update(done * len(runs.steps) - bar.n)
        runs.interrupted = False


def _with_tables(experience: Any) -> tuple[Any, list[Any]]:
    """The experience with a name for each table, and the tables, which must be kept for their names."""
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


def _plain(value: Any, held: list[Any], key: Any = None) -> Any:
    """Arrays, tuples and ranges as lists, and paths as text, as a config would hold them.

    A Gymnasium environment becomes an id, which stands while `held` is referred to.
    """
    gymnasium = sys.modules.get("gymnasium")
    if gymnasium and isinstance(value, gymnasium.Env | gymnasium.vector.VectorEnv):
        from pipeline.environments.adapter.prototypes import Prototype

        held.append(Prototype(value))
        return held[-1].id if key == "id" else {"name": "gymnasium", "id": held[-1].id}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, dict):
        kwargs = {"kwargs": copy.deepcopy(value["kwargs"])} if "kwargs" in value else {}
        return {k: _plain(item, held, k) for k, item in value.items() if k != "kwargs"} | kwargs
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    listed = isinstance(value, list | tuple | range)
    return [_plain(item, held) for item in value] if listed else value


def _learn_episodes(runs: Runs, every: int | None, train: Callable[[Runs, bool], None]) -> None:
    """Learn runs that are given a number of episodes, and no number of steps.

    This fills `runs`, whose `steps` become those of the longest. `train(runs, final)` learns them.

    Without `every`, the checkpoints are the start and the end. With it, they cannot be laid out
    until the length is known, so the runs are learned twice.
    """
    episodes = runs.experiment.config["episodes"]
    most = min(max(STEPS, STEPS_PER_EPISODE * episodes), limits.LIMITS["steps"])
    first = Runs(runs.experiment, runs.label, runs.debug) if every else runs
    first.experiment = _resized(runs.experiment, most, most)
    train(first, first is runs)
    longest = max(_lengths(first, most), default=1)
    runs.experiment = _resized(runs.experiment, longest, every or longest)
    if first is not runs and not first.interrupted:
        train(runs, True)


def _resized(experiment: Experiment, steps: int, every: int) -> Experiment:
    limits.check("checkpoints", -(-steps // every) + 1)
    config = experiment.config | {"steps": steps, "checkpoint_every": every}
    resized = Experiment(experiment.name, experiment.seed, config)
    resized.source, resized.built = experiment.source, experiment.built
    return resized


def _lengths(runs: Runs, most: int) -> list[int]:
    """How many steps each cell took."""
    episodes, lengths = runs.experiment.config["episodes"], []
    for (setting, run), diverged_at in np.ndenumerate(runs.diverged_at):
        played = runs.series(setting, run)["episode_length"]
        finished = len(played) == episodes
        lengths.append(int(diverged_at if diverged_at >= 0 else played.sum() if finished else most))
    if stopped := lengths.count(most):
        warnings.warn(
            f"{stopped} of {len(lengths)} runs were stopped after {most:,} steps, before their "
            f"{episodes:,} episodes had ended; give the environment a time limit, or pass `steps`",
            stacklevel=5,
        )
    return lengths
