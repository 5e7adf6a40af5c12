"""Tables on S3: a real server, and in front of it a proxy that misbehaves on request."""

import json
import os
import random
import ssl
import subprocess
import time

import pyarrow.dataset
import pytest
from harness import WEIR, wait_for
from s3_proxy import Answer, error

NO_KEYS = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}


def archive(path, **sink):
    return {
        "name": "archive",
        "batch_interval": "20ms",
        "sources": {
            "in": {"type": "file", "path": "in", "schema": {"id": "bigint", "k": "string"}}
        },
        "sinks": {"lake": {"type": "parquet", "from": "in", "path": path} | sink},
    }


def ids(start, end):
    return [{"id": index} for index in range(start, end)]


def column(store, name="id"):
    """In the order of the ids."""
    folder = store.mirror()
    if not any(folder.rglob("*.parquet")):
        return []
    table = pyarrow.dataset.dataset(folder, partitioning="hive").to_table()
    return table.sort_by("id")[name].to_pylist()


def check(job):
    return subprocess.run([WEIR, "check", job.path], capture_output=True, text=True)


def assert_no_secret(job):
    for folder in [job.folder / "runs", job.state]:
        for file in folder.rglob("*"):
            assert not file.is_file() or b"canary" not in file.read_bytes(), file


def is_commit(request):
    return "If-None-Match" in request.headers and request.path.endswith(".commit")


def is_copy(request):
    return "x-amz-copy-source" in request.headers


def lose_answer(request):
    request.forward()


def test_s3_keeps_the_promises_of_a_folder(s3_store):
    command = [WEIR.parent / "tests" / "test_storage", s3_store.location]
    subprocess.run(command, env=os.environ | s3_store.env, check=True, timeout=120)


def test_odd_partition_values_come_back(job, store):
    values = ["a/b", "50%", "x=y", None, "..", "a b+c", "é\n*", "%41", "<&>\"'", "?#~"]
    job.define(archive(store.location, partition_by="k"))
    job.append("in", [{"id": index, "k": value} for index, value in enumerate(values)])
    job.run("--once", env=store.env)
    assert column(store, "k") == values
    assert [key for key in store.names() if "/work/" in key] == []


def test_a_large_file_goes_in_parts_and_a_part_may_fail(job, s3_store, proxy):
    rng = random.Random(1)
    values = [rng.randbytes(5000).hex() for _ in range(1200)]
    job.define(archive(s3_store.location, compression="none"))
    job.append("in", [{"id": index, "k": value} for index, value in enumerate(values)])
    left = proxy.spoil(lambda request: "partNumber=2" in request.path, error(500, "InternalError"))
    job.run("--once", env=proxy.env)
    assert column(s3_store, "k") == values
    parts = [request for request in proxy.seen if "partNumber" in request.path]
    assert (len(parts), left) == (4, [])
    assert all("Content-MD5" in part.headers for part in parts)


def test_an_outage_is_waited_out(job, s3, s3_store):
    job.define(archive(s3_store.location, commit_interval="50ms")).append("in", ids(0, 10))
    run = job.start(env=s3_store.env)
    wait_for(lambda: len(column(s3_store)) == 10)
    s3.stop()
    job.append("in", ids(10, 20))
    wait_for(lambda: f"waiting for S3 at {s3.endpoint}" in run.stderr)
    s3.start()
    wait_for(lambda: len(column(s3_store)) == 20, timeout=90)
    assert "is back" in run.stop().stderr
    assert column(s3_store) == list(range(20))


@pytest.mark.slow
def test_a_stop_during_an_outage_fails_and_loses_nothing(job, s3_store, proxy):
    job.define(archive(s3_store.location, commit_interval="50ms")).append("in", ids(0, 10))
    run = job.start(env=proxy.env)
    wait_for(lambda: len(column(s3_store)) == 10)
    proxy.answer = lambda _: None
    job.append("in", ids(10, 20))
    wait_for(lambda: "waiting for S3" in run.stderr)
    outcome = run.stop(status=1)
    assert "nothing is lost" in outcome.stderr
    assert outcome.stderr.count("waiting for S3") == 1
    job.run("--once", env=s3_store.env)
    assert column(s3_store) == list(range(20))


