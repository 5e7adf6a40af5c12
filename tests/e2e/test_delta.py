"""What the delta sink writes, as delta-rs reads it."""

import json
import math
import shutil
from datetime import date, datetime, timezone
from decimal import Decimal
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from delta_jobs import SCHEMA, Table, ids
from deltalake import convert_to_deltalake
from random_rows import RandomRows, plain_rows


@pytest.fixture
def table(job):
    return Table(job).define()


def statistics(table):
    [add] = table.actions("add")
    return json.loads(add["stats"], parse_float=Decimal, parse_constant=pytest.fail)


def test_every_version_is_read(table):
    table.run()
    assert table.ids() == []
    for start in range(0, 9, 3):
        table.run(ids(start, start + 3))
    table.run()
    assert [table.ids(version) for version in range(4)] == [list(range(n)) for n in (0, 3, 6, 9)]
    delta = table.open()
    assert (delta.protocol().min_reader_version, delta.protocol().min_writer_version) == (1, 2)
    assert delta.version() == delta.transaction_version("weir/archive@lake") == 3
    marker = next(iter(delta.history(1)))["weir"]["marker"]
    assert list(marker["offsets"].values()) == [(table.job.folder / "in").stat().st_size]
    assert delta.transaction_version(f"weir/archive@lake/{marker['state']}") == marker["batch"]
    assert table.strays() == []


@pytest.mark.parametrize("seed", range(8))
def test_random_rows_are_read_back_exactly(table, seed):
    data = RandomRows(seed, count=[4, 200][seed % 2])
    half = len(data.rows) // 2
    table.define(data.schema).run(data.records[:half])
    table.run(data.records[half:])
    assert plain_rows(table.sql("select * from t", 1)) == data.rows[:half]
    assert plain_rows(table.sql("select * from t", 2)) == data.rows


def test_partition_values_come_back_unchanged(table):
    values = ["a/b", "50%", "x=y", None, "..", "a b+c", "é\n*?#", "null", "%41", "a:b", "\0"]
    table.define(partition_by="k").run([{"id": n, "k": k} for n, k in enumerate(values)])
    assert [row["k"] for row in table.rows()] == values
    folders = {
        add["partitionValues"]["k"]: add["path"].split("/")[0] for add in table.actions("add")
    }
    assert [folders[value] for value in values[:4]] == [
        "k=a%252Fb",
        "k=50%2525",
        "k=x%253Dy",
        "k=__HIVE_DEFAULT_PARTITION__",
    ]
    assert table.strays() == []


def test_partitions_have_their_types(table):
    table.define(
        {"id": "int", "ts": "timestamp", "on": "boolean", "n": "smallint"},
        partition_by=["day(ts)", "hour(ts)", "on", "n"],
    )
    table.run([{"id": 1, "ts": "2026-03-01T23:59:59.999999Z", "on": True, "n": -3}, {"id": 2}])
    assert table.sql('select day, hour, "on", n from t order by id').to_pylist() == [
        {"day": date(2026, 3, 1), "hour": 23, "on": True, "n": -3},
        dict.fromkeys(["day", "hour", "on", "n"]),
    ]


@pytest.mark.parametrize(("kind", "zone"), [("timestamp", "Z"), ("timestamp_ntz", "")])
def test_the_last_microsecond_of_a_day_is_found(table, kind, zone):
    instant = f"2026-03-01T23:59:59.999999{zone}"
    table.define({"id": "int", "ts": kind}).run([{"id": 1, "ts": instant}])
    assert json.loads(table.open().schema().to_json())["fields"][1]["type"] == kind
    assert table.open().protocol().reader_features == (None if zone else ["timestampNtz"])
    assert statistics(table)["minValues"]["ts"] == f"2026-03-01T23:59:59.999{zone}"
    assert statistics(table)["maxValues"]["ts"] == f"2026-03-02T00:00:00{zone}"
    assert table.sql(f"select id from t where ts = '{instant}'").num_rows == 1
    value = datetime(2026, 3, 1, 23, 59, 59, 999999, timezone.utc if zone else None)
    assert table.open().to_pyarrow_dataset().count_rows(filter=pc.field("ts") == value) == 1


def test_a_file_with_nan_or_infinity_has_no_bounds(table):
    table.define({"id": "int", "x": "double", "y": "float"})
    table.run([{"id": 1, "x": x, "y": "Infinity"} for x in (1.5, "NaN", -2.0, None)])
    assert statistics(table) == {
        "numRecords": 4,
        "minValues": {"id": 1},
        "maxValues": {"id": 1},
        "nullCount": {"id": 0, "x": 1, "y": 0},
    }
    [above] = table.sql("select x from t where x > 100")["x"].to_pylist()
    assert math.isnan(above)
    assert table.sql("select x from t where x < 0").num_rows == 1


