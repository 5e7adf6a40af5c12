"""Schema files, inference, `_rescued` and `weir schema`."""

import gzip
import json
import os
import random
import shutil
import subprocess

import pyarrow.parquet as pq
import pytest
from harness import EPOCH, WEIR, wait_for
from kafka_jobs import await_numbers, committed, numbered
from kafka_jobs import pipeline as kafka_pipeline


def weir(*arguments, status=0, **options):
    done = subprocess.run([WEIR, *arguments], capture_output=True, check=False, **options)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert done.returncode == status, done.stderr
    return done


def pipeline(sink=None, steps=None, **source):
    steps = steps or {}
    sink = sink or {"type": "stdout", "format": "jsonl"}
    return {
        "batch_interval": "50ms",
        "sources": {"in": {"type": "file", "path": "in*"} | source},
        "steps": steps,
        "sinks": {"out": {"from": ["in", *steps][-1]} | sink},
    }


def stored(job):
    return job.state / "schemas" / "in.yaml"


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("s.yaml", "id: int\ntags: [string]"),
        ("s.json", '{"id": "int", "tags": ["string"]}'),
        ("s.yml", "id int, tags array<string>"),
    ],
)
def test_a_schema_file_is_found_beside_the_pipeline(job, name, text):
    job.append(f"shared/{name}", text.encode())
    job.define(pipeline(schema=f"shared/{name}")).append("in", [{"id": 1, "tags": ["a"], "x": 2}])
    assert job.run("--once", cwd="/").rows == [{"id": 1, "tags": ["a"]}]


def test_errors_name_the_schema_file_and_its_line(job):
    job.define(pipeline(schema="s.yaml"))
    assert "job.yaml:1: in: schema: " in job.run(status=2).stderr
    job.append("s.yaml", b"id: int\nts: timestmp\n")
    assert "s.yaml:2: schema: ts: " in job.run(status=2).stderr


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"schema": {"_rescued": "string"}}, "its type is json"),
        ({"schema": {"a": "int"}, "schema_hints": {"a": "int"}}, "with no `schema`"),
        ({"schema_hints": {"a": "itn"}}, "itn"),
        ({"lateness": "1s"}, "event_time"),
    ],
)
def test_wrong_settings_are_refused_before_any_sample(job, source, message):
    assert message in weir("check", job.define(pipeline(**source)).path, status=2).stderr


def test_keys_that_differ_only_in_case_are_rescued(job):
    job.define(pipeline()).append("in", [{"id": 1, "ID": 2}, {"ID": 3}])
    assert job.run("--once").rows == [
        {"id": 1, "_rescued": {"ID": 2}},
        {"id": None, "_rescued": {"ID": 3}},
    ]


def test_a_new_field_after_inference_is_rescued(job):
    job.define(pipeline({"type": "parquet", "path": "lake"}))
    job.append("in", [{"id": 1, "user": {"name": "a"}}])
    job.run("--once")
    job.append("in", [{"id": 2, "lang": "pt", "user": {"name": "b", "age": 7}}])
    job.run("--once")
    tables = [pq.read_table(file) for file in (job.folder / "lake").glob("*.parquet")]
    assert [table.column_names for table in tables] == [["id", "user", "_rescued"]] * 2
    rescued = {row["id"]: row["_rescued"] for table in tables for row in table.to_pylist()}
    assert rescued == {1: None, 2: '{"lang":"pt","user":{"age":7}}'}
    assert stored(job).read_text().endswith("id: bigint\nuser:\n  name: string\n_rescued: json\n")


def test_a_value_that_does_not_fit_a_guess_is_rescued_unchanged(job):
    job.define(pipeline()).append("in", [{"n": 1, "s": "a", "x": 0.5}])
    job.run("--once")
    misfit = {"n": "007", "s": 1.5, "x": 2**53 + 1}
    job.append("in", [misfit])
    assert job.run("--once").rows == [dict.fromkeys(misfit) | {"_rescued": misfit}]
    assert job.dead_letters() == []


