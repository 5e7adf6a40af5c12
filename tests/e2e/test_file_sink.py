"""The formats of the file sink. Its commits are those of the parquet sink."""

import csv
import gzip
import io
import json
import random

import duckdb
import pytest

SCHEMA = {"id": "bigint", "s": "string", "l": ["int"], "k": "string"}


def write(job, records, schema=SCHEMA, **sink):
    job.define(
        {
            "sources": {"in": {"type": "file", "path": "in", "schema": schema}},
            "sinks": {"out": {"type": "file", "from": "in", "path": "out"} | sink},
        }
    ).append("in", records)
    return job.run("--once")


def files(job):
    return sorted((job.folder / "out").rglob("part-*"))


def random_records(count):
    rng = random.Random(count)
    return [
        {
            "id": index,
            "s": rng.choice([None, "".join(rng.choices('ab ,;"\n\r\t=é\\', k=rng.randrange(6)))]),
            "l": rng.choice([None, [], [1, None]]),
            "k": rng.choice(["x", "y"]),
        }
        for index in range(count)
    ]


def test_json_lines_leave_out_the_folders_column(job):
    records = random_records(200)
    write(job, records, partition_by="k")
    found = [
        json.loads(line) | {"k": file.parent.name.removeprefix("k=")}
        for file in files(job)
        for line in file.read_bytes().splitlines()
    ]
    assert [file.suffix for file in files(job)] == [".jsonl", ".jsonl"]
    assert sorted(found, key=lambda record: record["id"]) == records


@pytest.mark.parametrize("compression", ["none", "gzip", "zstd"])
def test_csv_reads_back_exactly(job, compression):
    records = random_records(150_000 if compression == "gzip" else 500)
    write(job, records, format="csv", compression=compression, escape_formulas=False)
    [file] = files(job)
    dialect = "header=true, delim=',', new_line='\\n', allow_quoted_nulls=false, auto_detect=false"
    columns = "{id: 'bigint', s: 'text', l: 'int[]', k: 'text'}"
    rows = duckdb.sql(f"from read_csv('{file}', {dialect}, columns={columns})").fetchall()
    assert rows == [tuple(record.values()) for record in records]
    if compression == "gzip":
        assert gzip.decompress(file.read_bytes()).count(b"id,s,l,k\n") == 1


def test_text_stays_text_in_a_spreadsheet(job):
    values = ["=1+1", "@cmd", "-2+3", "+1", "-1.5", "\t=1", "a;=1", "a=1"]
    write(
        job,
        [{"=s": value, "n": -1} for value in values],
        {"=s": "string", "n": "int"},
        format="csv",
    )
    rows = list(csv.reader(io.StringIO(files(job)[0].read_text())))
    assert [row[0] for row in rows] == [
        *("'=s", "'=1+1", "'@cmd", "'-2+3", "+1", "-1.5", "'\t=1", "a;=1", "a=1")
    ]
    assert {row[1] for row in rows[1:]} == {"-1"}


def test_a_value_with_a_line_break_is_not_a_line_of_text(job):
    outcome = write(job, [{"s": "a"}, {"s": "b\nc"}, {"s": "d"}], {"s": "string"}, format="text")
    assert files(job)[0].read_text() == "a\nd\n"
    assert outcome.report["sinks"]["out"] == {"rows": 2, "rejected": 1}
    assert [letter["line"] for letter in job.dead_letters()] == [2]


def test_a_rejected_row_of_a_step_is_kept_as_a_row(job):
    job.define(
        {
            "sources": {"in": {"type": "file", "path": "in", "schema": {"s": "string"}}},
            "steps": {
                "top": {"type": "top", "from": "in", "by": "s"},
                "s": {"type": "select", "from": "top", "columns": ["s"]},
            },
            "sinks": {"out": {"type": "file", "from": "s", "path": "out", "format": "text"}},
        }
    ).append("in", [{"s": "a\nb"}])
    job.run("--once")
    assert [json.loads(letter["row"]) for letter in job.dead_letters()] == [{"s": "a\nb"}]
