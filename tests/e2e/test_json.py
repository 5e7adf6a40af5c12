"""JSON and text records, from a file to standard output."""

import base64

import pytest
from harness import EPOCH


def decode(job, schema, lines, env=None, **source):
    job.define(
        {
            "sources": {"in": {"type": "file", "path": "in", "schema": schema} | source},
            "sinks": {"out": {"type": "stdout", "from": "in"}},
        }
    )
    encoded = (line if isinstance(line, bytes) else line.encode() for line in lines)
    job.append("in", b"".join(line + b"\n" for line in encoded))
    return job.run("--drain", env=env)


def decode_values(job, type_, values, **options):
    outcome = decode(job, {"v": type_}, [f'{{"v":{value}}}' for value in values], **options)
    return [row["v"] for row in outcome.rows], outcome


def causes(job):
    return [letter["cause"] for letter in job.dead_letters()]


def test_ids_keep_all_64_bits(job):
    ids = [2**53 + 1, 2**63 - 1, -(2**63)]
    values, outcome = decode_values(job, "bigint", [*ids, 2**63])
    assert values == ids
    assert outcome.report["sources"]["in"]["rejected"] == 1
    assert "out of range" in causes(job)[0]


def test_a_value_of_the_wrong_type_is_a_dead_letter_and_never_a_null(job):
    wrong = ["42.5", '"many"', "true"]
    lines = [f'{{"n":{value}}}' for value in ["42", '"42"', "42.0", "null", *wrong]]
    outcome = decode(job, {"n": "bigint"}, [*lines, "{}"])
    assert [row["n"] for row in outcome.rows] == [42, 42, 42, None, None]
    counts = outcome.report["sources"]["in"]
    assert (counts["read"], counts["decoded"], counts["rejected"]) == (8, 5, 3)
    for cause, value in zip(causes(job), wrong, strict=True):
        assert cause.startswith(f"column 'n': expected bigint, found {value}")


def test_the_last_duplicate_key_wins_and_case_counts(job):
    lines = [
        '{"n":1,"u":{"a":1,"b":2},"l":[1,2],"n":2,"u":{"a":3},"l":[9]}',
        '{"n":"x","n":2,"N":3}',
    ]
    outcome = decode(job, {"n": "int", "u": {"a": "int", "b": "int"}, "l": ["int"]}, lines)
    assert outcome.rows == [
        {"n": 2, "u": {"a": 3, "b": None}, "l": [9]},
        {"n": 2, "u": None, "l": None},
    ]
    assert job.dead_letters() == []


def test_lone_surrogates_are_repaired_and_nul_is_kept(job):
    texts = [r'"cut \ud83d #tea"', r'"\ud83d\ude00"', r'"\ude00x"', r'"a\u0000b"']
    values, outcome = decode_values(job, "string", texts)
    assert values == ["cut \ufffd #tea", "\U0001f600", "\ufffdx", "a\0b"]
    assert r'"a\u0000b"' in outcome.stdout
    assert outcome.report["sources"]["in"]["repaired"] == 2


def test_invalid_utf8_is_rejected_even_where_it_is_skipped(job):
    bad = [b'{"text":"caf\xe9"}', b'{"text":"b","other":"\xc0\xaf"}']
    outcome = decode(job, {"text": "string"}, ['{"text":"a"}', *bad, '{"text":"c"}'])
    assert outcome.rows == [{"text": "a"}, {"text": "c"}]
    assert [base64.b64decode(letter["record_base64"]) for letter in job.dead_letters()] == bad


@pytest.mark.parametrize(
    ("type_", "good", "bad"),
    [
        (
            "timestamp",
            ['"2026-03-01T02:00:00.000+02:00"', '"2026-02-28T19:00-0500"', '"2026-03-01 00:00:00"'],
            '"2026-02-30T00:00:00Z"',
        ),
        ("timestamp_s", [EPOCH], EPOCH * 1000),
        ("timestamp_ms", [EPOCH * 1000], '"soon"'),
    ],
)
def test_spellings_of_a_time_agree_in_any_host_zone(job, type_, good, bad):
    values, _ = decode_values(job, type_, [*good, bad], env={"TZ": "XXX-5:30"})
    assert values == ["2026-03-01T00:00:00Z"] * len(good)
    assert len(job.dead_letters()) == 1


def test_a_doubtful_unit_is_kept_and_warned_of_once(job):
    values, outcome = decode_values(job, "timestamp_ms", [EPOCH] * 3)
    assert values == ["1970-01-21T12:18:43.200Z"] * 3
    assert outcome.stderr.count("timestamp_s") == 1


def test_every_type_comes_out_as_it_went_in(job):
    schema = (
        "b boolean, t tinyint, f float, d double, x decimal(20,2), day date, at timestamp_ntz, "
        "raw json, blob binary, l array<array<int>>, m map<int,struct<s:string>>"
    )
    line = (
        '{"b":true,"t":-128,"f":0.1,"d":"NaN","x":123456789012345678.91,"day":"0001-01-01",'
        '"at":"2026-03-01T01:02:03.000004","raw":{"a":[1.50]},"blob":"AP8=","l":[[1,null],[],null],'
        '"m":{"7":{"s":"é"},"-1":null}}'
    )
    assert decode(job, schema, [line]).stdout == line + "\n"


def test_text_is_one_column_of_utf8(job):
    outcome = decode(job, {"line": "string"}, ["café", b"caf\xe9", '{"n":'], format="text")
    assert outcome.rows == [{"line": "café"}, {"line": '{"n":'}]
    assert causes(job) == ["invalid UTF-8 at byte 4: 0xE9"]
