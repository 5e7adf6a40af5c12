"""Pipeline files, through `weir check` and `weir explain`."""

import json

import pytest
from commands import weir

TRENDING = """\
name: trending
batch_interval: 1s
block_interval: 200ms
memory: 1GiB
sources:
  tweets:
    type: kafka
    brokers: ${BROKERS:-localhost:9092}
    topics: [tweets]
    start: earliest
    format: json
    schema: {ts: timestamp_ms, text: string}
    event_time: ts
    lateness: 2s
steps:
  tags:     {type: hashtags, from: tweets, column: text, as: tag}
  counts:
    type: window
    from: tags
    length: 300s
    slide: 1s
    by: [tag]
    aggregate: {count: count(*)}
  trending: {type: top, from: counts, n: 10, by: count}
sinks:
  out: {type: stdout, from: trending, format: jsonl}
  api: {type: http, from: trending}
"""

NESTED = """\
x-user: &user {screen_name: string, followers_count: bigint}
sinks:
  out: {type: stdout, from: [picked]}
steps:
  picked: {type: select, from: tags, columns: [user.screen_name, tag.text]}
  tags: {type: explode, from: tweets, column: entities.hashtags, as: tag}
sources:
  tweets:
    type: file
    path: in/*.json
    format: json
    schema:
      id: bigint
      ts: timestamp_ms
      user: *user
      entities: {hashtags: [{text: string}]}
"""


def explain(job, *flags, **options):
    return [
        line.strip() for line in weir("explain", job.path, *flags, **options).stdout.split("\n")
    ]


def test_check_accepts_the_trending_job_and_touches_nothing(job):
    job.define(TRENDING)
    assert weir("check", job.path).stdout == ""
    assert list(job.folder.iterdir()) == [job.path]


def test_explain_shows_effective_options_and_stages(job):
    lines = explain(job.define(TRENDING), env={"BROKERS": "127.0.0.1:1"})
    assert {
        f"state_dir: {job.folder}/.weir/trending",
        "brokers: [127.0.0.1:1]",
        "length: 300s",
        "order: desc",
        "each block, in parallel: decode tweets -> tags -> counts (partial)",
        "each batch, in order:    trending -> { out (partial); api (partial) }",
    } <= set(lines)


def test_parts_run_in_any_order_and_only_used_columns_are_decoded(job):
    tweet = {"user": {"screen_name": "ann"}, "entities": {"hashtags": [{"text": "tea"}]}}
    job.define(NESTED).append("in/a.json", [tweet])
    assert job.run("--drain").rows == [{"screen_name": "ann", "text": "tea"}]
    assert (
        "decodes: user struct<screen_name:string>, "
        "entities struct<hashtags:array<struct<text:string>>>"
    ) in explain(job)


def test_a_json_file_from_windows_runs_and_is_named_after_its_stem(job):
    pipeline = {
        "sources": {"in": {"type": "file", "path": "in.json", "schema": {"🍵": "int"}}},
        "sinks": {"out": {"type": "stdout", "from": "in"}},
    }
    path = job.folder / "my job.json"
    path.write_text(json.dumps(pipeline, indent="\t"), encoding="utf-8-sig", newline="\r\n")
    job.append("in.json", [{"🍵": 1}])
    assert json.loads(weir("run", path, "--once").stdout) == {"🍵": 1}
    assert (job.folder / ".weir" / "my job").is_dir()


@pytest.mark.parametrize(
    ("key", "in_file", "in_environment", "in_flag"),
    [
        ("threads", "3", "4", "5"),
        ("memory", "1GiB", "2GiB", "3GiB"),
        ("http", "127.0.0.1:1", "127.0.0.1:2", "127.0.0.1:3"),
        ("state_dir", "/a", "relative/b", "relative/c"),
    ],
)
def test_a_flag_beats_the_environment_beats_the_file(job, key, in_file, in_environment, in_flag):
    job.define(f"{key}: {in_file}\n{NESTED}")
    variable, flag = f"WEIR_{key.upper()}", "--" + key.replace("_", "-")
    assert f"{key}: {in_file}" in explain(job, env={variable: ""})
    assert f"{key}: {in_environment}" in explain(job, env={variable: in_environment})
    assert f"{key}: {in_flag}" in explain(job, f"{flag}={in_flag}", env={variable: in_environment})


