"""The command line: help, exit statuses, the report, signals and the progress line."""

import contextlib
import fcntl
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios

import pytest
from commands import weir
from harness import EPOCH, ROOT, WEIR, wait_for

COPY = """\
batch_interval: 20ms
sources:
  in: {type: file, path: in.json, schema: {ts: timestamp_s}, event_time: ts}
steps:
  pick: {type: select, from: in, columns: [ts]}
sinks:
  out: {type: stdout, from: pick}
"""


def records(count):
    return [{"ts": EPOCH + second} for second in range(count)]


def test_help_and_version_go_to_standard_output():
    assert re.fullmatch(r"weir \d+\.\d+\.\d+\n", weir("--version").stdout)
    overview = weir("--help").stdout
    assert "--accept-loss" in weir("run", "--help").stdout
    assert "--once" not in weir("check", "-h").stdout
    assert "batch_interval: duration" in weir("help", "job").stdout
    for role, names in re.findall(r"Types of (\w+): (.*)", overview):
        for name in names.split(", "):
            assert f"{name} {role}\n" in weir("help", name).stdout
    assert "lateness: duration" in weir("help", "kafka").stdout


def test_the_reference_page_is_current():
    page = (ROOT / "docs" / "reference.md").read_text()
    assert weir("help", "--markdown").stdout == page, "run ./dev docs"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "name a command"),
        ("rnu", "did you mean 'run'?"),
        ("run", "JOB is missing"),
        ("run job.yaml job.yaml", "too many arguments"),
        ("run job.yaml --drian", "did you mean '--drain'?"),
        ("run job.yaml --once=no", "--once takes no value"),
        ("run job.yaml --report --once", "--report needs a value"),
        ("run job.yaml --once --drain", "give one of the two"),
        ("run job.yaml --once --report absent/report.json", "No such file"),
        ("run job.yaml --once --report .", "Is a directory"),
        ("check job.yaml --once", "unknown flag '--once'"),
        ("help windw", "did you mean 'window'?"),
    ],
)
def test_a_wrong_call_exits_2_before_any_work(job, arguments, message):
    job.define(COPY).append("in.json", records(1))
    done = weir(*arguments.split(), cwd=job.folder, status=2)
    assert message in done.stderr
    assert done.stdout == ""
    assert not (job.folder / ".weir").exists()


def test_the_report_accounts_for_every_record(job):
    job.define(COPY).append("in.json", [*records(2), {"ts": "never"}])
    outcome = job.run("--once")
    run = outcome.report.pop("run")
    assert outcome.report["sources"]["in"].pop("bytes") > 0
    assert outcome.report == {
        "sources": {"in": {"read": 3, "decoded": 2, "tombstones": 0, "rejected": 1, "repaired": 0}},
        "steps": {"pick": {"rows_in": 2, "rows_out": 2, "late": 0, "rejected": 0}},
        "sinks": {"out": {"rows": 2, "rejected": 0}},
    }
    assert run["dead_letters"] == 1
    assert set(run["latency_ms"]) == {"p50", "p99", "max"}
    assert f"1 dead letter to {job.state}/dead-letters" in outcome.stderr
    assert "records/s" not in outcome.stderr


def test_a_closed_pipe_exits_1_with_a_report_and_loses_nothing(job):
    job.define(COPY).append("in.json", records(3))
    reader, writer = os.pipe()
    os.close(reader)
    outcome = job.run("--once", stdout=writer, status=1)
    os.close(writer)
    assert "Broken pipe" in outcome.stderr
    assert outcome.report["sinks"]["out"]["rejected"] == 0
    assert len(job.run("--once").rows) == 3


def test_a_second_instance_is_refused_and_touches_nothing(job):
    job.define(COPY).append("in.json", records(1))
    first = job.start()
    wait_for(lambda: first.rows)
    report = job.folder / "report.json"
    report.write_text("the first's")
    second = weir("run", job.path, "--state-dir", job.state, "--report", report, status=1)
    assert f"{job.state} is in use" in second.stderr
    assert (second.stdout, report.read_text()) == ("", "the first's")
    job.append("in.json", records(1))
    wait_for(lambda: len(first.rows) == 2)
    first.kill()
    job.run("--once")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_checkpoints_and_exits_0(job, number):
    job.define("checkpoint_interval: 1h\n" + COPY).append("in.json", records(5))
    running = job.start()
    wait_for(lambda: len(running.rows) == 5)
    running.process.send_signal(number)
    assert running.wait().report["sources"]["in"]["read"] == 5
    assert job.run("--once").report["sources"]["in"]["read"] == 0


@pytest.mark.parametrize(("insist", "message"), [(True, "second signal"), (False, "9 seconds")])
def test_a_stuck_stop_exits_1_and_loses_nothing(job, insist, message):
    job.define(COPY).append("in.json", records(20000))
    running = job.start(stdout=subprocess.PIPE)
    with running.process.stdout as unread:
        assert select.select([unread], [], [], 30)[0]
        running.process.terminate()
        if insist:
            wait_for(lambda: running.process.terminate() or running.process.poll() is not None)
        outcome = running.wait(status=1)
        before = unread.read().decode()
    assert message in outcome.stderr
    times = set(re.findall(r'"ts":"([^"]+Z)"', before + job.run("--once").stdout))
    assert len(times) == 20000


@pytest.mark.parametrize(
    ("width", "ending"),
    [(100, b"1,200 read  0 late  0 rejected  at 2026-03-01T00:19:59Z"), (32, b"1,200 read")],
)
def test_a_terminal_gets_a_progress_line_that_fits(job, width, ending):
    job.define(COPY).append("in.json", records(1200))
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, width, 0, 0))
    process = subprocess.Popen(
        [WEIR, "run", job.path],
        stdout=subprocess.DEVNULL,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
    )
    os.close(terminal)
    shown = b""
    try:
        while ending not in shown:
            assert select.select([screen], [], [], 30)[0], shown
            shown += os.read(screen, 4096)
        process.terminate()
        assert process.wait(15) == 0
        with contextlib.suppress(OSError):  # how a terminal reports its end
            while more := os.read(screen, 4096):
                shown += more
    finally:
        process.kill()
        process.wait()
        os.close(screen)
    *lines, last = shown.split(b"\r\x1b[K")
    assert last == b""
    assert all(len(line) < width for line in lines)
