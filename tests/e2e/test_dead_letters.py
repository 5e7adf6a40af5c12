"""Listing dead letters, replaying them, and sending them to a topic."""

import json
import os
import pty
import random
import shutil
import socket
import subprocess
import time
from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest
from confluent_kafka import OFFSET_BEGINNING, TopicPartition
from harness import EPOCH, WEIR, json_lines, seconds, wait_for
from kafka_jobs import check

REPLAY = "dead-letters replay"


def to_files(name, producer="in", **options):
    return {name: {"type": "file", "from": producer, "path": name} | options}


def define(job, schema, steps=None, sinks=None, source=None, **settings):
    source = {"type": "file", "path": "in", "schema": schema} | (source or {})
    return job.define(
        {"sources": {"in": source}, "steps": steps or {}, "sinks": sinks or to_files("out")}
        | settings
    )


def numbered(*values):
    return [{"n": value} for value in values]


def written(job, sink="out"):
    files = (job.folder / sink).rglob("part-*")
    return [row for file in files for row in json_lines(file.read_text())]


def column(job, name="n", sink="out"):
    return sorted(row[name] for row in written(job, sink))


def listing(job, *flags):
    return [WEIR, "dead-letters", "list", job.path, "--state-dir", job.state, *flags]


def pending(job, *flags):
    return json_lines(subprocess.check_output(listing(job, *flags), text=True))


def on_terminal(command):
    ours, theirs = pty.openpty()
    with subprocess.Popen(command, stdout=theirs), open(ours, "rb", buffering=0) as screen:
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while piece := screen.read(4096):
                shown += piece
    return shown.decode().splitlines()


def replay(job):
    """Returns how many letters were replayed, written anew and kept."""
    stats = job.run(command=REPLAY).report["run"]
    return stats["replayed_letters"], stats["dead_letters"], stats["kept_letters"]


BIG = 2**40  # no int, but a bigint


def test_list_works_while_the_job_runs(job):
    sources = {name: {"type": "file", "path": name, "schema": {"n": "int"}} for name in "ab"}
    job.define({"sources": sources, "sinks": to_files("x", "a") | to_files("y", "b")})
    job.append("a", numbered(1, "one", BIG, "two", "three"))
    job.append("b", numbered(BIG))
    run = job.start()
    wait_for(lambda: len(job.dead_letters()) == 5)
    assert pending(job) == job.dead_letters()
    assert [letter["file"] for letter in pending(job, "--source", "b")] == ["b"]
    summary = pending(job, "--summary", "--source", "a")
    assert [(row["letters"], row["part"]) for row in summary] == [(3, "a"), (1, "a")]
    assert "in use" in job.run(command=REPLAY, status=1).stderr
    run.stop()


def test_a_terminal_gets_a_table_that_records_cannot_drive(job):
    define(job, {"n": "int"}, source={"stop_on_rejects": False})
    job.append("in", b"\x1b[2J\xff\x00" + "é".encode() * 100 + b"\n" + b"bad\n" * 200)
    job.run("--once")
    lines = on_terminal(listing(job))
    assert lines[0].split() == ["part", "position", "replayable", "cause", "record"]
    assert lines[2].split()[:3] == ["in", "in:1", "yes"]
    assert lines[2].endswith("é…")
    assert all(line.isprintable() for line in lines)
    assert "first 100" in lines[102]


def test_a_misspelt_state_folder_or_source_is_an_error(job):
    define(job, {"n": "int"})
    assert "has not run" in job.run(command=REPLAY, status=1).stderr
    assert not job.state.exists()
    refused = subprocess.run(listing(job, "--source", "out"), capture_output=True, check=False)
    assert refused.returncode == 2


