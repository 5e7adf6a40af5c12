"""The delta sink on disk and on S3, and through races that only a proxy can time."""

import random
import shutil
import time

import pyarrow as pa
import pytest
from delta_jobs import SCHEMA, Table, ids
from s3_proxy import error


def table_in(job, store):
    table = Table(job)
    table.uri, table.options, table.env = store.location, store.storage_options, store.env
    table.sink = {"path": store.location}
    return table


def data_keys(store):
    return [key for key in store.names() if key.endswith(".parquet") and key[0] != "_"]


def test_a_table_lives_through_checkpoints_other_writers_widening_and_a_lost_state(job, store):
    table = table_in(job, store).define(SCHEMA | {"id": "int"}, partition_by="k")
    rows = [{"id": n, "k": k} for n, k in enumerate(["a/b", "50%", "x=y", None, "a b+é"])]
    table.run(rows[:2])
    table.open().alter.set_table_properties({"delta.checkpointInterval": "1"})
    table.open().create_checkpoint()
    table.run(rows[2:4])
    assert f"_delta_log/{3:020}.checkpoint.parquet" in store.names()
    shutil.rmtree(job.state)
    table.define(partition_by="k").run(rows[4:])
    assert [table.rows(version) for version in (1, 3, 4)] == [rows[:2], rows[:4], rows]
    assert table.sql("select id from t").schema.field("id").type == "int64"


@pytest.mark.slow
def test_kill_9_on_s3_leaves_each_row_once(job, s3_store):
    rng = random.Random(3)
    table = table_in(job, s3_store).define(partition_by="k", commit_interval="10ms")
    total = 0
    for _ in range(8):
        before = len(data_keys(s3_store))
        run = table.start()
        while len(data_keys(s3_store)) == before or rng.random() < 0.7:
            assert run.process.poll() is None, run.stderr
            job.append("in", [{"id": total + n, "k": "abc"[n % 3]} for n in range(30)])
            total += 30
            time.sleep(rng.random() / 100)
        run.kill()
    time.sleep(0.2)  # for the server to finish what the last run had sent
    table.run(ids(total, total + 1))
    assert table.ids() == list(range(total + 1))
    assert len(data_keys(s3_store)) == len(table.files())


@pytest.fixture
def table(job, s3_store, proxy):
    """Has one row. Only weir goes through the proxy."""
    made = table_in(job, s3_store).define(SCHEMA | {"id": "int"})
    made.env = made.env | proxy.env
    made.run(ids(0, 1))
    return made


def is_commit(request):
    return request.command == "PUT" and request.path.endswith(".json")


def after(change):
    """An answer that lets another writer come first."""

    def answer(request):
        change()
        return request.forward()

    return answer


def their_rows(table, values, **more):
    columns = {"id": pa.array(values, pa.int32())} | more
    return lambda: table.write(pa.table(columns), schema_mode="merge")


def test_a_lost_race_is_run_again_on_the_new_schema(table, proxy):
    left = proxy.spoil(
        is_commit, after(their_rows(table, [1])), after(their_rows(table, [2], theirs=["x"]))
    )
    table.define({"id": "int", "ours": "string"}).run([{"id": 3, "ours": "y"}])
    assert left == []
    assert [(row["id"], row["theirs"], row["ours"]) for row in table.rows()] == [
        (0, None, None),
        (1, None, None),
        (2, "x", None),
        (3, None, "y"),
    ]


def test_widening_takes_in_what_a_lost_race_has_added_and_deleted(table, proxy, s3_store):
    def delete():
        table.open().delete("id = 0")

    proxy.spoil(is_commit, after(their_rows(table, [1])), after(delete))
    table.define().run([{"id": 2**40}])
    assert table.ids() == [1, 2**40]
    copies = [key for key in data_keys(s3_store) if key.startswith("widened")]
    assert copies == [file["path"] for file in table.files() if file["path"].startswith("widened")]
    assert len(copies) == 1


def test_a_race_lost_to_a_constraint_commits_nothing(table, proxy):
    proxy.spoil(is_commit, after(lambda: table.open().alter.add_constraint({"small": "id < 1"})))
    assert "the constraint 'small'" in table.run(ids(1, 2), status=1).stderr
    assert table.ids() == [0]


def test_a_commit_whose_answer_is_lost_is_not_made_twice(table, proxy):
    def hang_up(request):
        request.forward()
        their_rows(table, [2])()

    assert proxy.spoil(is_commit, hang_up)
    table.run(ids(1, 2))
    assert table.ids() == [0, 1, 2]


def test_a_commit_that_lands_after_the_restart_keeps_its_files(table, proxy):
    held = []

    def hold(request):
        held.append(request)
        return error(403, "AccessDenied")

    proxy.spoil(is_commit, hold)
    table.run(ids(1, 2), status=1)
    proxy.spoil(is_commit, after(held[0].forward))
    assert "another copy of this job" in table.run(status=1).stderr
    table.run()
    assert table.ids() == [0, 1]
