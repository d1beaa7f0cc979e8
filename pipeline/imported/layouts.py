"""One file of learning curves, in any of the layouts that tools write, as rows of one form."""

import functools
import importlib.util
import os
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from pipeline.errors import UserError
from pipeline.experience.formats import cells
from pipeline.experience.formats.columns import listed, plain
from pipeline.experience.formats.recordings import LogFile
from pipeline.experience.formats.table import Expected, Table
from pipeline.imported.patterns import EVENTS

STEPS = (
    "total_timesteps timesteps timesteps_total total_steps global_step env_steps env_step frames "
    "total_env_interacts num_timesteps environment_steps num_env_steps_sampled_lifetime",
    "step steps timestep time_step",
    "iteration training_iteration iter epoch update episode episodes",
)
"""Names for the step. Those of an earlier line win, and those of one line must not compete."""
LABELS = {
    "learner": "learner algorithm algo agent method",
    "environment": "environment env env_id env_name game task",
    "run": "run seed run_id repetition replicate trial",
    "tag": "tag metric variable",
}
"""Names for the columns that say whose curve a row belongs to. The first that a file has is used."""
RETURNS = {"value", "return", "returns", "ret", "reward", "rewards", "rew", "score", "eprewmean"}
HARMLESS = {
    "mean", "avg", "average", "ep", "episode", "episodic", "eval", "evaluation", "test", "train",
    "training", "rollout", "charts", "total", "per", "env", "runners",
}  # fmt: skip
"""Words beside which one of `RETURNS` is still the return."""
NOT_RETURNS = {"std", "min", "max", "loss", "len", "length", "var", "sem", "error"}
MONITOR = {"r", "l"}
CHARTED = " - "
"""Between the run and the metric, in the columns of a chart that Weights & Biases exported."""


class Asked(NamedTuple):
    """The user's names of columns. With `others`, every other column is read as labels too."""

    step: str | None = None
    value: str | None = None
    parameters: tuple[str, ...] = ()
    others: bool = False


class Sheet(NamedTuple):
    """`columns` has `step`, `value`, `blank` (the value's cell is empty) and `row`.

    It may have the keys of `LABELS`, and `name` for a chart's runs. A Monitor file has `time`, and
    its `step` is the episode's length.
    """

    columns: dict[str, np.ndarray]
    others: dict[str, np.ndarray]
    """Columns that may be parameters."""
    step: str
    value: str
    """What the file calls them. The value is "" if the rows have tags."""
    unread: list[str]
    table: Table


def read(path: str, asked: Asked) -> Sheet:
    if EVENTS in os.path.basename(path):
        return _events(path, asked)
    file, own = LogFile(path), {plain(name) for name in (*asked[:2], *asked.parameters) if name}
    expected = Expected(
        ("step", "value"), lambda name: name if _is_usual(name) or plain(name) in own else None
    )
    with file.reading():
        if file.runs > 1:
            return _stacked(file, asked, expected)
        table = file.table(0, expected)
        if sum(CHARTED in name for name in table.names) == max(len(table.names) - 1, 1):
            return _chart(table, asked)
        if set(map(plain, table.names)) >= MONITOR and asked.step in (None, "l"):
            return _monitor(file, table, asked)
        return _columns(table, asked)


def choose_value(names: Sequence[str], asked: str | None, place: str, kind: str = "column") -> str:
    """The user's, or else the only one of these columns or tags that is a return."""
    if asked:
        return _named(asked, names, "value", place, kind)
    likely = [name for name in names if _words(name) & RETURNS and not _words(name) & NOT_RETURNS]
    if len(likely) == 1 and _words(likely[0]) <= RETURNS | HARMLESS:
        return likely[0]
    if likely[1:]:
        raise UserError(
            f"{place}: {listed(likely)} could each be the value. Say which, as in `value: "
            f"{likely[0]}` or `--value {likely[0]}`"
        )
    raise UserError(
        f"{place}: which {kind} is the value? Give one of {listed(names)} as `value` or `--value`"
    )


def choose_tag(tags: Sequence[str], asked: str | None, place: str, kind: str) -> str:
    """As `choose_value`, but a file that logs one thing only is taken to log the value."""
    return tags[0] if len(tags) == 1 and not asked else choose_value(tags, asked, place, kind)


