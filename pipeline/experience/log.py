"""Experience from files."""

import copy
import dataclasses
import functools
from collections.abc import Callable, Iterator, MutableMapping
from typing import Annotated, Any

import numpy as np
from annotated_types import MinLen

from pipeline.component import Component, Spec
from pipeline.core.digests import digest
from pipeline.core.fingerprint import fingerprint
from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.experience import extent
from pipeline.experience.base import Source
from pipeline.experience.behaviours.base import Behaviour
from pipeline.experience.estimation import with_estimates
from pipeline.experience.extent import Extent
from pipeline.experience.formats.checks import transitions
from pipeline.experience.formats.recordings import Recording, recordings

Memo = MutableMapping[str, Any]


class Log(Source):
    """Recorded transitions: CSV, NPZ, Parquet, a Minari dataset or the ACE authors' .npy.

    A file is one run, except an .npy, which can hold several. Where files give no behaviour
    probability, `policy` states the behaviour or `estimate_policy` has it estimated. `test_files`
    are never learned from: the objectives weighted_is and fqe use them.
    """

    name = "log"
    slowness = 40.0
    recorded = True

    files: Annotated[list[str], MinLen(1)]
    test_files: list[str] | None = None
    policy: Behaviour | None = None
    estimate_policy: bool = False

    @functools.cached_property
    def training(self) -> list[Recording]:
        return recordings(self.files)

    @functools.cached_property
    def testing(self) -> list[Recording]:
        return recordings(self.test_files or [])

    def implied_environment(self, memo: Memo | None = None) -> Spec:
        extents = [self.extent(run, {} if memo is None else memo, None) for run in self.training]
        return extent.implied(extents, self.training[0].file.spaces())

    def setup(self, environment: Environment) -> None:
        super().setup(environment)
        if self.policy and self.estimate_policy:
            raise UserError(
                "`policy` states the behaviour and `estimate_policy` estimates it; keep one"
            )
        if self.policy:
            self.policy.setup(environment)
        self.lacking: dict[str, str] = {}
        """After `lengths`: a file that has no probabilities, among files and among test_files."""

    def ranges(self, key: str) -> Environment:
        """What the rows of `files` or `test_files` must fit.

        Without a simulator, nothing says that a state which only a test file shows is wrong.
        """
        if key == "files" or self.environment.simulated:
            return self.environment
        loose = copy.copy(self.environment)
        loose.space = dataclasses.replace(loose.space, discrete=False)
        return loose

    def extent(self, recording: Recording, memo: Memo, environment: Environment | None) -> Extent:
        """Checks every row."""
        policy = self.policy if environment else None
        against = environment and [repr(environment.space), environment.actions]
        key = digest(recording.identity(), fingerprint(Log), against, _description(policy))
        if key not in memo:
            memo[key] = Extent.of(transitions(recording.chunks(), environment, policy))
        return Extent(*memo[key])

    def lengths(self, memo: Memo) -> list[int] | None:
        trained = {digest(recording.identity()): recording for recording in self.training}
        for recording in self.testing:
            if twin := trained.get(digest(recording.identity())):
                raise UserError(
                    f"the test file {recording.file.path} holds the same as {twin.file.path}, "
                    "which is learned from; hold out other transitions"
                )
        rows: dict[str, list[int]] = {"files": [], "test_files": []}
        for key, runs in zip(rows, (self.training, self.testing), strict=True):
            for recording in runs:
                found = self.extent(recording, memo, self.ranges(key))
                rows[key].append(found.rows)
                if not (found.has_probability or self.estimate_policy):
                    self.lacking.setdefault(key, recording.file.path)
        self.has_behaviour_probability = "files" not in self.lacking
        return rows["files"]

    def identity(self, spec: Spec, seed: int, run: int) -> Any:
        return [self.training[run].identity(), spec["policy"], self.estimate_policy]

    def rows(self, seed: int, run: int, steps: int) -> Iterator[np.ndarray]:
        return self.read(self.training[run], self.ranges("files"), steps)

    def read(self, recording: Recording, ranges: Environment, steps: int) -> Iterator[np.ndarray]:
        """The first `steps` rows, or all if there are fewer."""

        def checked() -> Iterator[np.ndarray]:
            return transitions(recording.chunks(), ranges, self.policy)

        estimated = self.estimate_policy and np.isnan(next(checked())["behaviour_probability"][0])
        for rows in with_estimates(checked, self.environment.actions) if estimated else checked():
            yield rows[:steps]
            steps -= len(rows)
            if steps <= 0:
                return

    def behaviour(self, observations: np.ndarray) -> np.ndarray | None:
        return self.policy.table(observations, self.environment.actions) if self.policy else None

    def why_no_probability(self) -> str:
        return f"{_lack(self.lacking['files'])}. q_learning and cloning need neither"

    def why_no_held_out(self, needs_probability: bool) -> str | None:
        if not self.test_files:
            return "the log has none: list some under `test_files`, beside `files`"
        if needs_probability and "test_files" in self.lacking:
            return f"it also needs their behaviour probabilities, which {_lack(self.lacking['test_files'])}"
        return None

    def held_out_run(self, run: int) -> int:
        """Runs take the test logs in turn."""
        return self.testing.index(self.testing[run % len(self.testing)])

    def held_out_identity(self, run: int) -> Any:
        number = self.held_out_run(run)
        return [number, self.testing[number].identity()]

    def held_out(self, seed: int, run: int, steps: int) -> Iterator[np.ndarray]:
        return self.read(self.testing[self.held_out_run(run)], self.ranges("test_files"), steps)

    def why_no_states(self) -> str | None:
        if self.environment.restorable:
            return None
        return f"{self.environment.name} cannot be set to a logged observation"

    def states(
        self, count: int, rng: np.random.Generator, logged: Callable[[], np.ndarray]
    ) -> np.ndarray:
        observations = logged()["observation"]
        picked = observations[rng.integers(len(observations), size=count)]
        return np.array([self.environment.restore(observation) for observation in picked])


def _description(value: Any) -> Any:
    """A component's code and parameters, as plain data."""
    if not isinstance(value, Component):
        return repr(value)
    given = [getattr(value, parameter.attribute) for parameter in value.parameters().values()]
    return [fingerprint(type(value)), list(map(_description, given))]


def _lack(path: str) -> str:
    return (
        f"{path} does not give. Beside `files`, state the behaviour (`policy: uniform`, a list of "
        "probabilities or a behaviour's name), or write `estimate_policy: true`"
    )
