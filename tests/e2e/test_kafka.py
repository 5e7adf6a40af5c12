"""Reading Kafka: starts, partitions, columns and offsets."""

import json
import threading
import time

import pytest
from confluent_kafka import TopicPartition
from harness import EPOCH, seconds, wait_for
from kafka_cluster import TIMEOUT
from kafka_jobs import (
    await_numbers,
    committed,
    counters,
    counting,
    numbered,
    numbers,
    pipeline,
    start_without_checkpoints,
    timed,
    transact,
)


def windows(run):
    return [(seconds(row["window_start"]), row["count"]) for row in run.rows]


@pytest.mark.parametrize("receivers", [1, 3])
def test_reads_every_partition_of_every_topic_once(job, kafka, receivers):
    first, second = kafka.topic(3), kafka.topic(2)
    places = [(first, 0), (first, 1), (first, 2), (second, 0), (second, 1)]
    for index, (topic, partition) in enumerate(places):
        kafka.produce(topic, numbered(index * 2000, (index + 1) * 2000), partition)
    job.define(pipeline(kafka.brokers, first, topics=[first, second], receivers=receivers))
    outcome = job.run("--once")
    assert numbers(outcome) == list(range(10000))
    assert outcome.stderr.count("warning") == 0
    assert job.run("--once").rows == []
    assert committed(kafka, first, 3) + committed(kafka, second, 2, group=first) == [2000] * 5


def test_group_is_named_after_the_job_and_never_read_back(job, kafka):
    topic = kafka.topic()
    kafka.produce(topic, numbered(0, 3))
    tree = pipeline(kafka.brokers, topic, settings={"name": topic})
    del tree["sources"]["in"]["group"]
    run = job.define(tree).start()
    wait_for(lambda: committed(kafka, topic, group=f"weir-{topic}") == [3])
    run.stop()
    job.state = job.folder / "other-state"
    assert numbers(job.run("--once")) == [0, 1, 2]


def test_transaction_markers_and_aborted_records_give_no_rows(job, kafka):
    topic = kafka.topic()
    producer = kafka.producer({"transactional.id": topic})
    producer.init_transactions(TIMEOUT)
    transact(producer, topic, numbered(0, 2))
    transact(producer, topic, numbered(100, 102), commit=False)
    transact(producer, topic, numbered(2, 3))
    reader = kafka.consumer("ends")
    wait_for(lambda: reader.get_watermark_offsets(TopicPartition(topic, 0), TIMEOUT) == (0, 8))
    reader.close()
    outcome = job.define(pipeline(kafka.brokers, topic)).run("--once")
    assert (numbers(outcome), counters(outcome)["read"]) == ([0, 1, 2], 3)
    assert committed(kafka, topic) == [8]

    producer.begin_transaction()
    producer.produce(topic, b'{"n":3}')
    producer.flush(TIMEOUT)
    assert job.run("--once").rows == [], "an open transaction is neither read nor waited for"
    kafka.delete_records(topic, 8)
    outcome = job.run("--once")
    assert (outcome.rows, "lost" in outcome.stderr) == ([], False)
    producer.commit_transaction(TIMEOUT)
    await_numbers(job.start(), [3])


def test_tombstones_are_counted_and_empty_values_rejected(job, kafka):
    topic = kafka.topic()
    kafka.produce(topic, [{"n": 1}, None, b"", {"n": 2}])
    outcome = job.define(pipeline(kafka.brokers, topic)).run("--once")
    assert outcome.rows == [{"n": 1}, {"n": 2}]
    assert counters(outcome) == {"read": 4, "decoded": 2, "tombstones": 1, "rejected": 1}


def test_poison_message_is_one_dead_letter_even_if_replayed(job, kafka):
    topic = kafka.topic(2)
    run = start_without_checkpoints(job, kafka, pipeline(kafka.brokers, topic), partitions=2)
    kafka.produce(topic, [{"n": 1}, b'{"n":', {"n": 3}], partition=1)
    await_numbers(run, [1, 3])
    run.kill()
    outcome = job.run("--once")
    assert numbers(outcome) == [1, 3]
    assert counters(outcome) == {"read": 3, "decoded": 2, "tombstones": 0, "rejected": 1}
    assert counters(job.run("--once"))["read"] == 0
    assert committed(kafka, topic, 2) == [0, 3]
    [letter] = job.dead_letters()
    assert (letter["topic"], letter["partition"], letter["offset"]) == (topic, 1, 1)
    assert '{"n":' in letter.values()
    assert letter["cause"]


def test_schema_registry_prefix_stops_the_job_and_names_the_setting(job, kafka):
    topic = kafka.topic()
    kafka.produce(topic, [b'\0\0\0\0\7{"n":1}'] * 1000)
    outcome = job.define(pipeline(kafka.brokers, topic)).run("--once", status=1)
    assert "Schema Registry" in outcome.stderr
    assert "framing" in outcome.stderr
    assert committed(kafka, topic) in ([None], [0])
    job.define(pipeline(kafka.brokers, topic, framing="confluent"))
    assert numbers(job.run("--once")) == [1] * 1000


