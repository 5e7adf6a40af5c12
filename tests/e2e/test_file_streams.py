"""Compressed files, standard input and named pipes."""

import gzip
import os
import struct
import subprocess

import pytest
from file_jobs import define, lines, numbers, once, wait_for_numbers
from harness import wait_for


def zstd(data):
    """A frame of raw blocks with a 128 KiB window, as RFC 8878 lays it out."""
    frame = b"\x28\xb5\x2f\xfd\x00\x38"
    for start in range(0, len(data), 1000):
        block = data[start : start + 1000]
        frame += struct.pack("<I", len(block) << 3 | (start + 1000 >= len(data)))[:3] + block
    return frame


PACKERS = pytest.mark.parametrize("pack", [gzip.compress, zstd])


@PACKERS
def test_a_compressed_file_is_resumed_as_it_grows(job, pack):
    text = lines(*range(20000))
    packed = pack(text[:100001]) + pack(text[100001:])
    define(job)
    found = []
    for piece in (packed[:1], packed[1:20], packed[20:-3000], packed[-3000:], pack(lines(20000))):
        job.append("in/a", piece)
        found += numbers(job.run("--once"))
    assert found == list(range(20001))
    assert numbers(job.run("--drain")) == []


@PACKERS
def test_a_daemon_waits_for_the_rest_of_a_compressed_file(job, pack):
    packed = pack(lines(*range(5000)))
    define(job).append("in/a", packed[:3000])
    run = job.start()
    wait_for(lambda: run.rows)
    job.append("in/a", packed[3000:])
    wait_for_numbers(run, range(5000))


@PACKERS
def test_a_short_or_corrupt_compressed_file_is_named(job, pack):
    packed = pack(lines(*range(500)))
    define(job).append("in/a", packed[:-5])
    assert "in/a: the compressed data is cut short" in job.run("--drain", status=1).stderr
    job.append("in/a", b"neither gzip nor zstd")
    assert "in/a: corrupt" in job.run("--once", status=1).stderr


def test_a_download_that_is_renamed_when_done_is_read_once(job):
    packed = gzip.compress(lines(1, 2))
    define(job).append("in/a.gz.part", packed[:10])
    assert once(job) == []
    job.append("in/a.gz.part", packed[10:])
    (job.folder / "in/a.gz.part").rename(job.folder / "in/a.gz")
    assert once(job) == [1, 2]


def feed(job, data, *flags, status=0):
    run = job.start(*flags, stdin=subprocess.PIPE)
    run.process.communicate(data)
    return run.wait(status)


def spooled(job):
    return list((job.state / "sources/in").iterdir())


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zstd])
def test_standard_input_ends_its_last_line_and_the_run(job, pack):
    define(job, "-")
    assert numbers(feed(job, pack(lines(1) + b'{"n":2}'))) == [1, 2]
    assert numbers(feed(job, pack(b'\xef\xbb\xbf[{"n":3},\nbad]'), "--once")) == [3]
    assert numbers(feed(job, b"", "--drain")) == []
    [letter] = job.dead_letters()
    assert (letter["file"], letter["line"]) == ("-", 2)
    assert spooled(job) == []


def test_the_spool_is_emptied_while_the_pipe_stays_open(job):
    run = define(job, "-", checkpoint_interval="20ms").start(stdin=subprocess.PIPE)
    with run.process.stdin as pipe:
        pipe.write((b'{"n":1,"x":"' + b"x" * (1 << 20) + b'"}\n') * 20)
        pipe.flush()
        wait_for_numbers(run, [1] * 20)
        wait_for(lambda: not spooled(job))
        pipe.write(lines(2))
    assert numbers(run.wait()) == [1] * 20 + [2]


def test_what_was_taken_from_standard_input_survives_a_kill(job):
    run = define(job, "-", checkpoint_interval="1h").start(stdin=subprocess.PIPE)
    with run.process.stdin as pipe:
        pipe.write(lines(1) + b'{"n":\n' + lines(2) + b'{"n":3}')
        pipe.flush()
        wait_for_numbers(run, [1, 2])
        run.kill()
    assert numbers(feed(job, lines(4)))[-2:] == [3, 4]
    assert len(job.dead_letters()) == 1
    assert once(job) == []


def test_bad_standard_input_does_not_block_the_next_run(job):
    define(job, "-")
    assert "standard input: the text is UTF-16" in feed(job, "{}".encode("utf-16"), status=1).stderr
    assert numbers(feed(job, lines(1))) == [1]


def test_a_named_pipe_is_read_until_its_writer_leaves(job):
    os.mkfifo(job.folder / "pipe")
    run = define(job, "pipe").start()
    (job.folder / "pipe").write_bytes(lines(1, 2))
    assert numbers(run.wait()) == [1, 2]
    waiting = job.start()
    with (job.folder / "pipe").open("wb"):
        assert waiting.stop().rows == []
