"""What the tests of the kafka source share."""

import json
import subprocess
from contextlib import closing, suppress

from confluent_kafka import KafkaException, TopicPartition
from harness import EPOCH, WEIR, wait_for
from kafka_cluster import TIMEOUT


def pipeline(brokers, topic, steps=None, settings=None, **source):
    """Prints a topic's records, or the rows of the last step. Its group is named as the topic."""
    steps = steps or {}
    defaults = {"brokers": brokers, "topics": [topic], "group": topic, "schema": {"n": "bigint"}}
    sink = {"type": "stdout", "from": ["in", *steps][-1], "format": "jsonl"}
    return {
        "name": "test",
        "batch_interval": "50ms",
        "checkpoint_interval": "50ms",
        "sources": {"in": {"type": "kafka"} | defaults | source},
        "steps": steps,
        "sinks": {"out": sink},
    } | (settings or {})


def counting(brokers, topic, length, **source):
    """Counts in tumbling windows of event time."""
    step = {"type": "window", "from": "in", "length": length, "aggregate": {"count": "count(*)"}}
    source |= {"schema": {"ts": "timestamp_s"}, "event_time": "ts"}
    return pipeline(brokers, topic, {"counts": step}, **source)


def numbered(first, end):
    return [{"n": n} for n in range(first, end)]


def timed(*times):
    return [{"ts": EPOCH + time} for time in times]


def numbers(run):
    return sorted(row["n"] for row in run.rows)


def await_numbers(run, expected):
    wait_for(lambda: len(run.rows) >= len(expected) or run.process.poll() is not None)
    assert numbers(run) == list(expected), run.stderr


def counters(outcome):
    source = outcome.report["sources"]["in"]
    return {key: source[key] for key in ("read", "decoded", "tombstones", "rejected")}


def committed(kafka, topic, partitions=1, group=None):
    """The group's offsets; None where it has none."""
    asked = [TopicPartition(topic, index) for index in range(partitions)]

    def ask():
        """Gives None while the coordinator is loading; the admin call can crash then."""
        settings = {"enable.auto.commit": False}
        with closing(kafka.consumer(group or topic, settings)) as client, suppress(KafkaException):
            return client.committed(asked, TIMEOUT)

    found = sorted(wait_for(ask, TIMEOUT), key=lambda item: item.partition)
    return [item.offset if item.offset >= 0 else None for item in found]


def start_without_checkpoints(job, kafka, tree, *flags, partitions=1):
    """Starts on an empty topic. Its first batch is checkpointed; later ones are only logged."""
    run = job.define(tree | {"checkpoint_interval": "1d"}).start(*flags)
    topic = tree["sources"]["in"]["topics"][0]
    wait_for(lambda: committed(kafka, topic, partitions) == [0] * partitions)
    return run


def transact(producer, topic, values, commit=True):
    producer.begin_transaction()
    for value in values:
        producer.produce(topic, json.dumps(value), partition=0)
    producer.flush(TIMEOUT)
    (producer.commit_transaction if commit else producer.abort_transaction)(TIMEOUT)


def recreate(kafka, topic, values, partitions=1):
    kafka.delete_topic(topic)
    kafka.topic(partitions, name=topic)
    kafka.produce(topic, values)


def check(job):
    return subprocess.run([WEIR, "check", job.path], capture_output=True, text=True, check=False)