def test_added_partitions_start_at_their_beginning(job, kafka):
    topic = kafka.topic(2)
    kafka.produce(topic, numbered(100, 102))
    run = job.define(pipeline(kafka.brokers, topic, start="latest", receivers=2)).start()
    wait_for(lambda: committed(kafka, topic, 2) == [2, 0])
    kafka.add_partitions(topic, 3)
    kafka.produce(topic, numbered(0, 4), partition=2)
    await_numbers(run, range(4))
    run.stop()
    kafka.add_partitions(topic, 4)
    kafka.produce(topic, numbered(4, 8), partition=3)
    assert numbers(job.run("--once")) == [4, 5, 6, 7]


def test_quiet_partition_has_an_offset_too(job, kafka):
    topic = kafka.topic(2)
    for partition in (0, 1):
        kafka.produce(topic, numbered(100, 110), partition)
    run = job.define(pipeline(kafka.brokers, topic, start="latest")).start()
    wait_for(lambda: committed(kafka, topic, 2) == [10, 10])
    kafka.produce(topic, numbered(0, 1))
    await_numbers(run, [0])
    run.stop()
    assert committed(kafka, topic, 2) == [11, 10]
    kafka.produce(topic, numbered(1, 3), partition=1)
    assert numbers(job.run("--once")) == [1, 2]
    assert committed(kafka, topic, 2) == [11, 12]


def test_starts_at_a_time(job, kafka):
    topic = kafka.topic(2)
    for n in range(4):
        kafka.produce(topic, [{"n": n}], timestamp=(EPOCH + n) * 1000)
    kafka.produce(topic, [{"n": 100}], partition=1, timestamp=EPOCH * 1000)
    job.define(pipeline(kafka.brokers, topic, start="2026-03-01T00:00:02Z"))
    assert numbers(job.run("--once")) == [2, 3]
    assert committed(kafka, topic, 2) == [4, 1]


def test_starts_at_a_groups_offsets(job, kafka):
    topic = kafka.topic(2)
    kafka.produce(topic, numbered(0, 5))
    kafka.produce(topic, numbered(5, 7), partition=1)
    job.define(pipeline(kafka.brokers, topic, start={"group": f"old-{topic}"}))
    assert f"group old-{topic} has no offsets" in job.run("--once", status=1).stderr
    consumer = kafka.consumer(f"old-{topic}")
    consumer.commit(offsets=[TopicPartition(topic, 0, 3)], asynchronous=False)
    consumer.close()
    assert numbers(job.run("--once")) == [3, 4, 5, 6]


def test_starts_at_given_offsets_if_they_exist(job, kafka):
    topic = kafka.topic(2)
    kafka.produce(topic, numbered(0, 5))
    kafka.produce(topic, numbered(5, 7), partition=1)
    kafka.delete_records(topic, 2)

    def run(partition, offset, status):
        start = {"offsets": {f"{topic}/{partition}": offset}}
        return job.define(pipeline(kafka.brokers, topic, start=start)).run("--once", status=status)

    assert "offset 6 is past the end" in run(0, 6, 1).stderr
    assert "offsets 0 to 1 have left" in run(0, 0, 1).stderr
    assert f"no partition {topic}/2" in run(2, 0, 1).stderr
    assert numbers(run(0, 4, 0)) == [4, 5, 6]
    assert numbers(run(0, 2, 0)) == [], "only a first run looks at `start`"


def test_key_headers_and_place_become_columns(job, kafka):
    topic = kafka.topic(2)
    headers = [("a", b"1"), ("a", None), ("é", b"")]
    kafka.produce(topic, [b"{", {"n": 0}], 1, key="clé", headers=headers, timestamp=EPOCH * 1000)
    kafka.produce(topic, [{"n": 1}], 1, key=b"\xff")
    kafka.produce(topic, [None, {"n": 2}], 1, timestamp=EPOCH * 1000 + 5)
    kafka.produce(topic, [{"n": 3}], 1, key=b"", timestamp=EPOCH * 1000)
    names = ("key", "headers", "topic", "partition", "offset", "timestamp")
    job.define(pipeline(kafka.brokers, topic, **{f"{name}_column": name for name in names}))
    outcome = job.run("--once")
    shown = [{"key": "a", "value": "MQ=="}, {"key": "a", "value": None}, {"key": "é", "value": ""}]
    assert [[row[name] for name in ("n", *names)] for row in outcome.rows] == [
        [0, "clé", shown, topic, 1, 1, "2026-03-01T00:00:00Z"],
        [2, None, [], topic, 1, 4, "2026-03-01T00:00:00.005Z"],
        [3, "", [], topic, 1, 5, "2026-03-01T00:00:00Z"],
    ]
    assert counters(outcome) == {"read": 6, "decoded": 3, "tombstones": 1, "rejected": 2}
    causes = {letter["offset"]: letter["cause"] for letter in job.dead_letters()}
    assert "key_type: binary" in causes[2]