def test_a_bad_override_names_its_origin(job):
    job.define(NESTED)
    assert "--threads: must be at" in weir("check", job.path, "--threads", "0", status=2).stderr
    refused = weir("check", job.path, env={"WEIR_MEMORY": "lots"}, status=2)
    assert "WEIR_MEMORY: expected a size" in refused.stderr


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("sources:", "sorces:", ":5: unknown key 'sorces'; did you mean 'sources'?"),
        ("lateness:", "latenes:", ":14: unknown key 'latenes'; did you mean 'lateness'?"),
        ("from: tags", "form: tags", ":19: unknown key 'form'; did you mean 'from'?"),
        ("type: window", "type: widnow", ":18: unknown step type 'widnow'; did you mean 'window'?"),
        ("type: window", "type: stdout", ":18: 'stdout' belongs under `sinks`"),
        ("type: window", "", ":17: counts: a step needs a `type`"),
        ("from: tags", "", ":17: counts: a step needs `from`"),
        ("from: tags", "from: tgas", ":19: counts: from: unknown source or step 'tgas'; did you"),
        ("from: tags", "from: out", ":19: counts: from: 'out' is a sink"),
        ("from: tags", "from: [tags, tweets]", ":19: counts: from: the type 'window' takes one"),
        ("from: tags", "from: trending", ":19: a cycle: counts reads from trending, which reads"),
        ("from: tags", "from: counts", ":19: a cycle: counts reads from counts"),
        ("  api:", "  tags:", ":27: 'tags' is already the name of the step on line 16"),
        ("  api:", "  a/b:", ":27: a sink's name is"),
        ("name: trending", "name: ../up", ":1: the job needs a `name`"),
        ("length: 300s", "length: 300", ":20: length: a duration needs a unit"),
        ("length: 300s", "length: 0", ":20: length: must be at least 1ms"),
        ("slide: 1s", "slide: 0s", ":21: slide: must be at least 1ms"),
        ("length: 300s", "", ":17: counts: 'length' is required"),
        ("${BROKERS:-localhost:9092}", "${WEIR_T_NO}", ":8: the variable WEIR_T_NO is not set"),
    ],
)
def test_a_mistake_is_named_with_its_line(job, right, wrong, message):
    job.define(TRENDING.replace(right, wrong))
    assert f"{job.path}{message}" in weir("check", job.path, status=2).stderr


def test_an_empty_absent_or_huge_file_is_refused(job):
    assert "No such file" in weir("check", job.path, status=2).stderr
    assert "found nothing" in weir("check", job.define("").path, status=2).stderr
    assert "over the limit" in weir("check", job.define("#" * 2**21).path, status=2).stderr


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("kafka_options: {sasl.password: canary-one}", 0),
        ("kafka_options: {sasl.password: '${SECRET}'}", 0),
        ("kafka_options: {sasl.password:canary-one}", 2),
        ("kafka_options: {sasl.password canary-one}", 2),
        ("kafka_options: {sasl.password: one,canary-one}", 2),
        ("kafka_options: {sasl.password: canary-one: x}", 2),
        ("kafka_options: {sasl.password: [canary-one]}", 2),
        ("kafka_options: {sasl.password: 'canary-one}", 2),
        ("kafka_options: {sasl.password: *canary-one}", 2),
        ("kafka_options: {sasl.password: !canary-one }", 2),
        ("kafka_options: {sasl.password: '${canary-one}'}", 2),
        ("kafka_options: sasl.password=canary-one", 2),
        ("kafka_option: {sasl.password: canary-one}", 2),
        ("sasl.password: canary-one", 2),
        ("sasl.password canary-one:", 2),
        ("sasl.password=canary-one: x", 2),
    ],
)
def test_secrets_stay_out_of_check_and_explain(job, line, status):
    job.define(TRENDING.replace("start: earliest", line))
    for command in ("check", "explain"):
        done = weir(command, job.path, status=status, env={"SECRET": "canary-two"})
        assert "canary" not in done.stdout + done.stderr
    if status:
        assert f"{job.path}:10: " in done.stderr or "from line 10" in done.stderr
    else:
        assert "kafka_options: {sasl.password: (hidden)}" in done.stdout


def test_explain_keeps_control_characters_from_the_terminal(job):
    job.define(TRENDING.replace("n: 10", r'as: "a\e[2J\nb"'))
    assert r"as: a\x1b[2J\x0ab" in explain(job)
