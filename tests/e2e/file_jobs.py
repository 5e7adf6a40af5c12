"""What the tests of the file source share."""

import json

from harness import wait_for


def define(job, path="in", source=None, **settings):
    """A job that prints the `n` of each record."""
    source = {"type": "file", "path": path, "schema": {"n": "bigint"}} | (source or {})
    sink = {"type": "stdout", "from": "in", "format": "jsonl"}
    return job.define(
        {"batch_interval": "20ms", "sources": {"in": source}, "sinks": {"out": sink}} | settings
    )


def lines(*numbers):
    return "".join(json.dumps({"n": n}) + "\n" for n in numbers).encode()


def numbers(run):
    return [row["n"] for row in run.rows]


def once(job, *flags, **options):
    return sorted(numbers(job.run("--once", *flags, **options)))


def wait_for_numbers(run, expected):
    wait_for(lambda: len(run.rows) >= len(expected) or run.process.poll() is not None)
    assert sorted(numbers(run)) == list(expected), run.stderr
