"""What the peers need to write a table, and the check that two tables hold the same rows."""

import json
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from . import peers
from .lab import Lab
from .process import BenchError, Command, Cost
from .weir import Tree

Schema = Tree | list["Schema"] | str
Fingerprint = dict[str, tuple[int, int]]  # by day: the rows, and the sum of their hashes


def quoted(text: str | Path) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def scalar_type(name: str) -> str:
    """Both peers read a time as its number, and convert it afterwards."""
    return "bigint" if name == "timestamp_ms" else name


def duckdb_type(schema: Schema) -> str:
    if isinstance(schema, dict):
        fields = (f'"{name}" {duckdb_type(field)}' for name, field in schema.items())
        return f"struct({', '.join(fields)})"
    return f"{duckdb_type(schema[0])}[]" if isinstance(schema, list) else scalar_type(schema)


def spark_type(schema: Schema) -> str:
    if isinstance(schema, dict):
        fields = (f"`{name}`: {spark_type(field)}" for name, field in schema.items())
        return f"struct<{', '.join(fields)}>"
    return f"array<{spark_type(schema[0])}>" if isinstance(schema, list) else scalar_type(schema)


def duckdb_copy(lab: Lab, records: Path, schema: Tree, table: Path, version: str = "V1") -> Cost:
    columns = ", ".join(f'"{name}": {quoted(duckdb_type(field))}' for name, field in schema.items())
    script = peers.fill_in(
        lab, "to_parquet.sql", columns=f"{{{columns}}}", output=quoted(table), version=version
    )
    return peers.duckdb(lab, script, lab.work / "duckdb.out", {"INPUT": str(records)})


def spark_stream(lab: Lab, topic: str, schema: Tree, table: Path) -> Cost:
    ddl, checkpoints = lab.work / "schema.ddl", lab.empty_folder("checkpoints")
    ddl.write_text(spark_type(schema))
    arguments: Command = [lab.brokers, topic, ddl, table, checkpoints, peers.CORES]
    return peers.spark(lab, "SparkToParquet", arguments, lab.work / "spark.out")


def data_files(table: Path) -> list[Path]:
    """Of a Delta table, those that its last version has."""
    log = table / "_delta_log"
    if not log.exists():
        return sorted(table.glob("day=*/*.parquet"))
    live = set()
    for commit in sorted(log.glob("*.json")):
        for action in map(json.loads, commit.read_bytes().splitlines()):
            if "add" in action:
                live.add(action["add"]["path"])
            elif "remove" in action:
                live.remove(action["remove"]["path"])
    return [table / unquote(path) for path in sorted(live)]


def size_mb(table: Path) -> float:
    return sum(file.stat().st_size for file in data_files(table)) / 1e6


def fingerprint(lab: Lab, table: Path, columns: Iterable[str]) -> Fingerprint:
    names = ", ".join(f'"{name}"' for name in columns if name != "ts")
    files = f"[{', '.join(map(quoted, data_files(table)))}]"
    output = lab.work / "fingerprint.out"
    peers.duckdb(lab, peers.fill_in(lab, "fingerprint.sql", columns=names, files=files), output, {})
    days = map(json.loads, output.read_bytes().splitlines())
    return {day["day"]: (day["rows"], int(day["hashes"])) for day in days}


def check_same(ours: Fingerprint, theirs: Fingerprint, peer: str) -> None:
    if not ours or ours != theirs:
        raise BenchError(f"weir's table differs from {peer}: {ours} against {theirs}")
