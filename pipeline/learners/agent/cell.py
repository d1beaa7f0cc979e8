"""Runs one cell of an agent: seeds it, scores what it yields, and holds it to its checkpoints."""

import contextlib
import importlib
import inspect
import itertools
import os
import random
import reprlib
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from threadpoolctl import threadpool_limits

from pipeline.core import construction, opened_files, tracebacks
from pipeline.core.streams import stream
from pipeline.errors import UserError
from pipeline.learners.agent.counting import SEEDS, Diverged, Environments, check_finite
from pipeline.learners.base import ELSEWHERE, Learned, Training
from pipeline.policies.acting import Policy

SPARE_STEPS, SPARE_SHARE = 8, 0.01
"""An agent may pass a checkpoint by this many steps, or this share of the run, with a warning."""
_ENDED = object()


class Cell:
    """One setting of the agent class `owner`, in one run."""

    def __init__(self, owner: Any, training: Training, values: np.ndarray, run: int) -> None:
        assert training.scorer
        self.owner, self.training, self.values, self.run = owner, training, values, run
        self.steps: list[int] = training.checkpoints.tolist()
        self.environments, self.scorer = Environments(training, run), training.scorer(run)
        self.curves: dict[str, np.ndarray] = {}
        self.series: dict[str, np.ndarray] = {}
        self.taken: list[int] = []
        """The steps that the agent had taken at each checkpoint."""
        self.own_scores: set[str] = set()
        self._folder = Path()

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __reduce__(self) -> Any:
        """A pickled agent, as within a saved model, comes back without its cell."""
        return type(None), ()

    def experience(self) -> np.ndarray | None:
        if self.training.experience is None:
            return None
        rows = self.training.experience(self.run).view()
        rows.flags.writeable = False
        return rows

    def folder(self) -> Path:
        """What an earlier attempt left is moved aside, so that it cannot pass for this one's."""
        if not self._folder.name:
            assert self.training.folder
            self._folder = folder = self.training.folder(self.values, self.run)
            if folder.is_dir() and any(folder.iterdir()):
                names = (folder.with_name(f"{folder.name}-earlier{n}") for n in itertools.count(1))
                folder.rename(next(name for name in names if not name.exists()))
            folder.mkdir(parents=True, exist_ok=True)
        return self._folder

    def learn(self) -> Learned:
        seed, diverged_at, on_read = self._seed("agent"), -1, self.training.on_read
        if "torch" in self.owner.libraries():  # to be seeded, even if only `learn` imports it
            importlib.import_module("torch")
        with (
            contextlib.closing(self.environments),
            _seeded(seed),
            _limited(self.owner.resources.get("threads", 1)),
            opened_files.read_by_agent(on_read) if on_read else contextlib.nullcontext(),
        ):
            agent = self.owner.of(self.training.recipe, self.values)
            opened_files.count_as_read(construction.files_named(agent) if on_read else ())
            agent._cell = self
            try:
                self._follow(agent.learn(self.environments.make(True), seed, list(self.steps)))
            except Diverged:
                diverged_at = self.steps[self.environments.checkpoint]
            except Exception as error:
                error.add_note(f"In run {self.run} of {self.training.recipe.describe(self.values)}")
                raise
        return self._result(diverged_at)

    def _seed(self, purpose: str, *position: int) -> int:
        return int(stream(self.training.seed, self.run, purpose, *position).integers(SEEDS))

    def _mistake(self, message: str) -> UserError:
        return tracebacks.mistake_in(self.owner, message, "learn")

    def _follow(self, yields: Any) -> None:
        """Take a yield for each checkpoint, and then let the agent end, as it may save a model."""
        if not inspect.isgenerator(yields):
            raise self._mistake("`learn` has no `yield`, and needs one at each checkpoint")
        counter, count = self.environments, len(self.steps)
        spare = max(SPARE_STEPS, int(SPARE_SHARE * self.steps[-1]))
        with contextlib.closing(yields):
            for number, step in enumerate(self.steps):
                counter.checkpoint, counter.allowed = number, step + spare
                if (given := next(yields, _ENDED)) is _ENDED:
                    raise self._mistake(
                        f"`learn` yielded {number} times, which is too few. It must yield once for "
                        f"each of the {count} checkpoints, {reprlib.repr(self.steps)}"
                    )
                if counter.steps > counter.allowed:  # the agent has caught the refusal
                    raise self._mistake(str(counter.refusal()))
                counter.record_checkpoint()
                self.taken.append(counter.steps)
                self._score(given, number)
                if self.training.observer and self.training.observer.on_progress:
                    self.training.observer.on_progress(1)
            if next(yields, _ENDED) is not _ENDED:
                raise self._mistake(
                    f"`learn` yielded too often. It must yield once for each of the {count} "
                    f"checkpoints, {reprlib.repr(self.steps)}"
                )

    def _score(self, given: Any, number: int) -> None:
        if isinstance(given, Mapping):
            scores = self._given_scores(given, number)
        elif callable(given):
            scores = self._policy_scores(given, self.steps[number])
        else:
            raise self._mistake(
                f"`learn` yielded {reprlib.repr(given)}; it should yield a function from an "
                "observation to an action, or scores such as {'episodic': 212.0}"
            )
        changing = self.curves.keys() ^ scores.keys() if number > 1 else self.curves.keys() - scores
        for name in sorted(changing & self.scorer.samples.keys()):
            raise self._mistake(
                f"`learn` yielded {name!r} at only some checkpoints; it needs a value at each one "
                "after step 0, if only the last value again"
            )
        for name, values in scores.items():
            if name not in self.curves:
                self.curves[name] = np.full((1, len(self.steps), *np.shape(values)), np.nan)
            self.curves[name][0, number] = values

    def _policy_scores(self, act: Callable[[Any], Any], step: int) -> dict[str, Any]:
        """A policy that draws from the global generators leaves the training as it was."""
        environment, scores = self.scorer.environment, dict[str, Any]()
        checked = (lambda seen: check_finite(act(seen))) if environment.continuous_actions else act
        policy = Policy.of_function(environment, checked, self.environments.statistics())
        for name in self.scorer.from_policies:
            with _seeded(self._seed(f"agent's policy in {name}", step)):
                try:
                    scores |= self.scorer.score(name, policy, step)
                except UserError as error:
                    raise tracebacks.blame(error) or self._mistake(str(error)) from error
        return scores

    def _given_scores(self, given: Mapping[Any, Any], number: int) -> dict[str, Any]:
        """A key that is no objective becomes a series, with a value for each checkpoint."""
        for name in (name for name in self.scorer.from_policies if name not in given):
            raise self._mistake(
                f"`learn` yielded scores for {', '.join(map(repr, given)) or 'nothing'}, and none "
                f"for the experiment's objective {name!r}"
            )
        scores: dict[str, Any] = {}
        for name, value in given.items():
            values = self._numbers(name, value)
            with np.errstate(all="ignore"):
                mean = values.mean()
            if (samples := self.scorer.samples.get(name)) is None:
                self.series.setdefault(str(name), np.full((1, len(self.steps)), np.nan))[
                    0, number
                ] = mean
            elif np.isfinite(mean) or (
                np.isnan(mean) and not number
            ):  # none has diverged untrained
                scores[name] = values if len(values) == samples else np.full(samples, mean)
                self.own_scores.add(name)
            else:
                raise Diverged
        return scores

    def _numbers(self, name: Any, value: Any) -> np.ndarray:
        with contextlib.suppress(TypeError, ValueError):
            values = np.asarray(value.tolist() if hasattr(value, "tolist") else value)
            if values.dtype.kind in "biuf" and values.ndim < 2 and values.size:
                return np.atleast_1d(values).astype(float)
        raise self._mistake(
            f"`learn` yielded {reprlib.repr(value)} for {name!r}; it should be a number, or a list "
            "of one or more episodes' returns"
        )

    def _result(self, diverged_at: int) -> Learned:
        counter, curves, series = self.environments, {}, {}
        if self.training.experience is None and (counter.steps or diverged_at >= 0):
            curves = dict(counter.tally.curves(slice(1)))
            series = counter.tally.series(slice(1)) | {
                "episode_end": np.array([counter.ends], float)
            }
        for name, samples in self.scorer.samples.items() if diverged_at >= 0 else ():
            curves.setdefault(name, np.full((1, len(self.steps), samples), np.nan))
        return Learned(
            self.run, np.empty((1, len(self.steps), 0)), np.array([diverged_at]),
            series | self.series, curves | self.curves, remarks="\n".join(self._remarks()),
        )  # fmt: skip

    def _remarks(self) -> Iterator[str]:
        ahead = np.subtract(self.taken, self.steps[: len(self.taken)])
        if self.own_scores:
            yield (
                f"its {' and '.join(sorted(self.own_scores))} was {ELSEWHERE}, by the agent "
                "itself, and not on the test episodes that offtrace gives every learner."
            )
        if self.training.experience is not None:
            if self.environments.steps:
                yield "it also took steps in the environment, beside learning from stored experience."
        elif (ahead > 0).any():
            yield f"it overshot checkpoints, by up to {ahead.max():,} steps."
        elif (ahead < 0).any() and (self.environments.steps or not self.own_scores):
            yield "it yielded before it had taken its checkpoints' steps in the environments that count."


@contextlib.contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Seed the global generators, and afterwards put them back as they were."""
    torch = sys.modules.get("torch")
    before = random.getstate(), np.random.get_state()  # noqa: NPY002
    on_gpus = range(torch.cuda.device_count()) if torch and torch.cuda.is_initialized() else ()
    with torch.random.fork_rng(on_gpus) if torch else contextlib.nullcontext():
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        if torch:
            torch.manual_seed(seed)
        try:
            yield
        finally:
            random.setstate(before[0])
            np.random.set_state(before[1])  # noqa: NPY002


@contextlib.contextmanager
def _limited(threads: int) -> Iterator[None]:
    """Limit the thread pools that are loaded, and those of libraries and programs that start later."""
    with contextlib.ExitStack() as undo:
        undo.enter_context(threadpool_limits(threads))
        for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "PJRT_NPROC"):
            if name in os.environ:
                undo.callback(os.environ.__setitem__, name, os.environ[name])
            else:
                undo.callback(os.environ.pop, name, None)
            os.environ[name] = str(threads)
        if torch := sys.modules.get("torch"):
            undo.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
        yield