def test_rescued_does_not_depend_on_which_columns_are_used(job):
    steps = {"only": {"type": "select", "from": "in", "columns": ["_rescued"]}}
    job.define(pipeline(steps=steps, schema={"_rescued": "json", "u": {"a": "int"}}))
    job.append("in", [{"u": {"a": 1}}, {"u": {"a": 1, "b": 2}}])
    assert job.run("--once").rows == [{"_rescued": None}, {"_rescued": {"u": {"b": 2}}}]


KEYS = ["a", "b", "B", "c d", "é", "", "_rescued", "null", "$x", "<<", 'q"`', "\u2028\x7f", "a.b"]
SCALARS = [
    lambda rng: rng.randrange(-5, 5),
    lambda rng: rng.randrange(-(2**70), 2**70),
    lambda rng: rng.random(),
    lambda rng: rng.random() < 0.5,
    lambda rng: rng.choice(["", "12", "true", "tea\n\U0001f600"]),
]


def random_maker(rng, depth=0):
    """Returns a function that makes values of one type, and as often as it is told, of another."""
    kind = rng.random() if depth else 0
    if depth > 3 or kind > 0.5:
        scalar = rng.choice(SCALARS)
        make = lambda _: scalar(rng)  # noqa: E731
    elif kind > 0.3:
        element = random_maker(rng, depth + 1)
        make = lambda noise: [element(noise) for _ in range(rng.randrange(4))]  # noqa: E731
    else:
        members = {key: random_maker(rng, depth + 1) for key in rng.sample(KEYS, 5)}

        def make(noise):
            value = {key: member(noise) for key, member in members.items() if rng.random() < 0.8}
            if rng.random() < noise:
                value[rng.choice(KEYS)] = random_maker(rng, 3)(noise)
            return value

    def noisy(noise):
        if depth and rng.random() < 0.1:
            return None
        return random_maker(rng, 3)(0) if depth and rng.random() < noise else make(noise)

    return noisy


def rejoin(value, rescued):
    if value is None or rescued is None:
        return rescued if value is None else value
    if isinstance(value, list):
        return [rejoin(*pair) for pair in zip(value, rescued, strict=True)]
    return {key: rejoin(value.get(key), rescued.get(key)) for key in value | rescued}


