"""No silent gap: retention, recreated topics and truncated logs, but not compaction."""

import os
import signal
import time
from pathlib import Path

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource
from harness import EPOCH, ROOT, wait_for
from kafka_cluster import TIMEOUT, results
from kafka_jobs import (
    await_numbers,
    committed,
    numbered,
    numbers,
    pipeline,
    recreate,
    start_without_checkpoints,
    transact,
)


def read_five(job, kafka, partitions=1, **source):
    topic = kafka.topic(partitions)
    kafka.produce(topic, numbered(0, 5))
    job.define(pipeline(kafka.brokers, topic, **source)).run("--once")
    return topic


def assert_stopped(outcome, topic, *words):
    for word in (f"topic {topic}, partition 0", "--accept-loss", *words):
        assert word in outcome.stderr


def offsets_in(kafka, topic):
    consumer = kafka.consumer("look", {"enable.partition.eof": True, "fetch.wait.max.ms": 10})
    consumer.assign([TopicPartition(topic, 0, 0)])
    offsets = []
    while not (message := consumer.poll(TIMEOUT)).error():
        offsets.append(message.offset())
    consumer.close()
    return offsets


def start_compacting(kafka, topic):
    entry = ConfigEntry("cleanup.policy", "compact", incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource("topic", topic, incremental_configs=[entry])
    results(kafka.admin.incremental_alter_configs([resource]))


def lose_unread(kafka, topic, first, kept, end):
    """An open transaction keeps the records from weir until some are deleted."""
    producer = kafka.producer({"transactional.id": topic})
    producer.init_transactions(TIMEOUT)
    producer.begin_transaction()
    for n in range(first, end):
        producer.produce(topic, b'{"n":%d}' % n)
    producer.flush(TIMEOUT)
    kafka.delete_records(topic, kept)
    producer.commit_transaction(TIMEOUT)


def test_gaps_of_compaction_are_no_loss(job, kafka):
    topic = kafka.topic(config={"segment.ms": "100", "min.cleanable.dirty.ratio": "0"})

    def produce(keys, first):
        for n, key in enumerate(keys, first):
            kafka.produce(topic, [{"n": n}], key=key, timestamp=(EPOCH + n) * 1000)

    produce("abbbc", 0)
    job.define(pipeline(kafka.brokers, topic)).run("--once")
    produce("cd", 5)
    job.state, at_five = job.folder / "at-seven", job.state
    job.run("--once")
    produce("dde", 7)
    start_compacting(kafka, topic)
    wait_for(lambda: offsets_in(kafka, topic) == [0, 3, 5, 8, 9])

    # The last record that each state has read is gone.
    for state, expected in (
        (job.state, [8, 9]),
        (at_five, [5, 8, 9]),
        (job.folder / "fresh", [0, 3, 5, 8, 9]),
    ):
        job.state = state
        outcome = job.run("--once")
        assert (numbers(outcome), "warning" in outcome.stderr) == (expected, False)
        assert committed(kafka, topic) == [10]


def test_retention_past_the_stored_offset_stops_the_job(job, kafka):
    topic = read_five(job, kafka)
    kafka.produce(topic, numbered(5, 15))
    kafka.delete_records(topic, 12)
    outcome = job.run("--once", status=1)
    assert_stopped(outcome, topic, "offsets 5 to 11")
    assert (outcome.rows, committed(kafka, topic)) == ([], [5])
    outcome = job.run("--once", "--accept-loss")
    assert (numbers(outcome), committed(kafka, topic)) == ([12, 13, 14], [15])
    assert "offsets 5 to 11" in outcome.stderr
    assert job.run("--once").rows == []


def test_retention_up_to_the_stored_offset_is_no_loss(job, kafka):
    topic = read_five(job, kafka)
    kafka.produce(topic, numbered(5, 7))
    kafka.delete_records(topic, 5)
    assert numbers(job.run("--once")) == [5, 6]


@pytest.mark.parametrize("accept", [False, True])
def test_retention_during_a_run(job, kafka, accept):
    topic = kafka.topic()
    kafka.produce(topic, numbered(0, 5))
    run = job.define(pipeline(kafka.brokers, topic)).start(*["--accept-loss"] * accept)
    await_numbers(run, range(5))
    lose_unread(kafka, topic, 5, 12, 15)
    if accept:
        await_numbers(run, [0, 1, 2, 3, 4, 12, 13, 14])
        assert "offsets 5 to 11" in run.stop().stderr
    else:
        assert_stopped(run.wait(1), topic, "offsets 5 to 11")
        assert numbers(run) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("count", [3, 4, 5, 8])
def test_recreated_topic_stops_the_job(job, kafka, count):
    topic = read_five(job, kafka)
    recreate(kafka, topic, numbered(0, count))
    outcome = job.run("--once", status=1)
    assert_stopped(outcome, topic, "recreated")
    assert outcome.rows == []
    assert numbers(job.run("--once", "--accept-loss")) == list(range(count))
    assert job.run("--once").rows == []


def test_recreated_topic_is_noticed_though_nothing_was_read(job, kafka):
    topic = read_five(job, kafka, start="latest")
    recreate(kafka, topic, numbered(0, 8))
    assert_stopped(job.run("--once", status=1), topic, "recreated")


def test_topic_recreated_with_fewer_partitions(job, kafka):
    topic = read_five(job, kafka, partitions=2)
    recreate(kafka, topic, numbered(10, 12))
    assert numbers(job.run("--once", "--accept-loss")) == [10, 11]
    assert job.run("--once").rows == []
    kafka.add_partitions(topic, 2)
    kafka.produce(topic, numbered(12, 14), partition=1)
    assert numbers(job.run("--once")) == [12, 13]


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("accept", [False, True])
def test_topic_recreated_during_a_run(job, kafka, accept, frozen):
    topic = kafka.topic()
    kafka.produce(topic, numbered(0, 5))
    run = job.define(pipeline(kafka.brokers, topic)).start(*["--accept-loss"] * accept)
    await_numbers(run, range(5))
    if frozen:
        run.process.send_signal(signal.SIGSTOP)
        time.sleep(1.2)
    recreate(kafka, topic, numbered(5, 13))
    run.process.send_signal(signal.SIGCONT)
    if accept:
        await_numbers(run, range(13))
        assert "recreated" in run.stop().stderr
    else:
        assert_stopped(run.wait(1), topic, "recreated")
        assert numbers(run) == [0, 1, 2, 3, 4]


def crash_before_checkpoint(job, kafka):
    topic = kafka.topic()
    run = start_without_checkpoints(job, kafka, pipeline(kafka.brokers, topic))
    kafka.produce(topic, numbered(0, 5))
    await_numbers(run, range(5))
    run.kill()
    return topic


def test_retention_during_replay(job, kafka):
    topic = crash_before_checkpoint(job, kafka)
    kafka.delete_records(topic, 3)
    assert_stopped(job.run("--once", status=1), topic, "offsets 0 to 2")
    assert numbers(job.run("--once", "--accept-loss")) == [3, 4]


@pytest.mark.parametrize("count", [3, 8])
def test_recreated_topic_is_not_replayed(job, kafka, count):
    topic = crash_before_checkpoint(job, kafka)
    recreate(kafka, topic, numbered(10, 10 + count))
    outcome = job.run("--once", status=1)
    assert_stopped(outcome, topic, "recreated")
    assert outcome.rows == []
    assert numbers(job.run("--once", "--accept-loss")) == list(range(10, 10 + count))


def test_accepted_loss_is_replayed_without_the_flag(job, kafka):
    topic = kafka.topic()
    run = start_without_checkpoints(job, kafka, pipeline(kafka.brokers, topic), "--accept-loss")
    lose_unread(kafka, topic, 0, 7, 10)
    await_numbers(run, [7, 8, 9])
    run.kill()
    assert numbers(job.run("--once")) == [7, 8, 9]


def test_truncated_log_stops_the_job(job, kafka):
    """The broker loses the end of its logs in a crash, and they grow again."""
    topics = [kafka.topic() for _ in range(3)]
    data = Path(os.environ.get("WEIR_DEV_DIR", ROOT / ".dev"), "kafka", str(kafka.port), "data")
    logs = [data / f"{topic}-0" / f"{0:020}.log" for topic in topics]
    sizes = []

    def define(topic):
        job.state = job.folder / topic
        return job.define(pipeline(kafka.brokers, topic))

    for topic, log in zip(topics, logs, strict=True):
        kafka.produce(topic, numbered(0, 3))
        sizes.append(log.stat().st_size)
        kafka.produce(topic, numbered(3, 6))
        define(topic).run("--once")
    kafka.stop(kill=True)
    for log, size in zip(logs, sizes, strict=True):
        os.truncate(log, size)
    kafka.start()
    short, regrown, marked = topics
    kafka.produce(regrown, numbered(13, 18))
    producer = kafka.producer({"transactional.id": marked})
    producer.init_transactions(TIMEOUT)
    transact(producer, marked, numbered(13, 15))
    transact(producer, marked, numbered(16, 18))

    assert_stopped(define(short).run("--once", status=1), short, "truncated")
    outcome = define(regrown).run("--once", status=1)
    assert_stopped(outcome, regrown, "truncated")
    if "recreated" in outcome.stderr:  # a librdkafka without topic ids and leader epochs
        assert numbers(job.run("--once", "--accept-loss")) == [0, 1, 2, 13, 14, 15, 16, 17]
    else:
        assert numbers(job.run("--once", "--accept-loss")) == [15, 16, 17]
        # A marker is where the last record read was, so only the epoch can tell.
        assert_stopped(define(marked).run("--once", status=1), marked, "truncated")
