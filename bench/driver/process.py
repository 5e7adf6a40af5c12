"""Runs programs and finds what they cost."""

import os
import shlex
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path | int]


class BenchError(Exception):
    """A program failed or two answers differ, so there is no figure to give."""


@dataclass(frozen=True)
class Cost:
    cpu: float  # user and system seconds of the whole process tree
    wall: float
    peak_mb: float  # the largest resident size of any one process


def typical(costs: Sequence[Cost]) -> Cost:
    """The median times and the worst memory."""
    return Cost(
        statistics.median(cost.cpu for cost in costs),
        statistics.median(cost.wall for cost in costs),
        max(cost.peak_mb for cost in costs),
    )


def words(command: Command) -> list[str]:
    return [str(word) for word in command]


def output_of(command: Command) -> str:
    done = subprocess.run(words(command), stdout=subprocess.PIPE, text=True)
    if done.returncode:
        raise BenchError(f"{shlex.join(words(command))} exited with {done.returncode}")
    return done.stdout


@contextmanager
def background(
    command: Command,
    stdout: int = subprocess.PIPE,
    stderr: int | None = None,
    env: Mapping[str, str] | None = None,
) -> Iterator["subprocess.Popen[bytes]"]:
    """Whatever is left of the process and its children is killed on leaving."""
    with subprocess.Popen(
        words(command),
        stdin=subprocess.DEVNULL,
        stdout=stdout,
        stderr=stderr,
        env={**os.environ, **(env or {})},
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


def measure(command: Command, output: Path, env: Mapping[str, str] | None = None) -> Cost:
    """Runs a command to its end, with its standard output in a file."""
    with (
        output.open("wb") as out,
        tempfile.TemporaryFile() as log,
        tempfile.NamedTemporaryFile() as peak,
    ):
        # A child's peak memory starts at its parent's, so the small GNU time is the parent.
        timed: Command = ["time", "--format=%M", f"--output={peak.name}", *command]
        start = time.perf_counter()
        with background(timed, out.fileno(), log.fileno(), env) as process:
            _, status, usage = os.wait4(process.pid, 0)
            wall = time.perf_counter() - start
            process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            raise BenchError(
                f"{shlex.join(words(command))} exited with {process.returncode}:\n"
                + log.read()[-4000:].decode(errors="replace")
            )
        return Cost(usage.ru_utime + usage.ru_stime, wall, int(peak.read()) * 1024 / 1e6)
