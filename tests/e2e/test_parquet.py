"""What the Parquet writer makes, as other programs read it."""

import duckdb
import pyarrow.parquet as pq
import pytest
from random_rows import RandomRows, plain_rows

COMPRESSIONS = ["snappy", "zstd", "none"]


def write(job, schema, records, status=0, **sink):
    """Returns the folder."""
    job.append("in.json", records)
    source = {"type": "file", "path": "in.json", "format": "json", "schema": schema}
    sink = {"type": "parquet", "from": "in", "path": "lake"} | sink
    job.define({"name": "test", "sources": {"in": source}, "sinks": {"lake": sink}})
    job.run("--drain", status=status)
    return job.folder / "lake"


def files(folder):
    return sorted(folder.glob("**/*.parquet"))


def sql(folder, query):
    """The folder is the table `t`."""
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.read_parquet(list(map(str, files(folder))), hive_partitioning=False).create_view("t")
    return connection.sql(query)


def expect_rows(folder, rows):
    for table in pq.read_table(folder, partitioning=None), sql(folder, "FROM t").to_arrow_table():
        table.validate(full=True)
        found = plain_rows(table)
        assert len(found) == len(rows)
        for row, expected in zip(found, rows, strict=True):
            assert row == expected


@pytest.mark.parametrize("seed", range(24))
def test_random_rows_are_read_back_exactly(job, seed):
    data = RandomRows(seed, count=[1, 7, 150, 1200][seed % 4])
    expect_rows(
        write(job, data.schema, data.records, compression=COMPRESSIONS[seed % 3]), data.rows
    )