def test_statistics_are_nested_like_the_schema(table):
    inner = {"b": {"c": "decimal(38,2)", "bytes": "binary"}, "l": ["int"], "d": {"e": "date"}}
    wide = {f"w{n}": "int" for n in range(40)}
    table.define({"id": "int", "a": inner, 'q"': "string", "wide": wide})
    big = "1" * 36 + ".01"
    table.run([{"id": 1, "a": {"b": {"c": big}, "d": {"e": "0001-01-01"}}, 'q"': "\n"}, {"id": 2}])
    found = statistics(table)
    bounds = {"a": {"b": {"c": Decimal(big)}, "d": {"e": "0001-01-01"}}, 'q"': "\n"}
    assert (found["minValues"], found["maxValues"]) == (bounds | {"id": 1}, bounds | {"id": 2})
    assert found["nullCount"] == {
        "id": 0,
        "a": {"b": {"c": 1, "bytes": 2}, "d": {"e": 1}},
        'q"': 1,
        "wide": {f"w{n}": 2 for n in range(27)},
    }


def test_statistics_prune_files_and_never_a_match(table):
    columns = {
        "bigint": [-(2**63), 2**53 + 1, 2**63 - 1],
        "float": [-0.1, 0.1, 3.4e38],
        "double": [-1e-300, 0.1, 1e300],
        "decimal(38,10)": ["-1.0000000001", "0.1", "1" * 28 + ".0000000001"],
        "string": ["a" * 500 + "z", "b\U0010ffff" * 100, "é"],
        "date": ["1500-01-01", "1970-01-01", "9999-12-31"],
        "timestamp": [
            "1969-12-31T23:59:59.9995Z",
            "2026-03-01T00:00:00.0005Z",
            "2200-01-01T00:00:00Z",
        ],
    }
    names = [f"c{n}" for n in range(len(columns))]
    table.define({"id": "int"} | dict(zip(names, columns, strict=True)))
    for index, values in enumerate(zip(*columns.values(), strict=True)):
        table.run([{"id": index} | dict(zip(names, values, strict=True))])
    dataset = table.open().to_pyarrow_dataset()
    whole = dataset.to_table().sort_by("id")
    for name in names:
        for index, value in enumerate(whole[name]):
            matches = pc.field(name) == value
            assert dataset.to_table(filter=matches)["id"].to_pylist() == [index], name
            assert len(list(dataset.get_fragments(filter=matches))) == 1, name


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"a b": "int"}, "column 'a b': in a Delta table a name cannot hold ' '"),
        ({"l": [{"x=": "int"}]}, "cannot hold '='"),
        ({"s": {"ID": "int", "id": "int"}}, "column 's.id'"),
    ],
)
def test_names_that_spark_refuses_are_refused(table, schema, message):
    assert message in table.define(schema).run(status=2).stderr
    assert not table.folder.exists()


def test_fields_are_added_at_any_depth_in_the_same_commit(table):
    def schema(inner):
        return f"id int, s {inner}, l array<{inner}>, m map<string,{inner}>"

    def record(index, value):
        return {"id": index, "s": value, "l": [value], "m": {"key": value}}

    def row(index, value):
        return record(index, value) | {"m": [("key", value)]}

    table.define(schema("struct<a: int>")).run([record(1, {"a": 1})])
    table.define(schema("struct<b: string, a: int>") + ", t timestamp_ntz")
    table.run([record(2, {"a": 2, "b": "tea"})])
    assert table.last_version() == 2
    assert table.rows(1) == [row(1, {"a": 1})]
    assert table.rows(2) == [
        row(1, {"a": 1, "b": None}) | {"t": None},
        row(2, {"a": 2, "b": "tea"}) | {"t": None},
    ]
    features = table.open().protocol().writer_features
    assert sorted(features) == ["appendOnly", "invariants", "timestampNtz"]


def test_columns_that_only_the_table_has_stay_null_and_keep_their_comments(table):
    note = pa.field("note", pa.string(), metadata={"comment": "theirs"})
    schema = pa.schema([note, ("id", pa.int64())])
    table.write(pa.table({"note": ["a"], "id": [0]}, schema), name="kept")
    table.run([{"id": 1, "k": "tea"}])
    assert table.rows() == [{"note": "a", "id": 0, "k": None}, {"note": None, "id": 1, "k": "tea"}]
    assert table.open().schema().fields[0].metadata == {"comment": "theirs"}
    assert table.open().metadata().name == "kept"
    table.run(ids(2, 3))
    assert table.actions("metaData") == []


NARROW = {"id": "int", "l": [{"x": "float"}], "m": "map<string,int>", "k": "string"}
WIDE = {"id": "bigint", "l": [{"x": "double"}], "m": "map<string,decimal(20,2)>", "k": "string"}


def test_widening_rewrites_the_files_so_that_every_reader_goes_on(table):
    table.define(NARROW, partition_by="k")
    table.run([{"id": n, "l": [{"x": 0.5}], "m": {"a": n}, "k": k} for n, k in enumerate("a/")])
    before = table.rows()
    table.define(WIDE, partition_by="k")
    table.run([{"id": 2**40, "l": [{"x": 0.1}], "m": {"a": "0.25"}}])
    added = {"id": 2**40, "l": [{"x": 0.1}], "m": [("a", Decimal("0.25"))], "k": None}
    assert (table.rows(1), table.rows(2)) == (before, [*before, added])
    assert table.open().protocol().min_reader_version == 1
    assert sorted(add["dataChange"] for add in table.actions("add")) == [False, False, True]
    assert [remove["dataChange"] for remove in table.actions("remove")] == [False, False]
    for add in table.actions("add"):
        stored = pq.read_schema(table.folder / unquote(add["path"]))
        assert stored.field("id").type == pa.int64()
    assert table.strays() == []


