"""Standard output: JSON Lines, tables, and tables on a terminal."""

import base64
import fcntl
import json
import os
import pty
import random
import re
import struct
import termios
import tty
from decimal import Decimal

import pytest
from harness import EPOCH, wait_for

COUNTS = {"type": "window", "length": "10s", "by": "k", "aggregate": {"n": "count(*)"}}


def define(job, schema, windowed=False, **sink):
    source = {"type": "file", "path": "in.jsonl", "schema": schema}
    pipeline = {"name": "sinks", "batch_interval": "50ms", "block_size": "64KiB"}
    if windowed:
        source["event_time"] = "ts"
        pipeline["steps"] = {
            "counts": COUNTS | {"from": "in"},
            "shown": {"type": "select", "from": "counts", "columns": ["k", "n"]},
        }
    sink = {"type": "stdout", "from": "shown" if windowed else "in"} | sink
    job.define(pipeline | {"sources": {"in": source}, "sinks": {"out": sink}})


def define_counts(job, **sink):
    define(job, {"ts": "timestamp_s", "k": "string"}, windowed=True, **sink)


def timed(*pairs):
    return [{"ts": EPOCH + time, "k": key} for time, key in pairs]


class Terminal:
    """A pseudo-terminal, and what has been written to it."""

    def __init__(self):
        self.reader, self.writer = pty.openpty()
        tty.setraw(self.writer)
        os.set_blocking(self.reader, False)
        fcntl.ioctl(self.writer, termios.TIOCSWINSZ, struct.pack("4H", 7, 80, 0, 0))
        self.written = b""

    def text(self):
        try:
            while True:
                self.written += os.read(self.reader, 1 << 16)
        except BlockingIOError:
            return self.written.decode(errors="replace")

    def screen(self):
        """The lines that are left once the cursor's moves have been obeyed."""
        lines = []
        for up, line in re.findall(r"\r\x1b\[(\d+)A\x1b\[J|\x1b\[\?7[hl]|(.*\n)", self.text()):
            if up:
                del lines[-int(up) :]
            elif line:
                lines.append(line[:-1])
        return lines


@pytest.fixture
def terminal():
    made = Terminal()
    yield made
    os.close(made.reader)
    os.close(made.writer)


def test_every_type_is_written_as_it_was_read(job):
    values = {
        "boolean": "true",
        "tinyint": "-128",
        "smallint": "32767",
        "int": "-2147483648",
        "bigint": "9007199254740993",
        "float": "0.1",
        "double": "2.0",
        "decimal(38,2)": "-123456789012345678901234567890123456.70",
        "date": '"1969-12-31"',
        "timestamp": '"2026-03-01T23:59:59.999999Z"',
        "timestamp_ntz": '"2026-03-01T00:00:00.250"',
        "string": r'"a\u0000b\n\"é\\"',
        "binary": '"+/8A"',
        "json": '{"a":[1e400,null]}',
        "array<array<int>>": "[[1,null],[],null]",
        "map<string,double>": '{"a":1.0e-7,"b":null}',
        "struct<a:int,b:string>": '{"a":1,"b":null}',
    }
    define(job, {kind: kind for kind in values})
    full = ",".join(f'"{kind}":{value}' for kind, value in values.items())
    nulls = ",".join(f'"{kind}":null' for kind in values)
    job.append("in.jsonl", f"{{{full}}}\n{{}}\n".encode())
    assert job.run("--once").stdout == f"{{{full}}}\n{{{nulls}}}\n"


def test_random_rows_come_out_exactly_and_in_order(job):
    rng = random.Random(1)
    records = [
        {
            "id": rng.getrandbits(64) - 2**63,
            "x": rng.uniform(-1, 1) * 10.0 ** rng.randrange(-300, 300),
            "s": "".join(chr(rng.randrange(rng.choice([128, 0xD800]))) for _ in range(i % 40)),
            "b": base64.b64encode(rng.randbytes(i % 9)).decode(),
        }
        for i in range(10000)
    ]
    define(job, {"id": "bigint", "x": "double", "s": "string", "b": "binary"})
    job.append("in.jsonl", records)
    outcome = job.run("--once", "--threads", 4)
    assert outcome.rows == records
    written = [json.loads(line, parse_float=Decimal) for line in outcome.stdout.split("\n")[:-1]]
    assert [row["x"] for row in written] == [Decimal(repr(record["x"])) for record in records]
    assert outcome.report["sinks"]["out"]["rows"] == len(records)


