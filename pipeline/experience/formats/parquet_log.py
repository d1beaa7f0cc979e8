"""Parquet logs. An observation is numbered columns, or one column of lists."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from pipeline.errors import UserError
from pipeline.experience.formats import columns
from pipeline.experience.formats.columns import CHUNK_CELLS, Chunk


def read(path: str) -> Iterator[Chunk]:
    # Given an open file, pyarrow cannot take the path for the address of a remote store.
    with (
        open(path, "rb") as raw,
        parquet.ParquetFile(raw, buffer_size=2**20, pre_buffer=False) as file,
    ):
        names, metadata, done = file.schema_arrow.names, file.metadata, 0
        found = columns.locate(names, path)
        fields = {field: [names[position] for position in at] for field, at in found.items()}
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        cells = sum(g.column(c).num_values for g in groups for c in range(g.num_columns))
        size = CHUNK_CELLS * metadata.num_rows // max(cells, 1) + 1
        wanted = [name for group in fields.values() for name in group]
        for batch in file.iter_batches(size, columns=wanted, use_threads=False):
            rows, done = range(done, done + len(batch)), done + len(batch)
            values = {
                field: columns.joined(field, [_array(batch[n], n, path, rows) for n in group], path)
                for field, group in fields.items()
            }
            yield Chunk(values, f"{path}, row", rows)


def _array(column: Any, name: str, path: str, rows: range) -> np.ndarray:
    """(rows, values in a row), with NaN for null."""
    if isinstance(column, pa.ExtensionArray):
        column = column.storage
    while isinstance(column, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
        lengths = np.asarray(pc.list_value_length(column).fill_null(0))
        if len(odd := np.flatnonzero(lengths != lengths.max(initial=0))):
            raise UserError(
                f"{path}, row {rows[odd[0] * len(rows) // len(lengths)]}: {name} has "
                f"{lengths[odd[0]]} values; it must have {lengths.max()}, like other rows"
            )
        column = column.flatten()
    try:
        return np.asarray(pc.cast(column, pa.float64())).reshape(len(rows), -1)
    except pa.ArrowException as error:
        raise UserError(f"{path}: the column {name} must hold numbers ({error})") from None