def is_step(name: str) -> bool:
    return any(_leaf(name) in names.split() for names in STEPS)


def is_measured(name: str) -> bool:
    """Whether its name shows that a column is no parameter."""
    return is_step(name) or _words(name) <= RETURNS | HARMLESS | NOT_RETURNS | {"time", "wall"}


@functools.lru_cache(4096)
def _words(name: str) -> frozenset[str]:
    return frozenset(plain(name).split("_"))


@functools.lru_cache(4096)
def _leaf(name: str) -> str:
    return plain(name.rpartition("/")[2])


@functools.lru_cache(4096)
def _is_usual(name: str) -> bool:
    labels = " ".join(LABELS.values()).split()
    known = is_step(name) or plain(name) in (*MONITOR, "t", *labels) or CHARTED in name
    return known or bool(_words(name) & RETURNS and _words(name) <= RETURNS | HARMLESS)


def _named(asked: str, names: Sequence[str], key: str, place: str, kind: str = "column") -> str:
    same = [name for name in names if name == asked]
    same = same or [name for name in names if plain(name) == plain(asked)]
    if len(same) != 1:
        raise UserError(
            f"{place}: `{key}` is {asked!r}, and {len(same) or 'no'} {kind}s have that name. The "
            f"{kind}s are: {listed(names)}"
        )
    return same[0]


def _choose_step(names: Sequence[str], asked: str | None, place: str) -> str:
    if asked:
        return _named(asked, names, "step", place)
    for usual in STEPS:
        if len(found := [name for name in names if _leaf(name) in usual.split()]) > 1:
            raise UserError(
                f"{place}: {listed(found)} could each be the step. Say which, as in `step: "
                f"{found[0]}` or `--step {found[0]}`"
            )
        if found:
            return found[0]
    raise UserError(
        f"{place}: which column is the step? Give one of {listed(names)} as `step` or `--step`"
    )


def _columns(table: Table, asked: Asked) -> Sheet:
    """A table with a column of steps and one of values, which may hold several curves."""
    names, place = table.names, table.place
    step = _choose_step(names, asked.step, place)
    given = [_named(name, names, "parameters", place) for name in asked.parameters]
    free = {plain(name): name for name in names if name not in (step, asked.value, *given)}
    labels = {
        key: present[0]
        for key, usual in LABELS.items()
        if (present := [free[name] for name in usual.split() if name in free])
    }
    rest = [name for name in names if name not in (step, *labels.values(), *given)]
    evaluated = "results" in names and step == "timesteps"
    if tagged := "tag" in labels and "value" in free:
        value = free["value"]
    else:
        labels.pop("tag", None)
        value = choose_value(rest, asked.value or ("results" if evaluated else None), place)
    unread = [
        name for name in names if name not in (step, value, *labels.values(), *given) and name
    ]
    others = given + [name for name in unread if asked.others and names.count(name) == 1]
    others = given if evaluated else others
    found = _gathered(table, [step, value], list(labels.values()), others)
    steps, values = found.numbers[step], found.numbers[value]
    blank, row = found.blank[value], found.rows
    if steps.shape[1] == 1 and evaluated:  # Stable-Baselines3 keeps each episode's return
        values = values.mean(axis=1, keepdims=True)
    if (width := steps.shape[1]) != values.shape[1]:
        raise UserError(
            f"{table.where(row[0])}: {value} has {values.shape[1]} numbers in a row, and {step} has "
            f"{width}. Give each step one value, and each run rows or a file of its own"
        )
    columns = {key: found.labels[name] for key, name in labels.items()}
    columns = {
        key: one.repeat(width) for key, one in (columns | {"row": row, "blank": blank}).items()
    }
    columns |= {"step": steps.ravel(), "value": values.ravel()}
    extra = {name: found.labels[name].repeat(width) for name in others}
    return Sheet(columns, extra, step, "" if tagged else value, unread, table)