def test_rows_repeat_after_a_crash_under_the_same_batch_id(job):
    define(job, {"n": "int"}, batch_id_column="batch")
    job.define(json.loads(job.path.read_text()) | {"checkpoint_interval": "1h"})
    job.append("in.jsonl", b"")
    first = job.start()
    for n in range(3):
        job.append("in.jsonl", [{"n": n}])
        wait_for(lambda n=n: len(first.rows) > n)
    before = first.kill().rows
    assert before[0]["batch"] < before[1]["batch"] < before[2]["batch"]
    after = job.run("--once").rows
    assert after
    assert after == before[-len(after) :]


def test_a_closed_pipe_is_an_error_and_loses_nothing(job):
    define(job, {"n": "int"})
    job.append("in.jsonl", [{"n": 1}])
    reader, writer = os.pipe()
    os.close(reader)
    stderr = job.run("--once", stdout=writer, status=1).stderr
    os.close(writer)
    assert "out: cannot write standard output: Broken pipe" in stderr
    with open("/dev/full", "wb") as full:
        assert "No space left" in job.run("--once", stdout=full, status=1).stderr
    assert job.run("--once").rows == [{"n": 1}]


def test_a_table_is_aligned_by_width_and_harmless(job):
    schema = {"k": "string", "n": "double", "l": ["string"]}
    define(job, schema, format="table", max_cell_width=14)
    keys = ["お茶", "e\u0301", "\x1b[2J\n", "\u202e\x9b", "x" * 14, "茶" * 8, None]
    job.append("in.jsonl", [{"k": k, "n": 10 * i, "l": ["\x7f"]} for i, k in enumerate(keys)])
    assert job.run("--once").stdout.split("\n") == [
        "k                  n  l",
        "--------------  ----  ----------",
        r'お茶             0.0  ["\u007f"]',
        'e\u0301               10.0  ["\\u007f"]',
        r'\u001b[2J\n     20.0  ["\u007f"]',
        r'\u202e\u009b    30.0  ["\u007f"]',
        r'xxxxxxxxxxxxxx  40.0  ["\u007f"]',
        r'茶茶茶茶茶茶…   50.0  ["\u007f"]',
        r'null            60.0  ["\u007f"]',
        "",
        "",
    ]


def test_each_window_has_a_table_and_a_long_one_several(job):
    define_counts(job, format="table")
    job.append("in.jsonl", timed((1, "a"), *((11, f"k{i}") for i in range(2500)), (21, "b")))
    tables = [table.split("\n")[2:] for table in job.run("--drain").stdout.split("\n\n")[:-1]]
    assert [len(table) for table in tables] == [1, 1000, 1000, 500, 1]
    assert len({line.split()[0] for table in tables for line in table}) == 2502


def test_a_terminal_gets_tables(job, terminal):
    define_counts(job)
    job.append("in.jsonl", timed((1, "tea"), (2, "tea"), (11, "b")))
    job.run("--drain", stdout=terminal.writer)
    assert terminal.text() == "k    n\n---  -\ntea  2\n\nk  n\n-  -\nb  1\n\n"


def test_json_on_a_terminal_has_no_raw_controls(job, terminal):
    define(job, {"k": "string"}, format="jsonl")
    job.append("in.jsonl", [{"k": "\x1b\x9b£"}])
    job.run("--once", stdout=terminal.writer)
    assert terminal.text() == '{"k":"\\u001b\\u009b£"}\n'


def test_refresh_leaves_only_the_latest_result_on_the_screen(job, terminal):
    define_counts(job, refresh=True)
    job.append("in.jsonl", timed((1, "old"), (11, "tea"), *((21, key) for key in "abcde")))
    running = job.start(stdout=terminal.writer)
    wait_for(lambda: terminal.screen() == ["k    n", "---  -", "tea  1"])
    job.append("in.jsonl", timed((31, "z")))
    wait_for(lambda: terminal.screen()[-1:] == ["… and 2 more"])
    assert len(terminal.screen()) == 6
    job.append("in.jsonl", timed((51, "z")))
    wait_for(lambda: terminal.screen() == ["k  n", "-  -"])
    running.stop()
    assert "old" not in terminal.text()


def test_refresh_changes_nothing_in_a_pipe(job):
    define_counts(job, refresh=True)
    job.append("in.jsonl", timed((1, "a"), (11, "b")))
    assert job.run("--drain").rows == [{"k": "a", "n": 1}, {"k": "b", "n": 1}]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "jsonl", "refresh": True}, "out: refresh: only a table can be redrawn"),
        ({"batch_id_column": "n"}, "out: batch_id_column: the input has a column 'n'"),
    ],
)
def test_options_that_clash_are_refused(job, options, message):
    define(job, {"n": "int"}, **options)
    assert message in job.run("--once", status=2).stderr
