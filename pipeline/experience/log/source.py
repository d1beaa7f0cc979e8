"""The source of experience that reads files."""

import functools
from collections.abc import Callable, Iterator, MutableMapping
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, Lt, MinLen

from pipeline.component import ANY_ACTIONS, Component, Count, Spec
from pipeline.core.digests import digest
from pipeline.core.fingerprint import fingerprint
from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.experience.base import Inventory, Source
from pipeline.experience.behaviours.base import Behaviour
from pipeline.experience.formats.recordings import Recording, recordings
from pipeline.experience.log import checks, extent, inventory, refusals
from pipeline.experience.log.episodes import Stated
from pipeline.experience.log.estimation import with_estimates
from pipeline.experience.log.extent import Extent
from pipeline.experience.log.imported import Imported, imported
from pipeline.experience.log.inventory import Summary
from pipeline.policies.distributions import Distribution

Memo = MutableMapping[str, Any]
HELD_OUT_SHARE = 0.3


class Log(Source):
    """Recorded transitions: CSV, Parquet, JSON lines, NPZ, HDF5, .npy or a Minari dataset.

    A file is one run, except an .npy, which can hold several. `columns` names columns that have
    none of the usual names, and `actions` the log's labels in the environment's order.
    `continuous` says which kind the actions are, where their values leave a doubt. `one_step`
    makes each row an episode. `ends` says what a single `done`, or an id's end without a flag,
    means; at the step `time_limit`, it is a truncation. `autoreset` says how a vector environment's
    resets were logged. Where files give no behaviour probability, `policy` states the behaviour or
    `estimate_policy` has it estimated. Estimators use `test_files`, or else the share `hold_out` of
    each run's episodes; nothing learns from either.
    """

    name = "log"
    slowness = 40.0
    recorded = True
    action_kinds = ANY_ACTIONS

    files: Annotated[list[str], MinLen(1)]
    test_files: list[str] | None = None
    hold_out: Annotated[float, Ge(0), Lt(1)] | None = None
    columns: dict[str, str | list[str] | None] | None = None
    actions: list[int | float | str] | None = None
    continuous: bool | None = None
    one_step: bool | None = None
    ends: Literal["terminated", "truncated"] | None = None
    time_limit: Count | None = None
    autoreset: Literal["next_step", "same_step", "none"] | None = None
    policy: Behaviour | None = None
    estimate_policy: bool = False

    @classmethod
    def for_estimators(cls, spec: Spec) -> Spec:
        if spec["test_files"] or spec["hold_out"] is not None:
            return spec
        return spec | {"hold_out": HELD_OUT_SHARE}

    @functools.cached_property
    def training(self) -> list[Recording]:
        return recordings(self.files)

    @functools.cached_property
    def testing(self) -> list[Recording]:
        return recordings(self.test_files or [])

    @property
    def reading(self) -> tuple[dict[str, Any], Stated]:
        """All that bears on how a file is read."""
        return self.columns or {}, Stated(self.one_step, self.ends, self.time_limit, self.autoreset)

    def remembered(self, memo: Memo, run: Recording, find: Callable[[], Any], *key: Any) -> Any:
        name = digest(run.identity(), self.reading, fingerprint(Log), *key)
        if name not in memo:
            memo[name] = find()
        return memo[name]

    def implied_environment(self, memo: Memo | None = None) -> Spec:
        def one(run: Recording) -> Extent:
            def find() -> Extent:
                return Extent.of(self.open(run), continuous)

            return Extent(*self.remembered({} if memo is None else memo, run, find, continuous))

        declared = self.training[0].file.spaces()
        continuous = False if self.actions and not self.continuous else self.continuous
        if declared:
            continuous = not declared[1].discrete
        return extent.implied(list(map(one, self.training)), declared, self.actions)

    def setup(self, environment: Environment) -> None:
        super().setup(environment)
        if self.policy and self.estimate_policy:
            raise UserError(
                "`policy` states the behaviour and `estimate_policy` estimates it; keep one"
            )
        if self.test_files and self.hold_out:
            raise UserError("`test_files` are held out already; remove them or `hold_out`")
        refusals.check_kind(environment, self.continuous, bool(self.actions), self.estimate_policy)
        if self.actions and not len(set(self.actions)) == len(self.actions) == environment.actions:
            raise UserError(
                f"`actions` is {self.actions}; it must name each of the {environment.actions} "
                f"actions of {environment.name} once"
            )
        if self.policy:
            self.policy.setup(environment)
        self.lacking: dict[bool, str] = {}
        """After `inventory`: what to say of a file without probabilities, by whether it is a test."""

    def open(self, run: Recording) -> Imported:
        return imported(run, *self.reading)

    def fit(self, testing: bool) -> checks.Fit:
        """Without a simulator, nothing says that a state which only a test file shows is wrong."""
        environment = self.environment
        labels = self.actions or getattr(environment, "action_labels", None)
        return checks.Fit(environment, labels, self.policy, testing and not environment.simulated)

    def summary(self, memo: Memo, run: Recording, testing: bool) -> Summary:
        """Checks every row."""
        fit, share = self.fit(testing), self.hold_out or 0.0
        against = [
            repr(fit.environment.space),
            fit.environment.actions,
            repr(fit.environment.action_box),
            fit.actions,
            testing,
            share,
        ]
        against += [getattr(fit.environment, "state_labels", None), _description(self.policy)]
        find = functools.partial(Summary.of, functools.partial(self.open, run), fit, share, testing)
        found = Summary(*self.remembered(memo, run, find, against))
        if not (found.has_probability or self.policy or self.estimate_policy):
            self.lacking.setdefault(
                testing, refusals.lack(run.file.path, found.unread, fit.environment)
            )
        return found

    def inventory(self, memo: Memo) -> Inventory:
        trained = {digest(run.identity()): run for run in self.training}
        for run in self.testing:
            if twin := trained.get(digest(run.identity())):
                raise UserError(
                    f"the test file {run.file.path} holds the same as {twin.file.path}, "
                    "which is learned from; hold out other transitions"
                )
        training = [(run.file.path, self.summary(memo, run, False)) for run in self.training]
        testing = [(run.file.path, self.summary(memo, run, True)) for run in self.testing]
        self.has_behaviour_probability = False not in self.lacking
        return inventory.of(training, testing)

    def identity(self, spec: Spec, seed: int, run: int) -> Any:
        behaviour = [spec["policy"], self.estimate_policy]
        return [
            self.training[run].identity(),
            self.reading,
            self.actions,
            self.hold_out or 0,
            behaviour,
        ]

    def rows(self, seed: int, run: int, steps: int) -> Iterator[np.ndarray]:
        log = self.open(self.training[run])
        return self.read(log, log.split(self.hold_out or 0)[0], False, steps)

    def read(
        self, log: Imported, index: np.ndarray, test: bool, steps: int
    ) -> Iterator[np.ndarray]:
        """The first `steps` of these rows, or all if there are fewer."""
        checked = functools.partial(checks.transitions, log, index, self.fit(test))
        estimated = self.estimate_policy and not log.parsed.has_probability
        for rows in with_estimates(checked, self.environment.actions) if estimated else checked():
            yield rows[:steps]
            steps -= len(rows)
            if steps <= 0:
                return

    def behaviour(self, observations: np.ndarray) -> np.ndarray | None:
        return self.policy.table(observations, self.environment) if self.policy else None

    def distribution(self) -> Distribution:
        if self.policy:
            return self.policy.distribution_for(self.environment)
        return super().distribution()

    def why_no_probability(self) -> str:
        others = (
            "cloning needs"
            if self.environment.continuous_actions
            else "q_learning and cloning need"
        )
        return f"{self.lacking[False]}. {others} neither"

    def why_no_held_out(self, needs_probability: bool) -> str | None:
        if not (self.test_files or self.hold_out):
            return "the log has none: remove `hold_out: 0`, or list some under `test_files`"
        if needs_probability and (lack := self.lacking.get(bool(self.test_files))):
            return f"it also needs their behaviour probabilities, which {lack}"
        return None

    def held_out_run(self, run: int) -> int:
        """Runs take the test logs in turn."""
        logs = self.testing or self.training
        return logs.index(logs[run % len(logs)])

    def held_out_identity(self, run: int) -> Any:
        number = self.held_out_run(run)
        return [number, (self.testing or self.training)[number].identity()]

    def held_out(self, seed: int, run: int, steps: int) -> Iterator[np.ndarray]:
        log = self.open((self.testing or self.training)[self.held_out_run(run)])
        index = log.split(self.hold_out)[1] if self.hold_out else np.arange(len(log.ended))
        return self.read(log, index, bool(self.testing), steps)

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