PASSING_TROUBLES = {
    "a commit's answer is lost": (is_commit, [lose_answer]),
    "a commit meets another write": (is_commit, [error(409, "ConditionalRequestConflict")]),
    "a copy fails after its 200": (is_copy, [error(200, "InternalError"), Answer(200, b"\n ")]),
    "a copy's answer is lost": (is_copy, [lose_answer]),
    "a token expires": (is_copy, [error(400, "ExpiredToken")]),
    "a gateway is down": (bool, [Answer(502, b"<html>"), Answer(504), Answer(429)]),
    "the server is busy": (bool, [error(503, "SlowDown")] * 5),
}


@pytest.mark.parametrize("trouble", PASSING_TROUBLES)
def test_a_trouble_that_passes_is_tried_again(job, s3_store, proxy, trouble):
    applies, answers = PASSING_TROUBLES[trouble]
    left = proxy.spoil(applies, *answers)
    job.define(archive(s3_store.location)).append("in", ids(0, 10))
    job.run("--once", env=proxy.env)
    assert (column(s3_store), left) == (list(range(10)), [])


def test_a_copy_refused_after_its_200_loses_nothing(job, s3_store, proxy):
    proxy.spoil(is_copy, error(200, "AccessDenied"))
    job.define(archive(s3_store.location)).append("in", ids(0, 10))
    assert "AccessDenied" in job.run("--once", env=proxy.env, status=1).stderr
    job.run("--once", env=proxy.env)
    assert column(s3_store) == list(range(10))


@pytest.mark.parametrize("answer", [Answer(200), error(501, "NotImplemented")])
def test_a_server_without_conditional_writes_is_refused(job, s3_store, proxy, answer):
    proxy.spoil(lambda request: "If-None-Match" in request.headers, *[answer] * 10)
    job.define(archive(s3_store.location)).append("in", ids(0, 10))
    stderr = job.run("--once", env=proxy.env, status=1).stderr
    assert f"{proxy.host} does not support conditional writes" in stderr
    assert not any(map(is_commit, proxy.seen))


@pytest.mark.parametrize(
    ("path", "env", "message"),
    [
        ("s3://lake/x", {"AWS_SECRET_ACCESS_KEY": "canary-wrong"}, "SignatureDoesNotMatch"),
        ("s3://lake/x", {"AWS_ACCESS_KEY_ID": "unknown"}, "InvalidAccessKeyId"),
        ("s3://lake/x", NO_KEYS, "found no AWS credentials"),
        ("s3://absent/x", {}, "create the bucket 'absent' first"),
    ],
)
def test_what_waiting_cannot_mend_is_an_error(job, s3, path, env, message):
    job.define(archive(path)).append("in", ids(0, 1))
    stderr = job.run("--once", env=s3.env | env, status=1).stderr
    assert message in stderr and path in stderr and s3.endpoint in stderr
    assert_no_secret(job)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (error(400, "InvalidToken", "<Token-0>canary-token</Token-0>"), "InvalidToken (HTTP 400)"),
        (Answer(301, headers=[("x-amz-bucket-region", "eu-west-1")]), "`s3_region: eu-west-1`"),
        (Answer(200, b"<html><body>Welcome</body></html>"), "the answer is not S3's"),
        (Answer(404, b"no such page"), "Not Found (HTTP 404)"),
    ],
)
def test_a_refusal_is_explained_without_secrets(job, proxy, answer, message):
    proxy.answer = lambda _: answer
    job.define(archive("s3://lake/x")).append("in", ids(0, 1))
    env = proxy.env | {"AWS_SESSION_TOKEN": "canary-token"}
    assert message in job.run("--once", env=env, status=1).stderr
    assert proxy.seen[0].headers["X-Amz-Security-Token"] == "canary-token"
    assert_no_secret(job)


