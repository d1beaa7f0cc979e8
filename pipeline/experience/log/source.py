"""The source of experience that reads files."""

import functools
import re
from collections.abc import Callable, Iterator, MutableMapping
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, Lt, MinLen

from pipeline.component import ANY_ACTIONS, Component, Count, Spec
from pipeline.core.digests import digest
from pipeline.core.fingerprint import fingerprint
from pipeline.environments.base import Environment
from pipeline.environments.gym_spaces import without_text
from pipeline.errors import UserError
from pipeline.experience.base import Inventory, Source
from pipeline.experience.behaviours.base import Behaviour
from pipeline.experience.formats import columns, minari_log
from pipeline.experience.formats.recordings import Recording, recordings
from pipeline.experience.log import checks, extent, inventory
from pipeline.experience.log.ends import Stated
from pipeline.experience.log.estimation import with_estimates
from pipeline.experience.log.extent import Extent
from pipeline.experience.log.inventory import Summary
from pipeline.experience.log.logged_run import LoggedRun, logged_run
from pipeline.policies.distributions import Distribution

Memo = MutableMapping[str, Any]
HELD_OUT_SHARE = 0.3
DENSITY = (
    "log the density of each action, or state the behaviour that made the log, with its own "
    "numbers, as in `policy: {name: gaussian, mean: M, sd: S}`"
)
MAY_BE_PROBABILITY = r"prob(?!e|lem)|propens|dens|pdf|likel|(^|_)(p|pi|mu|logp|logpi|lp)(_|\d|$)"


