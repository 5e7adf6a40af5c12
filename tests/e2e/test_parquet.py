"""What the Parquet writer makes, as other programs read it."""

import hashlib
import math
import random
import struct
from decimal import Decimal
from itertools import pairwise

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from harness import Job
from parquet_bytes import read_chunks
from random_rows import LEAVES, RandomRows, plain_rows
from spark import spark_tables

COMPRESSIONS = ["snappy", "zstd", "none"]


def define(job, schema, **sink):
    source = {"type": "file", "path": "in.json", "format": "json", "schema": schema}
    sink = {"type": "parquet", "from": "in", "path": "lake"} | sink
    return job.define({"name": "test", "sources": {"in": source}, "sinks": {"lake": sink}})


def write(job, schema, records, **sink):
    """Returns the table's folder."""
    job.append("in.json", records)
    define(job, schema, **sink).run("--drain")
    return job.folder / "lake"


def files(folder):
    return sorted(folder.rglob("*.parquet"))


def only_file(folder):
    [file] = files(folder)
    return file


def sql(folder, query):
    """The folder is the table `t`."""
    connection = duckdb.connect(config={"threads": 1})
    connection.read_parquet(list(map(str, files(folder))), hive_partitioning=False).create_view("t")
    return connection.sql(query)


def expect_table(table, rows):
    table.validate(full=True)
    for found, expected in zip(plain_rows(table), rows, strict=True):
        assert found == expected


def expect_rows(folder, rows):
    expect_table(pq.read_table(folder, partitioning=None), rows)
    expect_table(sql(folder, "FROM t").to_arrow_table(), rows)


def encodings_in(folder):
    group = pq.read_metadata(only_file(folder)).row_group(0)
    return [group.column(i).encodings[-1] for i in range(group.num_columns)]


def numbered(name, values):
    return [{"id": i, name: value} for i, value in enumerate(values)]


def entries(value, kind, path):
    """A leaf's values in `value`, with None for each null or empty list on the way to it."""
    if value is None or value == [] or not path:
        return [None if value == [] else value]
    if kind[0] == "struct":
        return entries(value[path[0]], kind[1][path[0]], path[1:])
    if kind[0] == "map":
        side = ["key", "value"].index(path[1])
        value, kind = [pair[side] for pair in value], ("array", kind[1 + side])
    return [entry for item in value for entry in entries(item, kind[1], path[2:])]


def leaf_type(kind, path):
    if not path:
        return kind
    if kind[0] == "struct":
        return leaf_type(kind[1][path[0]], path[1:])
    return leaf_type(kind[2 if path[1] == "value" else 1], path[2:])


def comparable(value, kind):
    if kind.startswith("decimal"):
        return int(Decimal(value.as_tuple()._replace(exponent=0)))
    if kind in ("float", "double"):
        return float(value)
    return value.encode() if isinstance(value, str) else value


def decode_bound(bound, kind):
    if kind in ("string", "json"):
        bound.decode()  # a shortened one is still text
    if kind in ("string", "json", "binary"):
        return bound
    if kind in ("float", "double"):
        return struct.unpack(kind[0], bound)[0]
    return int.from_bytes(bound, "big" if len(bound) > 8 else "little", signed=True)


def expect_bounds(span, values, kind):
    """Returns whether each is a value."""
    least, greatest = decode_bound(span.least, kind), decode_bound(span.greatest, kind)
    low, high = min(values), max(values)
    is_cut = [isinstance(value, bytes) and len(value) > 64 for value in (low, high)]
    assert (low.startswith(least) and len(least) > 60) if is_cut[0] else least == low
    assert (high < greatest and len(greatest) <= 65) if is_cut[1] else greatest == high
    if kind in ("float", "double"):
        assert least or math.copysign(1, least) < 0
        assert greatest or math.copysign(1, greatest) > 0
    return not is_cut[0], not is_cut[1]


def expect_statistics(file, types, rows):
    """Returns the chunks."""
    schema = ("struct", {"id": "bigint"} | types)
    ids = pq.ParquetFile(file).read(["id"])["id"].to_pylist()
    chunks = list(read_chunks(file))
    for chunk in chunks:
        kind = leaf_type(schema, chunk.path)
        by_row = {i: entries(rows[ids[i]], schema, chunk.path) for i in chunk.rows}
        for span in [chunk, *chunk.pages]:
            found = [entry for i in span.rows for entry in by_row[i]]
            values = [comparable(entry, kind) for entry in found if entry is not None]
            has_nan = any(value != value for value in values)
            assert span.entries == len(found)
            if span is chunk:
                assert (chunk.order is None) == has_nan
            elif chunk.order is None:
                continue
            assert span.nulls == len(found) - len(values)
            if has_nan or not values:
                assert span.least is span.greatest is None
            else:
                is_exact = expect_bounds(span, values, kind)
                assert span is not chunk or chunk.is_exact == is_exact
        if chunk.order:
            pages = [page for page in chunk.pages if page.least is not None]
            for first, second in pairwise(pages if chunk.order == 1 else reversed(pages)):
                assert decode_bound(first.least, kind) <= decode_bound(second.least, kind)
                assert decode_bound(first.greatest, kind) <= decode_bound(second.greatest, kind)
    return chunks