def test_replay_takes_each_letter_once_and_nothing_new(job):
    define(job, {"n": "int"}).append("in", numbered(1, BIG, "x", BIG + 1))
    job.run("--once")
    [_, still_bad, _] = pending(job)
    define(job, {"n": "bigint"}).append("in", numbered(5))

    outcome = job.run(command=REPLAY)
    assert "replayed 3 dead letters" in outcome.stderr
    assert outcome.report["sinks"]["out"]["rows"] == 2
    assert column(job) == [1, BIG, BIG + 1]
    assert replay(job) == (1, 1, 0)
    [again] = pending(job)
    assert all(again[key] == still_bad[key] for key in ("file", "line", "offset", "record"))

    assert job.run("--once").report["sources"]["in"]["read"] == 1
    assert column(job) == [1, 5, BIG, BIG + 1]
    assert pending(job) == [again]


def test_bytes_come_back_exactly_and_mostly_bad_letters_stop_nothing(job):
    define(job, {"n": "int"}, source={"stop_on_rejects": False})
    job.append("in", b"a\x00b\n" + b"caf\xe9\n" * 300)
    job.run("--once")
    define(job, {"line": "string"}, source={"format": "text"})
    assert replay(job) == (301, 300, 0)
    assert column(job, "line") == ["a\x00b"]
    assert Counter(letter["record_base64"] for letter in pending(job)) == {"Y2Fm6Q==": 300}


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_replay_is_exactly_once_through_kills(job, seed):
    rng = random.Random(seed)
    values = [rng.choice([index, BIG + index, BIG + index, f"x{index}"]) for index in range(30_000)]
    sinks = to_files("out", commit_interval="10ms") | to_files("slow", commit_interval="60ms")
    settings = {"sinks": sinks, "batch_interval": "5ms", "checkpoint_interval": "20ms"}
    define(job, {"n": "int"}, **settings).append("in", numbered(*values))
    job.run("--once")
    with (job.state / "dead-letters" / "00000001.jsonl").open("r+b") as file:
        file.write(b"!")  # so that there is one to keep
    lost_line = 1 + next(index for index, value in enumerate(values) if value != index)
    define(job, {"n": "bigint"}, batch_size="16KiB", **settings)

    recovered = 0
    for _ in range(12):
        run = job.start(command=REPLAY)
        size = len(list((job.folder / "out").iterdir()))
        wait_for(
            lambda run=run, size=size: (
                len(list((job.folder / "out").iterdir())) > size or run.process.poll() is not None
            )
        )
        time.sleep(rng.random() * 0.02)
        run.process.kill()
        run.process.wait()
        if rng.random() < 0.4:
            recovered += job.run("--once").report["run"]["replayed_batches"]
    recovered += job.run(command=REPLAY).report["run"]["replayed_batches"]
    assert recovered, "no kill fell between a batch and its checkpoint"

    lines = [(line, value) for line, value in enumerate(values, 1) if line != lost_line]
    good = sorted(value for _, value in lines if isinstance(value, int))
    assert column(job) == column(job, sink="slow") == good
    bad = [line for line, value in lines if isinstance(value, str)]
    assert sorted(letter.get("line", 0) for letter in pending(job)) == [0, *bad]


def as_text(name, producer):
    """A sink that refuses a value with a line break."""
    return to_files(name, producer, format="text")


def test_a_letter_of_one_sink_reaches_that_sink_alone(job):
    schema = {"s": "string"}
    define(job, schema, sinks=to_files("all") | as_text("lines", "in"))
    job.append("in", [{"s": "a"}, {"s": "b\nc"}])
    job.run("--once")
    sinks = to_files("all") | to_files("lines", path="fixed")

    # Also after it has failed somewhere else on the way.
    define(job, {"s": "int"}, sinks=to_files("all", path="other") | to_files("lines", path="ints"))
    assert replay(job) == (1, 1, 0)
    assert [letter["sink"] for letter in pending(job)] == ["lines"]

    define(job, schema, sinks=to_files("all"))
    assert replay(job) == (0, 0, 1)
    assert "no longer feeds" in pending(job)[0]["kept"]

    define(job, schema, sinks=sinks)
    assert replay(job) == (1, 0, 0)
    assert column(job, "s", "all") == ["a", "b\nc"]
    assert column(job, "s", "fixed") == ["b\nc"]
    assert pending(job) == []