def test_binary_or_unused_key_may_be_any_bytes(job, kafka):
    topic = kafka.topic()
    kafka.produce(topic, [{"n": 1}], key=b"\xff")
    job.define(pipeline(kafka.brokers, topic, key_column="key", key_type="binary"))
    assert job.run("--once").rows == [{"n": 1, "key": "/w=="}]
    job.state = job.folder / "other-state"
    steps = {"only": {"type": "select", "from": "in", "columns": ["n"]}}
    job.define(pipeline(kafka.brokers, topic, steps, key_column="key"))
    assert job.run("--once").rows == [{"n": 1}]


def test_kafka_timestamp_can_be_the_event_time(job, kafka):
    topic = kafka.topic(config={"message.timestamp.after.max.ms": str(2**63 - 1)})
    for second in (1, 2, 12):
        kafka.produce(topic, [{}], timestamp=(EPOCH + second) * 1000)
    kafka.produce(topic, [{}], timestamp=2**62)
    tree = counting(kafka.brokers, topic, "10s")
    tree["sources"]["in"] |= {"timestamp_column": "at", "event_time": "at"}
    assert windows(job.define(tree).run("--drain")) == [(0, 2), (10, 1)]
    assert ["9999" in letter["cause"] for letter in job.dead_letters()] == [True]


def test_idle_partition_lets_windows_close(job, kafka):
    topic = kafka.topic(2)
    kafka.produce(topic, timed(1, 12, 25))
    run = job.define(counting(kafka.brokers, topic, "10s", idle_timeout="300ms")).start()
    wait_for(lambda: len(run.rows) >= 2)
    assert windows(run.stop()) == [(0, 1), (10, 1)]


@pytest.mark.parametrize("receivers", [1, 2])
def test_catching_up_on_skewed_partitions_drops_nothing(job, kafka, receivers):
    topic = kafka.topic(2)
    kafka.produce(topic, timed(*range(600)))
    kafka.produce(topic, timed(*(n // 100 for n in range(60000))), partition=1)
    tree = counting(kafka.brokers, topic, "60s", receivers=receivers, idle_timeout="0s")
    outcome = job.define(tree | {"batch_size": "32KiB"}).run("--drain")
    assert windows(outcome) == [(start, 6060) for start in range(0, 600, 60)]
    assert (counters(outcome)["read"], outcome.report["steps"]["counts"]["late"]) == (60600, 0)


def test_unlisted_topic_keeps_its_place_and_holds_no_window_open(job, kafka):
    kept, dropped = kafka.topic(), kafka.topic()
    kafka.produce(dropped, timed(1))
    both = counting(kafka.brokers, kept, "10s", topics=[kept, dropped], idle_timeout="300ms")
    job.define(both).run("--once")
    kafka.produce(kept, timed(2, 15))
    run = job.define(counting(kafka.brokers, kept, "10s", idle_timeout="300ms")).start()
    wait_for(lambda: run.rows)
    assert windows(run.stop()) == [(0, 2)]
    kafka.produce(dropped, timed(16))
    assert windows(job.define(both).run("--drain")) == [(10, 2)]


def test_missing_topic_is_an_error_once_and_awaited_in_a_daemon(job, kafka):
    job.define(pipeline(kafka.brokers, "awaited", topics=["awaited", "later"], start="latest"))
    assert "topic awaited does not exist" in job.run("--once", status=1).stderr
    run = job.start()
    wait_for(lambda: "topic later does not exist" in run.stderr)
    kafka.produce(kafka.topic(name="awaited"), numbered(0, 2))
    await_numbers(run, range(2))
    kafka.produce(kafka.topic(name="later"), numbered(2, 4))
    await_numbers(run, range(4))
    assert run.stop().stderr.count("warning") == 2


def test_once_ends_while_producers_keep_writing(job, kafka):
    topic = kafka.topic(2)
    producer, done, sent = kafka.producer({"linger.ms": 0}), threading.Event(), []

    def write():
        while not done.wait(0.001):
            producer.produce(topic, json.dumps({"n": len(sent)}), partition=len(sent) % 2)
            sent.append(len(sent))

    writer = threading.Thread(target=write)
    writer.start()
    try:
        job.define(pipeline(kafka.brokers, topic))
        read = wait_for(lambda: numbers(job.run("--once")))
        read += wait_for(lambda: numbers(job.run("--once")))
    finally:
        done.set()
        writer.join()
    assert producer.flush(TIMEOUT) == 0
    assert sorted(read + numbers(job.run("--once"))) == sent


def test_idle_job_writes_nothing(job, kafka):
    topic = kafka.topic(2)
    kafka.produce(topic, numbered(0, 3))
    run = job.define(pipeline(kafka.brokers, topic)).start()
    await_numbers(run, range(3))

    def sizes():
        return {path: path.stat().st_size for path in job.state.rglob("*.log")}

    def stays_unchanged():
        time.sleep(0.4)
        before = sizes()
        time.sleep(1.5)  # longer than between two surveys
        return before and sizes() == before

    wait_for(stays_unchanged, timeout=8)
    run.stop()