def canonical(value):
    """Without members that are null, and with booleans told from numbers."""
    if isinstance(value, dict):
        return {key: canonical(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [canonical(item) for item in value]
    return (value,) if isinstance(value, bool) else value


def rejoined(rows):
    return [canonical(rejoin(row, row.pop("_rescued"))) for row in rows]


@pytest.mark.parametrize("seed", range(10))
def test_inferred_columns_and_rescued_give_back_the_input(job, seed):
    make = random_maker(random.Random(seed))
    job.define(pipeline())
    for noise in (0.02 * (seed % 2), 0.1):
        records = [{"id": index} | make(noise) for index in range(100)]
        job.append("in", records)
        rows = job.run("--once").rows
        assert not noise or any(row["_rescued"] for row in rows)
        assert rejoined(rows) == canonical(records)


@pytest.mark.parametrize("seed", range(10, 16))
def test_a_printed_schema_and_rescued_give_back_the_input(job, seed):
    rng = random.Random(seed)
    make = random_maker(rng)
    job.append("sample", [{"id": 0} | make(0) for _ in range(200)])
    job.append("s.yaml", weir("schema", "infer", job.folder / "sample").stdout.encode())
    records = [make(0) | {"id": rng.choice([1, [2]]), "new": make(0.1)} for _ in range(100)]
    job.define(pipeline(schema="s.yaml")).append("in", records)
    assert rejoined(job.run("--once").rows) == canonical(records)


def test_an_epoch_number_needs_a_hint_and_nothing_is_stored_without(job):
    job.define(pipeline(event_time="ts")).append("in", [{"ts": EPOCH, "u": {"a": 1, "b": 2}}])
    assert "`schema_hints`" in job.run("--once", status=2).stderr
    assert not stored(job).exists()
    hints = {"ts": "timestamp_s", "u": {"b": "string"}, "later": "int"}
    job.define(pipeline(event_time="ts", schema_hints=hints))
    assert job.run("--once").rows == [
        {"ts": "2026-03-01T00:00:00Z", "u": {"a": 1, "b": "2"}, "later": None, "_rescued": None}
    ]
    assert weir("schema", "infer", job.path).stdout.startswith("ts: timestamp_s\n")


def test_check_and_explain_use_the_stored_schema_or_say_that_there_is_none(job):
    steps = {"some": {"type": "select", "from": "in", "columns": ["n"]}}
    job.define(pipeline(steps=steps)).append("in", [{"n": 1}])
    place = (job.path, "--state-dir", job.state)
    assert "as far as can be told" in weir("check", *place).stderr
    assert "until a schema is inferred" in weir("explain", *place).stdout
    assert not job.state.exists()
    job.run("--once")
    assert "decodes: n bigint" in weir("explain", *place).stdout
    steps["some"]["columns"] = ["m"]
    job.define(pipeline(steps=steps))
    assert "no column 'm'" in weir("check", *place, status=2).stderr


def test_no_input_is_no_run_and_a_daemon_waits(job):
    job.define(pipeline()).append("in", b"")
    assert job.run("--once").report["sources"]["in"]["read"] == 0
    waiting = job.start()
    wait_for(lambda: "waiting for records" in waiting.stderr)
    assert "in use" in job.run("--once", status=1).stderr
    waiting.stop()
    assert list(job.state.iterdir()) == []
    run = job.start()
    wait_for(lambda: "waiting for records" in run.stderr)
    job.append("in", numbered(0, 3))
    await_numbers(run, range(3))
    run.stop()


def test_input_without_any_value_is_an_error(job):
    job.define(pipeline()).append("in", b'plain text\n{"a":null}\n')
    assert "of 2 records, 1 are not JSON" in job.run("--once", status=1).stderr


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_standard_input_loses_nothing_to_the_sample(job, pack):
    records = [{"n": n, "pad": os.urandom(40).hex()} for n in range(60000)]
    steps = {"some": {"type": "select", "from": "in", "columns": ["n"]}}
    run = job.define(pipeline(path="-", steps=steps)).start(stdin=subprocess.PIPE)
    run.process.communicate(pack(lines(records)))
    assert run.wait().rows == numbered(0, 60000)


def test_a_record_that_the_sample_cuts_is_read_whole(job):
    run = job.define(pipeline(path="-")).start(stdin=subprocess.PIPE, bufsize=0)
    run.process.stdin.write(b'{"n":0}\n{"n"')
    await_numbers(run, range(1))
    run.process.communicate(b":1}\n")
    await_numbers(run, range(2))
    run.wait()


def test_a_stop_during_the_sample_keeps_standard_input(job):
    run = job.define(pipeline(path="-")).start(stdin=subprocess.PIPE, bufsize=0)
    run.process.stdin.write(lines(numbered(0, 2)))
    wait_for(lambda: any(file.stat().st_size for file in job.state.rglob("*.first")))
    rows = run.stop().rows + job.run("--once").rows
    run.process.stdin.close()
    assert [row["n"] for row in rows] == [0, 1]


@pytest.mark.parametrize("sink", ["parquet", "delta"])
@pytest.mark.parametrize("later", [{"n": 2, "more": 1}, {"n": "two"}], ids=["added", "retyped"])
def test_a_lost_state_gets_its_schema_back_from_the_table(job, sink, later):
    job.define(pipeline({"type": sink, "path": "lake"})).append("in", [{"n": 1}])
    job.run("--once")
    before = stored(job).read_text()
    shutil.rmtree(job.state)
    job.append("in", [later])
    assert "another inferred schema" in job.run("--once").stderr
    assert stored(job).read_text() == before
    files = (job.folder / "lake").glob("*.parquet")
    rows = [row for file in files for row in pq.read_table(file).to_pylist()]
    rows = [row | {"_rescued": json.loads(row["_rescued"] or "null")} for row in rows]
    assert sorted(rejoined(rows), key=str) == sorted([{"n": 1}, later], key=str)


def test_infer_reads_files_globs_and_standard_input(job):
    job.append("d/1.json", b'{"a":1}\nnot json\n{"b":"2026-03-01T00:00:00Z"}')
    job.append("d/2.json.gz", gzip.compress(b'[{"c":[1.5]}]'))
    scratch = job.folder / "scratch"
    scratch.mkdir()

    def infer(*arguments, **options):
        env = os.environ | {"TMPDIR": str(scratch)}
        done = weir("schema", "infer", *arguments, cwd=job.folder, env=env, **options)
        return sorted(done.stdout.replace("_rescued: json\n", "").splitlines())

    assert infer("d") == infer("d/*") == ["a: bigint", "b: timestamp", "c: [double]"]
    assert infer("d/1.json", "--sample", "1") == ["a: bigint"]
    assert infer("-", input=b'{"x":true}') == ["x: boolean"]
    assert infer("-", input=b"", status=1) == infer("d", "--sample", "0", status=2) == []
    assert sorted(file.name for file in job.folder.iterdir()) == ["d", "scratch"]
    assert list(scratch.iterdir()) == []


def test_infer_goes_past_a_stretch_of_bad_records(job):
    job.append("in", lines(numbered(0, 5000)) + (b"x" * 99 + b"\n") * 40000 + b'{"b":true}')
    assert "b: boolean" in weir("schema", "infer", job.folder / "in").stdout


def test_infer_takes_one_source_of_a_pipeline_whose_schema_file_is_missing(job):
    tree = pipeline(schema="later.yaml")
    tree["sources"]["words"] = {"type": "file", "path": "words", "format": "text"}
    job.append("job.json", json.dumps(tree).encode())
    job.append("in", [{"n": 1}])
    command = ("schema", "infer", job.folder / "job.json")
    assert "--source" in weir(*command, status=2).stderr
    assert "only JSON" in weir(*command, "--source", "words", status=2).stderr
    assert weir(*command, "--source", "in").stdout == "n: bigint\n_rescued: json\n"


def test_check_lists_changes_and_fails_on_a_breaking_one(job):
    job.append("old.yaml", b"id: int\nuser: {name: string}")
    job.append("wider.yaml", b"id: bigint\nuser: {name: string, age: int}")
    job.append("wrong.yaml", b"id: itn")

    def check(*names, status=0):
        return weir("schema", "check", *names, cwd=job.folder, status=status).stdout

    assert check("old.yaml", "old.yaml") == ""
    assert check("old.yaml", "wider.yaml") == (
        "safe      id: int is widened to bigint\nsafe      user.age: int is added\n"
    )
    assert check("wider.yaml", "old.yaml", status=1) == (
        "breaking  id: bigint is changed to int\nbreaking  user.age: int is removed\n"
    )
    assert check("old.yaml", "wrong.yaml", status=2) == check("none", "old.yaml", status=2) == ""


def test_inference_from_kafka_moves_no_offsets(job, kafka):
    topic = kafka.topic()
    kafka.produce(topic, numbered(0, 5))
    job.define(kafka_pipeline(kafka.brokers, topic, schema=None, offset_column="at"))
    assert weir("schema", "infer", job.path).stdout == "n: bigint\n_rescued: json\n"
    assert committed(kafka, topic) == [None]
    assert list(job.folder.iterdir()) == [job.path]
    assert job.run("--once").rows == [{"n": n, "_rescued": None, "at": n} for n in range(5)]


@pytest.mark.parametrize("old", [0, 3])
def test_latest_is_where_the_first_sample_began(job, kafka, old):
    topic = kafka.topic()
    kafka.produce(topic, numbered(0, old))
    job.define(kafka_pipeline(kafka.brokers, topic, schema=None, start="latest"))
    assert job.run("--once").rows == []
    assert stored(job).exists() == bool(old)
    kafka.produce(topic, numbered(3, 5))
    assert [row["n"] for row in job.run("--once").rows] == [3, 4]
