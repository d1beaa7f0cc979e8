"""Parquet logs."""

import contextlib
from collections.abc import Iterator
from typing import Any

from pipeline.experience.formats.table import BATCH_CELLS, Batch, Fields, Table


class ParquetTable(Table):
    def __init__(self, path: str) -> None:
        self.place = path
        with self._open() as file:
            self.names = file.schema_arrow.names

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
        with self._open() as file:
            metadata, done = file.metadata, 0
            groups = map(metadata.row_group, range(metadata.num_row_groups))
            cells = sum(g.column(c).num_values for g in groups for c in range(g.num_columns))
            size = BATCH_CELLS * metadata.num_rows // max(cells, 1) + 1
            wanted = list({name: None for names in fields.values() for name in names})
            for batch in file.iter_batches(size, columns=wanted, use_threads=False):
                found = {field: [batch[name] for name in names] for field, names in fields.items()}
                yield Batch(found, range(done, done := done + len(batch)))
