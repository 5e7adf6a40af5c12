"""How soon the trending job's results follow the close of their batch, on a live topic."""

import math
import os
import re
import select
import signal
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from .answers import check_agree, parse_windows
from .lab import RATE, Lab
from .process import BenchError, background
from .table import Row
from .trending import MEMORY_LIMIT_MB, from_topic, pipeline, windows_of_file
from .weir import Job

PRELOAD_SECONDS = 305


def listen(stream: IO[bytes], seconds: int) -> list[tuple[float, bytes]]:
    """Each piece of output, with the time at which it came."""
    pieces = []
    # Stops midway between two batches.
    deadline = math.ceil(time.time()) + seconds + 0.5
    while select.select([stream], [], [], max(0, deadline - time.time()))[0]:
        piece = os.read(stream.fileno(), 1 << 20)
        if not piece:
            raise BenchError("weir stopped during the live run")
        pieces.append((time.time(), piece))
    return pieces


def delays_ms(arrivals: list[float]) -> list[float]:
    """Batches close on whole seconds; a batch's result is complete with its last piece."""
    last = {math.floor(arrival): arrival % 1 * 1000 for arrival in arrivals}
    # The second in which weir starts has the backlog since the preload, at no set time.
    return sorted(list(last.values())[1:])


def peak_mb(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6


def latency_row(measure: str, p50: float, p99: float, worst: float) -> Row:
    return Row(measure, f"p50 {p50:.1f} ms, max {worst:.1f} ms", p99, " ms", at_most=10)


def latency(lab: Lab) -> Iterator[Row]:
    job = Job(lab, "live", pipeline(from_topic(lab, "live")))
    start_ms = (int(time.time()) - PRELOAD_SECONDS) * 1000
    with background([*lab.generator(start_ms), "--live", *lab.to_topic("live")]) as generator:
        if not generator.stdout or generator.stdout.readline() != b"live\n":
            raise BenchError("the generator stopped")
        # The second run takes what came during the first, so the live one starts level.
        job.run("--once", None)
        job.run("--once", None)
        with background(job.command) as weir:
            assert weir.stdout
            pieces = listen(weir.stdout, lab.live_seconds)
            memory = peak_mb(weir.pid)
            weir.send_signal(signal.SIGTERM)
            rest, _ = weir.communicate()
            if weir.returncode:
                raise BenchError(f"the live run exited with {weir.returncode}")
    records = (int(time.time()) + 1 - start_ms // 1000) * RATE

    ours = parse_windows((b"".join(piece for _, piece in pieces) + rest).splitlines())
    if len(ours) < lab.live_seconds - 1:
        raise BenchError(f"the live run gave {len(ours)} windows in {lab.live_seconds} s")
    answer = windows_of_file(lab, lab.tweets(records, start_ms=start_ms), records)
    check_agree(ours, {end: answer[end] for end in ours}, "its own run from a file")

    own = job.check_report(None)["run"]["latency_ms"]
    name = f"Batch close to result, p99 of {lab.live_seconds} s"
    yield latency_row(name, own["p50"], own["p99"], own["max"])
    delays = delays_ms([arrival for arrival, _ in pieces])
    p50, p99 = (delays[math.ceil(len(delays) * share) - 1] for share in (0.5, 0.99))
    yield latency_row("The same, as the reader of its output sees it", p50, p99, delays[-1])
    yield Row("Peak memory, live", "one run", memory, " MB", at_most=MEMORY_LIMIT_MB)