def _stacked(file: LogFile, asked: Asked, expected: Expected) -> Sheet:
    """A structured array (runs, steps)."""
    sheets = [_columns(file.table(run, expected), asked) for run in range(file.runs)]
    columns, others = _joined([s.columns for s in sheets]), _joined([s.others for s in sheets])
    lengths = [len(sheet.columns["step"]) for sheet in sheets]
    columns.setdefault("run", np.arange(file.runs).astype(str).astype(object).repeat(lengths))
    return sheets[0]._replace(columns=columns, others=others, table=_Place(file.path))


def _monitor(file: LogFile, table: Table, asked: Asked) -> Sheet:
    """Stable-Baselines3's Monitor: an episode's return, its length, and seconds since `t_start`."""
    place, names = table.place, table.names
    value = _named(asked.value or "r", names, "value", place)
    length = _named("l", names, "step", place)
    time = [name for name in names if plain(name) == "t"][:1]
    found = _gathered(table, [value, length, *time], [], [])
    lengths = found.numbers[length][:, 0]
    with file.open() as opened:
        start = re.search(rb't_start"*: *([\d.]+)', opened.read(2**16))
    # Without a clock, parallel environments are taken to step together.
    times = found.numbers[time[0]][:, 0] if time else lengths.cumsum()
    columns = {
        "step": lengths, "value": found.numbers[value][:, 0], "blank": found.blank[value],
        "time": times + float(start[1] if start and time else 0), "row": found.rows,
    }  # fmt: skip
    if (unknown := np.isnan(lengths + times) | columns["blank"]).any():
        empty = " or ".join([value, length, *time])
        raise UserError(f"{table.where(found.rows[unknown][0])}: {empty} is empty")
    unread = [name for name in names if name not in (value, length, *time)]
    return Sheet(columns, {}, "the episodes' lengths", value, unread, table)


def _chart(table: Table, asked: Asked) -> Sheet:
    """Weights & Biases' export: a column `run - metric` for each run, with __MIN and __MAX."""
    names, place = table.names, table.place
    step = next(name for name in names if CHARTED not in name)
    if asked.step:
        _named(asked.step, [step], "step", place)
    lines = {name: name.rpartition(CHARTED) for name in names if name != step}
    lines = {name: line for name, line in lines.items() if not name.endswith(("__MIN", "__MAX"))}
    metrics = list(dict.fromkeys(metric for *_, metric in lines.values() if metric != "_step"))
    metric = choose_tag(metrics, asked.value, place, "metric")
    runs = {name: run for name, (run, _, own) in lines.items() if own == metric}
    bounds = [name + end for name in runs for end in ("__MIN", "__MAX") if name + end in names]
    found = _gathered(table, [step, *runs, *bounds], [], [])
    for name, run in runs.items():
        low, high = (found.numbers.get(name + end, np.nan) for end in ("__MIN", "__MAX"))
        if re.match(r"[\w./]+: ", run) or np.any(low < high):
            raise UserError(
                f"{place}: {name} is a group's average, by its name or by its __MIN and __MAX, and "
                "intervals need the runs themselves. Export the chart with grouping turned off"
            )
    columns = {
        "step": np.tile(found.numbers[step][:, 0], len(runs)),
        "value": np.concatenate([found.numbers[name][:, 0] for name in runs]),
        "blank": np.concatenate([found.blank[name] for name in runs]),
        "row": np.tile(found.rows, len(runs)),
        "name": np.array(list(runs.values()), object).repeat(len(found.rows)),
    }
    return Sheet(columns, {}, step, metric, [other for other in metrics if other != metric], table)


class _Place(Table):
    """A file whose rows have no numbers that would help its owner."""

    def __init__(self, place: str) -> None:
        self.place = place

    def where(self, number: int) -> str:
        return self.place