class Log(Source):
    """Recorded transitions: CSV, Parquet, JSON lines, NPZ, HDF5, .npy or a Minari dataset.

    A file is one run, except an .npy, which can hold several. `columns` names columns that have
    none of the usual names, and `actions` the log's labels in the environment's order.
    `continuous` says which kind the actions are, where their values leave a doubt. `one_step`
    makes each row an episode. `ends` says what a single `done`, or an end without a flag,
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
        if len(self.testing) > len(self.training):
            raise UserError(
                f"`test_files` hold {len(self.testing)} runs and `files` only {len(self.training)}. "
                "Each run uses one test log, so the others would go unread; join them into one file"
            )
        if self.one_step:
            self._refuse_beside_one_step()
        self._check_kind_of_actions()
        self._check_order_of_keys()
        if self.actions and not len(set(self.actions)) == len(self.actions) == environment.actions:
            raise UserError(
                f"`actions` is {self.actions}; it must name each of the {environment.actions} "
                f"actions of {environment.name} once"
            )
        if self.policy:
            self.policy.setup(environment)
        self.lacking: dict[bool, str] = {}
        """After `inventory`: what to say of a file without probabilities, by whether it is a test."""

    def _refuse_beside_one_step(self) -> None:
        harmless = {"ends": "terminated", "time_limit": None, "autoreset": "none"}
        for key, value in harmless.items():
            if getattr(self, key) not in (None, value):
                raise UserError(
                    f"`{key}: {getattr(self, key)}` has no effect beside `one_step: true`, which "
                    "makes each row a whole episode that terminates; remove one of the two"
                )

    def _check_kind_of_actions(self) -> None:
        """Refuses `continuous`, `actions` or `estimate_policy` where they do not suit the actions."""
        continuous = self.environment.continuous_actions
        if self.continuous not in (None, continuous):
            raise UserError(
                f"`continuous` is {str(self.continuous).lower()}, but the environment's actions are "
                f"{'continuous' if continuous else 'discrete'}; remove it"
            )
        if continuous and self.actions:
            raise UserError("`actions` lists discrete actions, and these are continuous; remove it")
        if continuous and self.estimate_policy:
            raise UserError(
                f"`estimate_policy` counts discrete actions. For continuous ones, {DENSITY}"
            )

    def _check_order_of_keys(self) -> None:
        """A Minari dataset's Dict is flattened in its own order, which must be the environment's."""
        own = getattr(self.environment, "key_paths", None)
        if (space := getattr(self.environment, "observation_space", None)) is not None:
            own = minari_log.key_paths(without_text(space))
        for file, run in self.training + self.testing:
            if own and file.format == "Minari":
                with file.reading():
                    theirs = file.table(run, columns.expected({})).key_paths([])
                if theirs != own and sorted(map(str, theirs)) == sorted(map(str, own)):
                    raise UserError(
                        f"{file.path} has the observation's parts in the order {theirs}, but the "
                        f"environment has {own}; save the dataset with the environment's space"
                    )

    def open(self, run: Recording) -> LoggedRun:
        return logged_run(run, *self.reading)

    def fit(self, run: Recording, testing: bool) -> checks.Fit:
        """Without a simulator, nothing says that a state which only a test file shows is wrong."""
        environment = self.environment
        labels = self.actions or getattr(environment, "action_labels", None)
        if labels and (declared := run.file.spaces()) and declared[1].dimensions == 1:
            # Minari's reader counts actions from 0, whatever their space starts at.
            labels = [one if isinstance(one, str) else one - declared[1].low[0] for one in labels]
        return checks.Fit(environment, labels, self.policy, testing and not environment.simulated)

    def summary(self, memo: Memo, run: Recording, testing: bool) -> Summary:
        """Checks every row."""
        fit, share = self.fit(run, testing), self.hold_out or 0.0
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
            self.lacking.setdefault(testing, _lack(run.file.path, found.unread, fit.environment))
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
        path, first = training[0]
        for key, reason in first.idle.items():
            if all(key in summary.idle for _, summary in training + testing):
                raise UserError(
                    f"`{key}: {str(getattr(self, key)).lower()}` has no effect on {path}, so remove "
                    f"it: {reason}"
                )
        self.has_behaviour_probability = False not in self.lacking
        found = inventory.of(training, testing)
        if self.estimate_policy and all(one.has_probability for _, one in training + testing):
            found.warnings.append(
                "`estimate_policy: true` is not used, since every file has the behaviour's "
                "probabilities. To have estimates in their place, write `columns: "
                "{behaviour_probability: null, log_probability: null}`."
            )
        return found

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
        log, fit = self.open(self.training[run]), self.fit(self.training[run], False)
        return self.read(log, log.split(self.hold_out or 0)[0], fit, steps)

    def read(
        self, log: LoggedRun, index: np.ndarray, fit: checks.Fit, steps: int
    ) -> Iterator[np.ndarray]:
        """The first `steps` of these rows, or all if there are fewer."""
        checked = functools.partial(checks.transitions, log, index, fit)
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
        log = self.open(recording := (self.testing or self.training)[self.held_out_run(run)])
        index = log.split(self.hold_out)[1] if self.hold_out else np.arange(len(log.ended))
        return self.read(log, index, self.fit(recording, bool(self.testing)), steps)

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


def _lack(path: str, unread: list[str], environment: Environment) -> str:
    """The end of a refusal, for a file without probabilities whose `unread` columns may hold them."""
    likely = [name for name in unread if re.search(MAY_BE_PROBABILITY, columns.plain(name))]
    numbered = len({re.sub(r"\d+", "#", name) for name in likely}) == 1
    continuous, count = environment.continuous_actions, environment.actions
    if likely[1:] and len(likely) == count and (numbered or continuous):
        likely.sort(key=lambda name: (len(name), name))
        each = "density in each dimension" if continuous else "probability of each action"
        column = f"If these hold its {each}, write {columns.probability_entry(likely)}"
    elif len(likely) == 1:
        column = (
            f"If {likely[0]} is its probability of the whole action taken, write "
            f"{columns.probability_entry(likely)}"
        )
    else:
        column = (
            "Name the column that has its probability of the whole action taken under `columns`, "
            "as `behaviour_probability` or `log_probability`"
        ) + f" (it may be one of {columns.listed(likely)})" * bool(likely)
    discrete = (
        "state the behaviour if you know it (`policy: uniform`, a list of probabilities or a "
        "behaviour's name), or write `estimate_policy: true` if it never changed"
    )
    return (
        f"{path} does not give. They are the logging policy's, and are set beside `files`. "
        f"{column}. Otherwise {DENSITY if continuous else discrete}"
    )


def _description(value: Any) -> Any:
    """A component's code and parameters, as plain data."""
    if not isinstance(value, Component):
        return repr(value)
    given = [getattr(value, parameter.attribute) for parameter in value.parameters().values()]
    return [fingerprint(type(value)), list(map(_description, given))]