def test_a_table_that_allows_type_widening_keeps_its_files(table):
    table.define(NARROW).run(ids(0, 1))
    [metadata] = table.actions("metaData", 0)
    features = {"readerFeatures": ["typeWidening"], "writerFeatures": ["typeWidening"]}
    table.commit(
        {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7} | features},
        {"metaData": metadata | {"configuration": {"delta.enableTypeWidening": "true"}}},
    )
    table.define(WIDE).run(ids(1, 2))
    assert table.actions("remove") == []
    first, items, pairs, _ = json.loads(table.actions("metaData")[0]["schemaString"])["fields"]
    members = first, items["type"]["elementType"]["fields"][0], pairs
    assert [member["metadata"]["delta.typeChanges"] for member in members] == [
        [{"fromType": "integer", "toType": "long"}],
        [{"fromType": "float", "toType": "double"}],
        [{"fromType": "integer", "toType": "decimal(20,2)", "fieldPath": "value"}],
    ]


@pytest.mark.parametrize(
    ("schema", "sink", "message"),
    [
        (SCHEMA | {"k": "int"}, {}, "k: string is changed to int"),
        (SCHEMA | {"id": "int"}, {}, "id: bigint is changed to int"),
        ({"ID": "bigint"}, {}, "ignore case"),
        (SCHEMA, {"partition_by": "k"}, "partitioned by []"),
    ],
)
def test_a_breaking_change_is_refused_before_anything_is_read(table, schema, sink, message):
    table.run(ids(0, 1))
    table.define(schema, **sink).job.append("in", ids(1, 2))
    run = table.start()
    assert run.process.wait(60) != 0
    assert message in run.stderr
    assert table.last_version() == 1
    assert table.define().run().report["sources"]["in"]["read"] == 1


def foreign(protocol=None, properties=None, **column):
    member = {"name": "x", "type": "long", "nullable": True, "metadata": {}} | column
    nested = {"type": "struct", "fields": [member]}
    fields = [{"name": "s", "type": nested, "nullable": True, "metadata": {}}]
    metadata = {
        "id": "1",
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json.dumps({"type": "struct", "fields": fields}),
        "partitionColumns": [],
        "configuration": properties or {},
    }
    versions = {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": []}
    return {"protocol": versions | (protocol or {})}, {"metaData": metadata}


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        (foreign({"writerFeatures": ["rowTracking"]}), "the feature `rowTracking`"),
        (foreign({"minWriterVersion": 8}), "writer version 8"),
        (foreign(properties={"delta.columnMapping.mode": "name"}), "columnMapping.mode is 'name'"),
        (foreign(properties={"delta.constraints.big": "id > 5"}), "the constraint 'big'"),
        (foreign(properties={"delta.setTransactionRetentionDuration": "1 day"}), "forget"),
        (foreign(nullable=False), "'s.x' has a NOT NULL"),
        (foreign(metadata={"delta.invariants": "{}"}), "'s.x' has an invariant"),
        (foreign(metadata={"delta.generationExpression": "1"}), "'s.x' has a generated"),
        (foreign(type={"type": "array", "elementType": "long", "containsNull": False}), "NOT NULL"),
        (foreign(type="variant"), "column 'x' has a type that weir lacks"),
    ],
)
def test_a_table_that_cannot_be_honoured_is_refused(table, actions, message):
    table.commit(*actions)
    stderr = table.run(ids(0, 1), status=1).stderr
    assert message in stderr
    assert "new path" in stderr
    assert table.last_version() == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [("{", "not valid JSON"), ('{"add": {}}', "lacks a required"), ("{}", "no protocol")],
)
def test_a_damaged_commit_is_named(table, line, message):
    table.log.mkdir(parents=True)
    table.commit_file(0).write_text(line)
    stderr = table.run(status=1).stderr
    assert f"{table.commit_file(0)}: " in stderr
    assert message in stderr


def test_a_folder_of_the_parquet_sink_is_not_taken_over_until_it_is_converted(table):
    table.define(type="parquet").run(ids(0, 2))
    assert "CONVERT TO DELTA" in table.define().run(ids(2, 3), status=1).stderr
    assert not table.log.exists()
    records = table.job.folder / "records"
    (table.folder / "_weir").rename(records)
    assert ".parquet" in table.run(status=1).stderr
    convert_to_deltalake(table.uri)
    records.rename(table.folder / "_weir")
    assert ".commit" in table.run(status=1).stderr
    shutil.rmtree(table.folder / "_weir")
    table.run()
    assert table.ids() == [0, 1, 2]
