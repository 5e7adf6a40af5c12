"""`./dev kafka`, on which the recovery tests rest."""

import subprocess

import pytest
from confluent_kafka import TopicPartition
from harness import ROOT


@pytest.mark.slow
@pytest.mark.parametrize("kill", [False, True])
def test_records_outlive_a_restart(kafka, kill):
    topic = kafka.topic(partitions=2)
    kafka.produce(topic, [{"n": 1}, None], partition=1)
    kafka.restart(kill=kill)
    kafka.produce(topic, [b"after"], partition=1)

    consumer = kafka.consumer("reader")
    consumer.assign([TopicPartition(topic, 1, 0)])
    values = [message.value() for message in consumer.consume(3, timeout=60)]
    consumer.close()
    assert values == [b'{"n": 1}', None, b"after"]


@pytest.mark.parametrize("port", ["..", "0", "65535", "90 92"])
def test_a_bad_port_is_refused(port):
    done = subprocess.run([ROOT / "dev", "kafka", "stop", port], capture_output=True, text=True)
    assert done.returncode == 1
    assert f"'{port}' is not a port" in done.stderr
