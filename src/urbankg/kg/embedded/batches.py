"""Tables of any size into and out of Ladybug.

It holds a query's whole result, and all rows that Python hands it, in memory. Parquet files it
reads and writes as a stream, so large tables travel through the temporary folder.
"""

import glob
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import cast

import ladybug
import polars as pl
import pyarrow as pa

from urbankg.files import scratch_folder
from urbankg.kg.staging import Rows
from urbankg.kg.store import BATCH_ROWS, Parameters

LARGE_ROWS = 1_000_000  # the way through a file takes twice the time
_LEAST_BYTES_A_ROW = 16  # in a graph's file
_ROW_GROUP = 1 << 16  # Ladybug's threads each read one at a time


def execute(
    connection: ladybug.Connection, cypher: str, parameters: Parameters | None = None
) -> ladybug.QueryResult:
    result = connection.execute(cypher, dict(parameters or {}))
    return cast(ladybug.QueryResult, result[-1] if isinstance(result, list) else result)


def read_batches(
    connection: ladybug.Connection,
    cypher: str,
    parameters: Parameters | None,
    large: Callable[[], AbstractContextManager[ladybug.Connection]] | None = None,
) -> Iterator[pa.Table]:
    """The result of a query of `cypher.queries`. `large` lends the connection for a large one."""
    if not _is_large(connection, cypher, parameters):
        if (rows := execute(connection, cypher, parameters).get_as_arrow()).num_rows:
            yield rows
        return
    import pyarrow.parquet

    with scratch_folder() as folder:
        path = folder / "rows.parquet"
        with large() if large else nullcontext(connection) as writer:
            execute(writer, f"COPY ({cypher}) TO {_quoted(str(path))}", parameters)
        with pyarrow.parquet.ParquetFile(path, pre_buffer=False) as file:
            for batch in file.iter_batches(BATCH_ROWS):
                yield pa.Table.from_batches([batch])


def copy(connection: ladybug.Connection, into: str, rows: Rows) -> None:
    """`into` is a COPY statement with `$rows` as its source."""
    execute(connection, into, {"rows": _numbered(rows.collect())})


def copy_through_file(connection: ladybug.Connection, into: str, rows: Rows) -> None:
    import pyarrow.parquet

    with scratch_folder() as folder:
        path, schema = folder / "rows.parquet", _numbered(rows.scan().clear().collect()).schema
        plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
        with pyarrow.parquet.ParquetWriter(path, schema, **plain) as file:
            for batch in rows.batches():
                file.write_table(_numbered(batch), _ROW_GROUP)
                del batch
        pa.default_memory_pool().release_unused()
        execute(connection, into.replace("$rows", _quoted(glob.escape(str(path)))))


def _numbered(rows: pl.DataFrame) -> pa.Table:
    """COPY maps columns by position, and reads some of our names as keywords."""
    return rows.to_arrow().rename_columns([f"c{n}" for n in range(rows.width)])


def _is_large(connection: ladybug.Connection, cypher: str, parameters: Parameters | None) -> bool:
    file = Path(connection.database.database_path)
    if not file.is_file() or file.stat().st_size < LARGE_ROWS * _LEAST_BYTES_A_ROW:
        return False
    counted = execute(connection, cypher.rpartition(" RETURN ")[0] + " RETURN count(*)", parameters)
    return bool(counted.get_as_arrow().column(0)[0].as_py() > LARGE_ROWS)


def _quoted(path: str) -> str:
    return "'{}'".format(path.replace("\\", "\\\\").replace("'", "\\'"))