@pytest.mark.parametrize("seed", range(24))
def test_random_rows_are_read_back_exactly_and_have_true_statistics(job, seed):
    data = RandomRows(seed, count=[1, 7, 150, 1200][seed % 4])
    folder = write(job, data.schema, data.records, compression=COMPRESSIONS[seed % 3])
    expect_rows(folder, data.rows)
    expect_statistics(only_file(folder), data.types, data.rows)


@pytest.mark.parametrize("seed", range(100, 104))
def test_random_rows_scattered_over_partitions_and_batches(job, seed):
    data, rng = RandomRows(seed, count=600), random.Random(seed)
    records = [record | {"k": rng.choice([0, 0, 0, 0, 0, 1, 2])} for record in data.records]
    for start in range(0, 600, 25):
        job.append(f"in/{start}.json", records[start : start + 25])
    define(job, data.schema | {"k": "int"}, partition_by=["k"])
    job.define(job.path.read_text().replace("in.json", "in")).run("--drain")
    expect_rows(job.folder / "lake", data.rows)
    for file in files(job.folder / "lake"):
        expect_statistics(file, data.types, data.rows)


def test_long_chunks_are_cut_into_pages_at_rows(job):
    rng = random.Random(1)
    types = {
        "falling": "int",
        "word": "string",
        "rare": "double",
        "l": ("array", ("struct", {"n": ("array", "smallint")})),
    }
    rows = [
        {
            "id": i,
            "falling": -i,
            "word": rng.choice([None, f"w{i // 9000}{rng.randrange(9)}", "w", "ww"]),
            "rare": "0.5" if i == 44000 else None,
            "l": [{"n": [i // 7] * rng.randrange(4)} for _ in range(rng.randrange(3))],
        }
        for i in range(45000)
    ]
    schema = {"id": "bigint"} | types | {"l": "array<struct<n:array<smallint>>>"}
    folder = write(job, schema, rows)
    expect_rows(folder, rows)
    chunks = expect_statistics(only_file(folder), types, rows)
    assert [len(chunk.pages) for chunk in chunks] == [3, 3, 2, 1, 4]
    assert [chunk.order for chunk in chunks] == [1, 2, 1, 1, 1]


def write_a_million_nulls(job):
    """Returns the folder and the rows."""
    values = [[7, 8, 7, 7, 7, 7] * 20 + [None] * 2**20, [None] * 2**20, None, list(range(500))]
    rows = [
        {"id": i, "delta": value, "few": value and value[:200]} for i, value in enumerate(values)
    ]
    rows[0]["few"], rows[1]["few"], rows[3]["few"] = values[0], values[1], [2**40, 7] * 200
    return write(job, {"id": "bigint", "delta": ["int"], "few": ["bigint"]}, rows), rows


def test_a_page_may_hold_nothing_but_nulls(job):
    folder, rows = write_a_million_nulls(job)
    assert pq.read_table(folder).to_pylist() == rows
    assert sql(folder, "FROM t").to_arrow_table().to_pylist() == rows
    for chunk in list(read_chunks(only_file(folder)))[1:]:
        assert [page.least is None for page in chunk.pages] == [False, True, False]


def test_each_chunk_takes_the_encoding_that_suits_it(job):
    rng = random.Random(2)
    columns = {
        "id": ("bigint", lambda i: i, "DELTA_BINARY_PACKED"),
        "hash": ("bigint", lambda i: rng.getrandbits(63), "PLAIN"),
        "code": ("bigint", lambda i: rng.choice([1, 10**9, 10**18]), "RLE_DICTIONARY"),
        "lang": ("string", lambda i: rng.choice(["en", "de", "ja"]), "RLE_DICTIONARY"),
        "token": ("string", lambda i: rng.randbytes(9).hex(), "DELTA_LENGTH_BYTE_ARRAY"),
        "key": ("string", lambda i: f"orders/2026/03/{i:08}", "DELTA_BYTE_ARRAY"),
    }
    rows = [{name: make(i) for name, (_, make, _) in columns.items()} for i in range(5000)]
    folder = write(job, {name: column[0] for name, column in columns.items()}, rows)
    expect_rows(folder, rows)
    assert encodings_in(folder) == [column[2] for column in columns.values()]


def test_types_are_what_readers_expect(job):
    types = {
        "boolean": "BOOLEAN",
        "tinyint": "TINYINT",
        "smallint": "SMALLINT",
        "int": "INTEGER",
        "bigint": "BIGINT",
        "float": "FLOAT",
        "double": "DOUBLE",
        "decimal(9,2)": "DECIMAL(9,2)",
        "decimal(38,10)": "DECIMAL(38,10)",
        "date": "DATE",
        "timestamp": "TIMESTAMP WITH TIME ZONE",
        "timestamp_ms": "TIMESTAMP WITH TIME ZONE",
        "timestamp_ntz": "TIMESTAMP",
        "string": "VARCHAR",
        "json": "VARCHAR",
        "binary": "BLOB",
        "map<int,array<struct<a:date>>>": "MAP(INTEGER, STRUCT(a DATE)[])",
    }
    folder = write(job, {f"c{i}": kind for i, kind in enumerate(types)}, [{}])
    assert list(map(str, sql(folder, "FROM t").types)) == list(types.values())


def test_64_bit_integers_keep_every_digit(job):
    rows = numbered("n", [2**53 + 1, 2**63 - 1, -(2**63)])
    expect_rows(write(job, {"id": "int", "n": "bigint"}, [*rows, {"n": 2**63}]), rows)
    assert len(job.dead_letters()) == 1


def test_strings_that_differ_after_a_nul_stay_apart(job):
    rows = numbered("k", ["a\0b", "a\0c", "a"] * 100)
    folder = write(job, {"id": "int", "k": "string"}, rows)
    expect_rows(folder, rows)
    assert sql(folder, "SELECT count(*) FROM t WHERE k = 'a' || chr(0) || 'c'").fetchall() == [
        (100,)
    ]


def test_empty_and_null_lists_stay_apart(job):
    rows = numbered("l", [["a"], [], None, None, [None]])
    expect_rows(write(job, {"id": "int", "l": ["string"]}, [*rows[:3], {"id": 3}, rows[4]]), rows)


def test_a_filter_finds_nan(job):
    folder = write(job, {"id": "int", "x": "double"}, numbered("x", [1.5, "NaN", -2.0, None]))
    assert sql(folder, "SELECT id FROM t WHERE x > 100").fetchall() == [(1,)]
    assert sql(folder, "SELECT id FROM t WHERE x < 0").fetchall() == [(2,)]
    statistics = pq.read_metadata(only_file(folder)).row_group(0).column(1).statistics
    assert (statistics.has_min_max, statistics.null_count) == (False, 1)


def test_a_timestamp_is_microseconds_in_utc(job):
    time = "2026-03-01T23:59:59.999999Z"
    folder = write(job, {"ts": "timestamp"}, [{"ts": time}], partition_by={"day": "day(ts)"})
    file = pq.ParquetFile(only_file(folder / "day=2026-03-01"))
    assert file.schema.column(0).physical_type == "INT64"
    assert file.schema_arrow.types == [pa.timestamp("us", "UTC")]
    assert file.read()["ts"][0].value == 1772409599999999
    assert sql(folder, f"SELECT count(*) FROM t WHERE ts = '{time}'").fetchall() == [(1,)]


@pytest.mark.parametrize(
    ("text", "greatest"),
    [
        ("a" * 65, "a" * 63 + "b"),
        ("a" * 63 + "\xe9", "a" * 62 + "b"),
        ("a" * 63 + "\x7f!", "a" * 63 + "\x80"),
        ("a" * 61 + "\ud7ff!", "a" * 61 + "\ue000"),
        ("a" + "\U0010ffff" * 20, "b"),
        ("\U0010ffff" * 20, None),
    ],
    ids=range(6),
)
def test_a_long_greatest_string_is_rounded_up(job, text, greatest):
    [chunk] = read_chunks(only_file(write(job, {"s": "string"}, [{"s": text}])))
    assert chunk.greatest == chunk.pages[0].greatest == (greatest and greatest.encode())


def test_deep_nesting(job):
    kind, value = "int", 7
    for _ in range(20):
        kind, value = (
            f"struct<a:array<{kind}>>",
            {"a": [None, value, {"a": []}][: 2 + (value != 7)]},
        )
    rows = numbered("deep", [value, None, {"a": None}, value])
    expect_rows(write(job, {"id": "int", "deep": kind}, rows), rows)


def test_thousands_of_mostly_empty_columns_take_little_room(job):
    groups = {f"g{g}": {f"f{f}": "bigint" for f in range(40)} for g in range(50)}
    records = numbered("p", ({"g7": {"f3": i}} if i % 999 == 0 else {} for i in range(5000)))
    folder = write(job, {"id": "int", "p": groups}, records)
    query = (
        "SELECT count(p), count(p.g7), list(p.g7.f3) FILTER (p.g7.f3 >= 0), count(p.g7.f4) FROM t"
    )
    assert sql(folder, query).fetchall() == [(5000, 6, list(range(0, 5000, 999)), 0)]
    assert only_file(folder).stat().st_size < 2000 * 150


@pytest.mark.slow
@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_a_value_as_large_as_a_record_may_be(job, compression):
    texts = ["small"] * 50 + [random.Random(3).randbytes(2**25 - 50).hex(), None]
    folder = write(job, {"id": "int", "s": "string"}, numbered("s", texts), compression=compression)
    assert pq.read_table(folder)["s"].to_pylist() == texts
    digest = hashlib.sha256(texts[50].encode()).hexdigest()
    assert sql(folder, "SELECT sha256(s) FROM t WHERE id = 50").fetchall() == [(digest,)]


@pytest.mark.parametrize(
    ("schema", "column", "other"),
    [
        ({"id": "int", "ID": "int"}, "ID", "id"),
        ({"l": [{"\xe9t\xe9": "int", "\xc9t\xe9": "int"}]}, "l.element.\xc9t\xe9", "\xe9t\xe9"),
    ],
)
def test_names_that_differ_only_in_case_are_refused(job, schema, column, other):
    message = define(job, schema).run("--drain", status=2).stderr
    assert f"column '{column}'" in message
    assert f"would take it for '{other}'" in message


def write_over(file, spans):
    """A reader that opens one of these fails."""
    with file.open("r+b") as opened:
        for span in spans:
            opened.seek(span.start)
            opened.write(b"\xff" * span.size)


def write_sorted(job, count):
    schema = {"id": "int", "user": {"name": "string"}}
    lines = "".join(f'{{"id":{i},"user":{{"name":"u{i:07}"}}}}\n' for i in range(count))
    return only_file(write(job, schema, lines.encode()))


@pytest.mark.slow
def test_a_filter_on_a_nested_column_skips_row_groups(job):
    file = write_sorted(job, 1_100_000)
    skipped = [chunk for chunk in read_chunks(file) if chunk.rows.start == 0]
    assert skipped[0].rows.stop < 1_000_000
    write_over(file, skipped)
    with pytest.raises(duckdb.Error):
        sql(file.parent, "SELECT sum(id) FROM t").fetchall()
    found = sql(file.parent, "SELECT id FROM t WHERE t.user.name = 'u1000000'")
    assert found.fetchall() == [(1_000_000,)]
    table = pq.read_table(file, filters=pc.field("user", "name") == "u1000000")
    assert table["id"].to_pylist() == [1_000_000]


@pytest.mark.slow
def test_spark_reads_random_rows_exactly_and_skips_pages(tmp_path):
    def job(name):
        (tmp_path / name).mkdir()
        return Job(tmp_path / name)

    cases = [RandomRows(200 + i, count=[1200, 40][i % 2], column_count=20) for i in range(4)]
    cases += [RandomRows(i, 300, column_count=len(LEAVES) * 3, depth=0) for i in range(2)]
    queries, encodings = [], set()
    for i, data in enumerate(cases):
        folder = write(job(str(i)), data.schema, data.records, compression=COMPRESSIONS[i % 3])
        queries.append(f"SELECT * FROM parquet.`{folder}`")
        encodings.update(encodings_in(folder))
    assert len(encodings) == 5
    folder, null_rows = write_a_million_nulls(job("nulls"))
    queries.append(f"SELECT * FROM parquet.`{folder}`")
    file = write_sorted(job("sorted"), 70000)
    pages = [page for chunk in read_chunks(file) for page in chunk.pages]
    write_over(file, [page for page in pages if 45678 not in page.rows])
    queries.append(f"SELECT id FROM parquet.`{file}` WHERE user.name = 'u0045678'")

    *tables, nulls, found = spark_tables(tmp_path / "spark", queries)
    for table, data in zip(tables, cases, strict=True):
        expect_table(table, data.rows)
    assert nulls.to_pylist() == null_rows
    assert (len(pages), found.to_pylist()) == (8, [{"id": 45678}])