def _events(path: str, asked: Asked) -> Sheet:
    """The scalars of a TensorBoard event file. Each tag has steps of its own."""
    if not importlib.util.find_spec("tensorboard"):
        raise UserError(f"{path} needs an extra: pip install 'offtrace[tensorboard]'")
    from google.protobuf.message import DecodeError
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.util.tensor_util import make_ndarray

    if asked.step:
        _named(asked.step, ["step"], "step", path)
    rows: list[tuple[str, int, float]] = []
    with open(path, "rb") as file:
        # A record is its length, a checksum, the event and a checksum. TensorBoard's own loader
        # works these out in Python, which takes ten times as long as all the rest.
        left = os.path.getsize(path)
        while (left := left - (size := int.from_bytes(file.read(12)[:8], "little")) - 16) >= 0:
            try:
                event = Event.FromString(file.read(size + 4)[:size])
            except DecodeError:
                raise UserError(f"{path} is damaged {left:,} bytes before its end") from None
            for one in event.summary.value:
                if (kind := one.WhichOneof("value")) == "simple_value":
                    rows.append((one.tag, event.step, one.simple_value))
                elif kind == "tensor" and not one.tensor.tensor_shape.dim:
                    number = make_ndarray(one.tensor)
                    rows += [(one.tag, event.step, number.item())] * (number.dtype.kind in "fiu")
    found = np.array(rows, [("tag", object), ("step", float), ("value", float)])
    columns = {key: found[key] for key in ("tag", "step", "value")}
    columns |= {"blank": np.zeros(len(rows), bool), "row": np.zeros(len(rows), int)}
    return Sheet(columns, {}, "step", "", [], _Place(path))


class _Gathered(NamedTuple):
    numbers: dict[str, np.ndarray]
    """(rows, numbers in a cell)"""
    blank: dict[str, np.ndarray]
    labels: dict[str, np.ndarray]
    rows: np.ndarray


def _gathered(table: Table, numbers: list[str], words: list[str], others: list[str]) -> _Gathered:
    """Whole columns: `numbers`, `words` as text, and `others` as numbers if they are."""
    for name in (*numbers, *words):
        if table.names.count(name) > 1:
            raise UserError(f"{table.place}: several columns are named {name}; keep one")
    reader, batches = cells.Cells(table.separator), []
    for batch in table.batches({name: [name] for name in (*numbers, *words, *others)}):
        raw = {name: column for name, (column,) in batch.columns.items()}
        found = _Gathered({}, {}, {}, np.asarray(batch.numbers))
        reader.settle_mark([raw[name] for name in (*numbers, *others)])
        for name, column in raw.items():
            try:
                if name in numbers:
                    found.numbers[name], found.blank[name] = _numbers(reader, column)
                else:
                    found.labels[name] = _labels(reader if name in others else None, column)
            except cells.BadCell as bad:
                where = table.where(found.rows[bad.args[0]])
                raise UserError(f"{where}: {name} {bad.args[1]}") from None
        batches.append(found)
    if not batches:
        return _Gathered(
            dict.fromkeys(numbers, np.zeros((0, 1))), dict.fromkeys(numbers, np.zeros(0, bool)),
            dict.fromkeys(words + others, np.zeros(0, object)), np.zeros(0, int),
        )  # fmt: skip
    values, blank, labels, rows = zip(*batches, strict=True)
    return _Gathered(_joined(values), _joined(blank), _joined(labels), np.concatenate(rows))


def _joined(parts: Sequence[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _numbers(reader: cells.Cells, column: Any) -> tuple[np.ndarray, np.ndarray]:
    """The column's numbers, and which cells are empty. A written NaN is not empty, but a failure."""
    if isinstance(column, np.ndarray) and column.dtype.kind in "biuf":
        return column.reshape(len(column), -1).astype(float), np.zeros(len(column), bool)
    values = reader.numbers(cells.arrow(column))
    blank = np.isnan(values).all(axis=1)
    if blank.any() and isinstance(column, np.ndarray):
        blank &= np.array([str(cell).lower() != "nan" for cell in column])
    elif blank.any():
        spelled = pc.match_substring(pc.cast(column, "string"), "nan", ignore_case=True)
        blank &= ~np.asarray(spelled.fill_null(False))
    return values, blank


def _labels(reader: cells.Cells | None, column: Any) -> np.ndarray:
    """Objects: numbers if there is a `reader` that can read them so, and otherwise text or None."""
    if isinstance(column, np.ndarray) and column.ndim > 1:
        return np.array(list(map(str, column.tolist())), object)
    column = cells.arrow(column)
    try:
        if reader and (values := reader.numbers(column)).shape[1] == 1:
            return values[:, 0].astype(object)
    except cells.BadCell:
        pass
    return cells.texts(column)
