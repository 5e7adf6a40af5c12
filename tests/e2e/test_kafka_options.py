"""Settings of the kafka source, and clusters that refuse or do not answer."""

import socket
import subprocess

import pytest
from harness import WEIR, wait_for
from kafka_jobs import check, pipeline


@pytest.fixture
def silent_broker():
    """Takes connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server


def address(server):
    return f"127.0.0.1:{server.getsockname()[1]}"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"topics": []}, "topics"),
        ({"topics": ["a", "a"]}, "a is listed twice"),
        ({"topics": ["a/b"]}, "not a topic's name"),
        ({"brokers": " "}, "HOST:PORT"),
        ({"group": ""}, "group"),
        ({"start": "yesterday"}, "expected earliest, latest"),
        ({"start": {"offsets": {"t": 1}}}, "TOPIC/N"),
        ({"start": {"offsets": {"t/0": -1}}}, "TOPIC/N"),
        ({"start": {"offsets": {"u/0": 1}}}, "u/0 is not a partition"),
        ({"key_column": "n"}, "key_column"),
        ({"kafka_options": {"sasl.pasword": "canary"}}, 'no property "sasl.pasword"'),
        ({"kafka_options": {"sasl.password=canary": "x"}}, "kafka_options"),
        ({"kafka_options": {"security.protocol": "canary"}}, 'value of "security.protocol"'),
        ({"kafka_options": {"auto.offset.reset": "latest"}}, "skip lost records"),
        ({"kafka_options": {"topic.auto.offset.reset": "earliest"}}, "skip lost records"),
        ({"kafka_options": {"isolation.level": "read_uncommitted"}}, "aborted"),
        ({"kafka_options": {"enable.auto.commit": "true"}}, "stores offsets with its state"),
        ({"kafka_options": {"group.id": "canary"}}, "use `group`"),
    ],
)
def test_check_refuses(job, source, message):
    outcome = check(job.define(pipeline(**{"brokers": "127.0.0.1:1", "topic": "t"} | source)))
    assert outcome.returncode == 2
    assert message in outcome.stderr
    assert "canary" not in outcome.stderr


def test_check_does_not_connect(job, silent_broker):
    options = {"isolation.level": "read_committed", "fetch.max.bytes": "5000000"}
    job.define(pipeline(address(silent_broker), "t", kafka_options=options))
    assert check(job).returncode == 0
    silent_broker.setblocking(False)
    with pytest.raises(BlockingIOError):
        silent_broker.accept()


def test_stops_cleanly_while_no_broker_answers(job, silent_broker):
    run = job.define(pipeline(address(silent_broker), "t")).start()
    wait_for(lambda: f"waiting for Kafka at {address(silent_broker)}" in run.stderr)
    assert run.stop().stderr.count("warning") == 1


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256"])
def test_refused_login_names_host_and_user_but_no_secret(job, kafka, mechanism):
    options = {
        "security.protocol": "sasl_plaintext",
        "sasl.mechanism": mechanism,
        "sasl.username": "reader",
        "sasl.password": "canary-one",
        "debug": "all",
    }
    job.define(pipeline(kafka.brokers, "t", kafka_options=options))
    outcome = job.run(status=1)
    assert f"cannot authenticate with Kafka at {kafka.brokers} as reader" in outcome.stderr
    assert "librdkafka: " in outcome.stderr
    for command in ("check", "explain"):
        shown = subprocess.run([WEIR, command, job.path], capture_output=True, check=True)
        assert b"canary-" not in shown.stdout + shown.stderr
    for path in job.folder.rglob("*"):
        assert path == job.path or path.is_dir() or b"canary-" not in path.read_bytes(), path
