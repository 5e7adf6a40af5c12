"""Pipelines with a delta sink, and their tables as delta-rs sees them."""

import json
from urllib.parse import unquote

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder, write_deltalake

SCHEMA = {"id": "bigint", "k": "string"}


def pipeline(schema=SCHEMA, **sink):
    """Compaction is off unless asked for, so that versions can be counted."""
    sink = {"compact": False} | sink if "type" not in sink else sink
    return {
        "name": "archive",
        "batch_interval": "10ms",
        "sources": {"in": {"type": "file", "path": "in", "schema": schema}},
        "sinks": {"lake": {"type": "delta", "from": "in", "path": "lake"} | sink},
    }


def ids(start, end):
    return [{"id": index} for index in range(start, end)]


class Table:
    """A job's table on disk."""

    def __init__(self, job):
        self.job = job
        self.folder = job.folder / "lake"
        self.log = self.folder / "_delta_log"
        self.uri, self.options, self.sink, self.env = str(self.folder), None, {}, {}

    def define(self, schema=SCHEMA, **sink):
        self.job.define(pipeline(schema, **self.sink, **sink)).append("in", b"")
        return self

    def run(self, records=(), status=0):
        """One run of weir, which makes at most one commit of rows."""
        self.job.append("in", records)
        return self.job.run("--once", status=status, env=self.env)

    def start(self):
        return self.job.start(env=self.env)

    def open(self, version=None):
        return DeltaTable(self.uri, version=version, storage_options=self.options)

    def sql(self, query, version=None):
        return pa.table(QueryBuilder().register("t", self.open(version)).execute(query).read_all())

    def rows(self, version=None):
        return self.sql("select * from t order by id", version).to_pylist()

    def ids(self, version=None):
        return self.sql("select id from t order by id", version)["id"].to_pylist()

    def files(self):
        return pa.table(self.open().get_add_actions()).sort_by("path").to_pylist()

    def write(self, rows, **options):
        """Appends as another writer."""
        rows = rows if isinstance(rows, pa.Table) else pa.Table.from_pylist(rows)
        write_deltalake(self.uri, rows, mode="append", storage_options=self.options, **options)

    def set(self, **properties):
        named = {f"delta.{name}": value for name, value in properties.items()}
        [metadata] = self.actions("metaData", 0)
        self.commit({"metaData": metadata | {"configuration": named}})

    def commit_file(self, version):
        return self.log / f"{version:020}.json"

    def last_version(self):
        return max((int(file.stem) for file in self.log.glob("?" * 20 + ".json")), default=-1)

    def actions(self, kind, version=None):
        file = self.commit_file(self.last_version() if version is None else version)
        lines = map(json.loads, file.read_bytes().splitlines())
        return [line[kind] for line in lines if kind in line]

    def commit(self, *actions):
        """Writes the next version by hand, for what delta-rs will not."""
        self.log.mkdir(parents=True, exist_ok=True)
        text = "".join(json.dumps(action) + "\n" for action in actions)
        self.commit_file(self.last_version() + 1).write_text(text)

    def checkpoints(self):
        return sorted(int(file.name[:20]) for file in self.log.glob("*.checkpoint.parquet"))

    def strays(self):
        """Files that no version has added, apart from the log and the copy of the marker."""
        added = {
            unquote(add["path"])
            for version in range(self.last_version() + 1)
            for add in self.actions("add", version)
        }
        files = (file for file in self.folder.rglob("*") if file.is_file())
        keys = {str(file.relative_to(self.folder)) for file in files if file.parent != self.log}
        return sorted(keys - added - {"_weir/archive@lake/last.marker"})