def test_a_record_whose_rows_partly_went_through_is_kept(job):
    long = ["x" * 300, "y" * 300]  # for a folder's name
    steps = {"each": {"type": "explode", "from": "in", "column": "l", "as": "k"}}
    schema = {"n": "int", "l": ["string"]}
    define(job, schema, steps, to_files("out", "each", partition_by="k"))
    lists = [["a"] * 3000 + long, long, long, [*long, "b"]]
    job.append("in", [{"n": n, "l": items} for n, items in enumerate(lists)])
    job.run("--once")
    assert sorted((letter["line"], "partial" in letter) for letter in pending(job)) == [
        (1, True),
        (2, False),
        (3, False),
        (4, True),
    ]
    define(job, schema, steps, to_files("out", "each", path="flat"))
    assert replay(job) == (2, 0, 2)
    assert column(job, sink="flat") == [1, 1, 2, 2]
    assert all("doubled" in letter["kept"] for letter in pending(job))


def test_a_sink_keeps_its_letters_of_batches_that_it_committed_before_a_kill(job):
    sinks = as_text("lines", "in") | to_files("slow", commit_interval="1h")
    sinks["lines"]["commit_interval"] = "10ms"
    define(job, {"s": "string"}, sinks=sinks, batch_interval="10ms")
    job.append("in", [{"s": "a"}, {"s": "b\nc"}])
    run = job.start()
    wait_for(lambda: list((job.folder / "lines").glob("part-*")))
    run.kill()
    assert job.run("--once").report["sinks"]["lines"] == {"rows": 0, "rejected": 0}
    assert [letter["line"] for letter in pending(job)] == [2]


def counting(job, kind, source, **settings):
    count = {"type": "window", "from": "in", "length": "10s", "aggregate": {"count": "count(*)"}}
    sinks = to_files("out") | {"counts": {"type": "stdout", "from": "w", "format": "jsonl"}}
    return define(job, {"ts": "timestamp_s", "n": kind}, {"w": count}, sinks, source, **settings)


def windows(outcome):
    return [(seconds(row["window_start"]), row["count"]) for row in outcome.rows]


def test_replay_moves_no_watermark_and_doubles_no_late_record(job):
    def at(*pairs):
        return [{"ts": EPOCH + time, "n": n} for time, n in pairs]

    source = {"event_time": "ts"}
    counting(job, "int", source).append("in", at((1, 1), (12, 2), (13, BIG), (55, BIG + 1)))
    assert windows(job.run("--once")) == [(0, 1)]
    job.append("in", at((2, 3)))
    job.run("--once")

    outcome = counting(job, "bigint", source).run(command=REPLAY)
    assert windows(outcome) == []
    assert column(job) == [1, 2, 3, BIG, BIG + 1]
    assert [(letter["step"], letter["line"]) for letter in pending(job)] == [("w", 5)]
    job.append("in", at((14, 4)))
    assert windows(job.run("--drain")) == [(10, 3), (50, 1)]


def test_a_drain_closes_the_batch_time_window_of_a_replayed_record(job):
    counting(job, "int", {}).append("in", numbered(BIG))
    job.run("--drain")
    counting(job, "bigint", {}).run(command=REPLAY)
    assert [count for _, count in windows(job.run("--drain"))] == [1]


def test_truncated_records_and_made_rows_stay_listed(job):
    steps = {"w": {"type": "window", "from": "in", "length": "1s", "by": ["s"]}}
    steps["w"]["aggregate"] = {"count": "count(*)"}
    steps["s"] = {"type": "select", "from": "w", "columns": ["s"]}
    define(job, {"s": "string"}, steps, as_text("out", "s"))
    job.append("in", [{"s": "a\nb"}, {"s": "x" * (64 << 20)}])
    job.run("--drain")
    before = pending(job)
    for _ in range(2):
        assert "kept 2 dead letters" in job.run(command=REPLAY).stderr
    after = pending(job)
    reasons = sorted(letter.pop("kept") for letter in after)
    assert after == before
    assert ["a row" in reasons[0], "only the start" in reasons[1]] == [True, True]