@pytest.mark.parametrize(
    ("path", "sink", "message"),
    [
        ("s3://key:canary@bucket/x", {}, "AWS_SECRET_ACCESS_KEY"),
        ("s3:///x", {}, "expected s3://BUCKET/PREFIX"),
        ("s3://bucket/a//b", {}, "cannot hold '//'"),
        ("s3://bucket", {"s3_endpoint": "http://key:canary@127.0.0.1"}, "no user or password"),
        ("s3://bucket", {"s3_endpoint": "127.0.0.1:9000"}, "https://HOST"),
        ("s3://bucket", {"s3_region": "a/b"}, "region must be a name"),
    ],
)
def test_a_wrong_address_fails_the_check(job, with_s3, path, sink, message):
    checked = check(job.define(archive(path, **sink)))
    assert checked.returncode == 2
    assert message in checked.stderr and "canary" not in checked.stderr


def test_other_urls_are_refused_and_file_urls_are_folders(job):
    assert "found gs://" in check(job.define(archive("gs://bucket/x"))).stderr
    tree = archive(f"file://{job.folder}/lake")
    job.define(tree).append("in", ids(0, 1))
    job.run("--once")
    assert len(list(job.folder.glob("lake/*.parquet"))) == 1
    tree["sources"]["in"]["path"] = "s3://bucket/in"
    checked = check(job.define(tree))
    assert checked.returncode == 2 and "expected a local path" in checked.stderr


def test_settings_come_from_the_file_then_variables_then_the_profile(job, proxy):
    """Each source names the proxy under a path of its own."""
    url = f"http://{proxy.host}"
    config = job.folder / "config"
    config.write_text(
        f"[default]\nendpoint_url = {url}/default\n"
        f"[profile p]\nregion = profile\nendpoint_url = {url}/unused\nservices = s\n"
        f"[services s]\ns3 =\n  endpoint_url = {url}/service\n"
    )
    proxy.answer = lambda _: error(403, "AccessDenied")
    job.append("in", ids(0, 1))
    env, sink = {"AWS_CONFIG_FILE": str(config), "AWS_ENDPOINT_URL": ""}, {}

    def used():
        job.define(archive("s3a://lake/x/", **sink)).run("--once", env=env, status=1)
        request = proxy.seen[-1]
        return request.path.split("?")[0], request.headers["Authorization"].split("/")[2]

    assert used() == ("/default/lake", "us-east-1")
    env |= {"AWS_PROFILE": "p"}
    assert used() == ("/service/lake", "profile")
    env |= {"AWS_ENDPOINT_URL": f"{url}/any/", "AWS_DEFAULT_REGION": "default"}
    assert used() == ("/any/lake", "default")
    env |= {"AWS_ENDPOINT_URL_S3": f"{url}/s3", "AWS_REGION": "region"}
    assert used() == ("/s3/lake", "region")
    sink |= {"s3_endpoint": url, "s3_region": "file"}
    assert used() == ("/lake", "file")


@pytest.mark.parametrize("source", ["file", "process"])
def test_keys_come_from_a_profile(job, s3, s3_store, source):
    keys = {"Version": 1, "AccessKeyId": s3.key, "SecretAccessKey": s3.secret}
    (job.folder / "keys").write_text(json.dumps(keys))
    lines = {
        "file": f"aws_access_key_id = {s3.key}\naws_secret_access_key = {s3.secret}",
        "process": f"credential_process = cat {job.folder / 'keys'}",
    }
    (job.folder / "config").write_text(f"[default]\n{lines[source]}\n")
    job.define(archive(s3_store.location)).append("in", ids(0, 3))
    job.run("--once", env=s3.env | NO_KEYS | {"AWS_CONFIG_FILE": str(job.folder / "config")})
    assert column(s3_store) == [0, 1, 2]
    assert_no_secret(job)


def test_a_certificate_must_be_trusted(job, s3_store, proxy):
    key, certificate = job.folder / "key.pem", job.folder / "certificate.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(make.split() + names, check=True, capture_output=True)
    proxy.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    proxy.tls.load_cert_chain(certificate, key)
    job.define(archive(s3_store.location, s3_endpoint=f"https://{proxy.host}"))
    job.append("in", ids(0, 3))
    # s2n takes up to 30 s to report a failed handshake, against timing attacks.
    run = job.start("--once")
    wait_for(lambda: proxy.connections)
    time.sleep(0.5)
    run.kill()
    assert proxy.seen == []
    job.run("--once", env={"AWS_CA_BUNDLE": str(certificate)})
    assert column(s3_store) == [0, 1, 2]
