"""Parquet logs."""

import contextlib
from collections.abc import Iterator
from typing import Any

from pipeline.experience.formats.table import BATCH_CELLS, Batch, Fields, Table


class ParquetTable(Table):
    """A struct gives a column for each of its fields, such as `info.propensity`."""

    def __init__(self, path: str) -> None:
        self.place = path
        with self._open() as file:
            columns = [(name, top.name) for top in file.schema_arrow for name in _leaves(top)]
        self.names, self.homes = [name for name, _ in columns], dict(columns)

    @contextlib.contextmanager
    def _open(self) -> Iterator[Any]:
        from pyarrow import parquet

        # Given an open file, pyarrow cannot take the path for the address of a remote store.
        with (
            open(self.place, "rb") as raw,
            parquet.ParquetFile(raw, buffer_size=2**20, pre_buffer=False) as file,
        ):
            yield file

    def batches(self, fields: Fields) -> Iterator[Batch]:
        import pyarrow as pa

        with self._open() as file:
            metadata, done = file.metadata, 0
            groups = map(metadata.row_group, range(metadata.num_row_groups))
            cells = sum(g.column(c).num_values for g in groups for c in range(g.num_columns))
            size = BATCH_CELLS * metadata.num_rows // max(cells, 1) + 1
            wanted = list({self.homes[name]: None for names in fields.values() for name in names})
            for batch in file.iter_batches(size, columns=wanted, use_threads=False):
                flat = _flat(pa.table(batch))
                found = {field: [flat[name].chunk(0) for name in fields[field]] for field in fields}
                yield Batch(found, range(done, done := done + len(batch)))


def _leaves(field: Any) -> list[str]:
    """The names that `_flat` gives the fields of this column."""
    parts = field.flatten()
    return [field.name] if parts == [field] else [name for p in parts for name in _leaves(p)]


def _flat(table: Any) -> Any:
    import pyarrow as pa

    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table