def test_letters_that_follow_cleared_ones_are_pending(job):
    define(job, {"n": "int"}, batch_interval="10ms").append("in", numbered("a"))
    job.run("--once")
    replay(job)
    run = job.start()
    job.append("in", numbered("b"))
    wait_for(lambda: len(pending(job)) == 2)
    shutil.rmtree(job.state / "dead-letters")
    job.append("in", numbered(BIG))
    wait_for(lambda: pending(job))
    run.stop()
    define(job, {"n": "bigint"})
    assert replay(job) == (1, 0, 0)
    assert column(job) == [BIG]


def test_a_job_resumes_from_its_table_after_a_replay_and_the_loss_of_its_state(job):
    define(job, {"n": "int"}).append("in", numbered(1, BIG))
    job.run("--once")
    define(job, {"n": "bigint"}).run(command=REPLAY)
    shutil.rmtree(job.state)
    job.append("in", numbered(3))
    job.run("--once")
    assert column(job) == [1, 3, BIG]
    assert pending(job) == []


@pytest.fixture
def nobody():
    """The address of a port that is ours and refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def test_kafka_records_come_back_whole_without_a_broker(job, kafka, nobody):
    topic = kafka.topic(2)
    headers = [("h", b"\xff"), ("none", None)]
    fields = {"key": b"k", "headers": headers, "timestamp": 1000 * EPOCH}
    kafka.produce(topic, numbered(1, BIG), partition=1, **fields)
    kafka.produce(topic, numbered(BIG + 1), timestamp=1000 * EPOCH)

    def read(kind, brokers, *names):
        source = {"type": "kafka", "brokers": brokers, "topics": [topic], "schema": {"n": kind}}
        source |= {f"{name}_column": name for name in names}
        sinks = {"out": {"type": "stdout", "from": "in", "format": "jsonl"}}
        return job.define({"sources": {"in": source}, "sinks": sinks})

    read("int", kafka.brokers, "headers").run("--once")
    names = ["key", "headers", "topic", "partition", "offset", "timestamp"]
    replayed = read("bigint", nobody, *names).run(command=REPLAY)
    assert "Kafka" not in replayed.stderr
    assert read("bigint", kafka.brokers, *names).run("--once").rows == []

    shutil.rmtree(job.state)
    direct = job.run("--once")

    def big(outcome):
        return {row["n"]: [row[name] for name in names] for row in outcome.rows if row["n"] > 1}

    assert big(replayed) == big(direct)
    assert len(replayed.rows) == 2

    shutil.rmtree(job.state)
    read("int", kafka.brokers).run("--once")
    read("bigint", nobody, "headers")
    assert replay(job) == (0, 0, 2)


def shipped(kafka, topic):
    """The keys and letters in a topic of one partition."""
    consumer = kafka.consumer(topic, {"enable.auto.commit": False, "fetch.wait.max.ms": 10})
    partition = TopicPartition(topic, 0, OFFSET_BEGINNING)
    count = consumer.get_watermark_offsets(partition, timeout=30)[1]
    consumer.assign([partition])
    messages = [consumer.poll(30) for _ in range(count)]
    consumer.close()
    return [(message.key(), json.loads(message.value())) for message in messages]


def sending(job, brokers, topic, **outlet):
    outlet |= {"brokers": brokers, "topic": topic}
    settings = {"batch_interval": "10ms", "checkpoint_interval": "10ms", "dead_letters": outlet}
    sinks = to_files("out", commit_interval="10ms")
    return define(job, {"n": "int"}, sinks=sinks, source={"stop_on_rejects": False}, **settings)


def test_the_topic_gets_each_letter_and_none_again(job, kafka):
    topic = kafka.topic()
    sending(job, kafka.brokers, topic).append("in", numbered("a", 1, ["x" * (2 << 20)]))
    job.run("--once")
    small, large = job.dead_letters()
    del large["record"]
    assert [letter for _, letter in shipped(kafka, topic)] == [small, large | {"omitted": True}]

    run = job.start()
    job.append("in", numbered("b"))
    wait_for(lambda: len(pending(job)) == 3)
    assert "warning: dead_letters" not in run.stop().stderr
    assert [letter["line"] for _, letter in shipped(kafka, topic)] == [1, 3, 4]


def test_letters_that_a_kill_repeats_have_the_same_key(job, kafka):
    rng = random.Random(0)
    topic = kafka.topic()
    sending(job, kafka.brokers, topic)
    for _ in range(2):
        job.append("in", numbered(*["bad"] * 8000))
        before = kafka.consumer(topic)
        end = partial(before.get_watermark_offsets, TopicPartition(topic, 0), timeout=30)
        start = end()
        run = job.start()
        wait_for(lambda end=end, start=start: end() != start)
        time.sleep(rng.random() * 0.01)
        run.kill()
        before.close()
    job.run("--once")
    messages = shipped(kafka, topic)
    by_key = dict(messages)
    assert all(by_key[key] == letter for key, letter in messages)
    assert list(by_key.values()) == job.dead_letters()
    assert len(by_key) == 16_000


def test_an_absent_broker_holds_up_nothing_and_loses_nothing(job, kafka, nobody):
    topic = kafka.topic()
    secret = {"security.protocol": "sasl_plaintext", "sasl.mechanism": "PLAIN", "debug": "all"}
    secret |= {"sasl.username": "ann", "sasl.password": "canary-one"}
    sending(job, nobody, topic, kafka_options=secret).append("in", numbered("a"))
    run = job.start()
    wait_for(lambda: f"dead_letters: waiting for Kafka at {nobody}" in run.stderr)
    job.append("in", numbered("b", 1))
    wait_for(lambda: list((job.folder / "out").glob("part-*")))
    assert "the next run sends them" in run.stop().stderr

    explained = subprocess.check_output([WEIR, "explain", job.path])
    assert topic.encode() in explained
    files = [path for path in job.folder.rglob("*") if path.is_file() and path != job.path]
    assert not any(b"canary-" in text for text in [explained, *map(Path.read_bytes, files)])

    sending(job, kafka.brokers, topic).run("--once")
    assert [letter["line"] for _, letter in shipped(kafka, topic)] == [1, 2]


@pytest.mark.slow
def test_once_waits_out_an_outage_of_the_topic(job, kafka):
    topic = kafka.topic()
    kafka.stop(kill=True)
    sending(job, kafka.brokers, topic).append("in", numbered("a"))
    run = job.start("--once")
    wait_for(lambda: "waiting for Kafka" in run.stderr)
    kafka.start()
    assert "answers again" in run.wait().stderr
    assert len(shipped(kafka, topic)) == 1


def test_once_fails_if_the_topic_is_missing(job, kafka):
    sending(job, kafka.brokers, "misspelt").append("in", numbered("a", 1))
    assert "cannot write to topic misspelt" in job.run("--once", status=1).stderr
    assert column(job) == [1]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("a-topic", "expected a map"),
        ({"brokers": "b:1"}, "topic"),
        ({"brokers": "b:1", "topic": "a b"}, "not a topic's name"),
        ({"brokers": "b:1", "topic": "t", "kafka_options": {"acks": "canary-"}}, "acks"),
    ],
)
def test_a_wrong_topic_setting_is_refused(job, setting, message):
    refused = check(define(job, {"n": "int"}, dead_letters=setting))
    assert (refused.returncode, message in refused.stderr) == (2, True), refused.stderr
    assert "canary-" not in refused.stderr
