"""What planning finds in a log's files, and tells the user."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pipeline.experience.base import Inventory
from pipeline.experience.formats.columns import listed
from pipeline.experience.log import checks
from pipeline.experience.log.logged_run import LoggedRun

MOST_DESCRIBED = 6


class Summary(NamedTuple):
    """What the log of one run holds."""

    learned: list[int]
    """How many episodes, and how many rows."""
    held_out: list[int]
    has_probability: bool
    unread: list[str]
    notes: list[str]
    warnings: list[str]
    idle: dict[str, str]
    """The keys that have no effect on it, each with the reason."""

    @classmethod
    def of(
        cls, read: Callable[[], LoggedRun], fit: checks.Fit, share: float, test: bool
    ) -> "Summary":
        """Checks every row on the way."""
        log = read()
        place = log.parsed.table.place
        parts = (np.arange(0), np.arange(len(log.ended))) if test else log.split(share)
        for index in parts[test : 1 + bool(share or test)]:
            for number, rows in enumerate(checks.transitions(log, index, fit)):
                if fit.policy and not (number or log.parsed.has_probability):
                    checks.check_frequencies(fit.policy, fit.environment, rows, place)
        learned, held = ([log.episodes(index), len(index)] for index in parts)
        notes, warnings = log.notes(), log.timeline.warnings
        if fit.environment.continuous_actions:
            notes.insert(1, "actions are continuous, so any probabilities are densities")
            if log.parsed.has_probability or fit.policy:
                warnings = warnings + checks.not_as_drawn(log)
        return cls(learned, held, log.parsed.has_probability, log.unread, notes, warnings, log.idle)


def of(training: list[tuple[str, Summary]], testing: list[tuple[str, Summary]]) -> Inventory:
    """Each run comes after its file's name. Files that were read alike are described together."""
    alike: dict[tuple[str, ...], dict[str, None]] = {}
    warnings: dict[str, str] = {}
    for path, run in training + testing:
        alike.setdefault((*run.notes, *run.warnings), {})[path] = None
        for warning in run.warnings:
            warnings.setdefault(warning.lstrip("0123456789,"), f"In {path}, {warning}.")
    notes = []
    for lines, paths in list(alike.items())[:MOST_DESCRIBED]:
        notes += [f"{listed(list(paths), 3)}:", *(f"  {line}" for line in lines)]
    if len(alike) > MOST_DESCRIBED:
        notes.append(f"and {len(alike) - MOST_DESCRIBED:,} more")
    learned = np.sum([run.learned for _, run in training], axis=0)
    held = np.sum([run.held_out for _, run in training + testing], axis=0)
    tail = not testing and any(
        run.held_out[0] and "all rows are one episode" in run.notes for _, run in training
    )
    notes.append(
        f"Learning from {_counted(*learned)}; {_counted(*held) if held[0] else 'nothing'} held out"
        + " (the end of a log that is one episode)" * tail
    )
    return Inventory([run.learned[1] for _, run in training], notes, list(warnings.values()))


def _counted(episodes: int, rows: int) -> str:
    return f"{episodes:,} episode{'s' * (int(episodes) != 1)} ({rows:,} rows)"
