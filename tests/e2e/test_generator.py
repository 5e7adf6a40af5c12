"""The tweet generator, on which the demo and the benchmarks rest."""

import json
import math
import re
import subprocess
from collections import Counter

import pytest
from harness import WEIR, json_lines

PROGRAMS = WEIR.parent / "bench"


def run(program, *flags, status=0):
    done = subprocess.run([PROGRAMS / program, *map(str, flags)], capture_output=True, timeout=120)
    assert done.returncode == status, done.stderr
    return (done.stderr if status else done.stdout).decode()


def tags_of(tweet):
    return [tag["text"] for tag in tweet["entities"]["hashtags"]]


def test_the_seed_decides_the_bytes():
    first, again, other = (run("generate", "--count", 50, "--seed", seed) for seed in (7, 7, 8))
    assert first == again != other


@pytest.mark.parametrize(
    ("shape", "size"),
    [("standard", 500), ("tiny", 80), ("large", 5000), ("shuffled", 500), ("unicode", 620)],
)
def test_each_shape_is_json_of_its_size_within_the_lateness(shape, size):
    text = run("generate", "--count", 1000, "--shape", shape, "--rate", 100, "--start", 5000)
    tweets = json_lines(text)
    assert len(text.encode()) / len(tweets) == pytest.approx(size, rel=0.1)
    delays = [5000 + 10 * index - tweet["ts"] for index, tweet in enumerate(tweets)]
    assert min(delays) == 0
    assert 1000 < max(delays) < 2000


@pytest.mark.parametrize("shape", ["standard", "large", "unicode"])
def test_entities_list_exactly_the_tags_of_the_text(shape):
    for tweet in json_lines(run("generate", "--count", 500, "--shape", shape)):
        spans = [list(tag.span()) for tag in re.finditer(r"#[^\s,.!?:]+", tweet["text"])]
        assert [tag["indices"] for tag in tweet["entities"]["hashtags"]] == spans
        assert tags_of(tweet) == [tweet["text"][start + 1 : end] for start, end in spans]


def test_shuffling_changes_only_the_order_of_keys():
    standard = json_lines(run("generate", "--count", 200))
    shuffled = json_lines(run("generate", "--count", 200, "--shape", "shuffled"))
    assert shuffled == standard
    assert len({tuple(tweet) for tweet in shuffled}) > 150


def leaves(tree, path=()):
    if not isinstance(tree, dict):
        return [path]
    return [leaf for name, value in tree.items() for leaf in leaves(value, (*path, name))]


def test_a_wide_event_fills_a_few_of_the_schemas_two_thousand_leaves():
    schema = json.loads(run("generate", "--wide-schema"))
    known = set(leaves(schema["payload"]))
    assert (len(schema), len(known)) == (5, 2000)
    for event in json_lines(run("generate", "--count", 500, "--shape", "wide")):
        assert list(event) == list(schema)
        assert list(event["payload"]) == [event["type"]]
        filled = set(leaves(event["payload"]))
        assert filled <= known
        assert 5 <= len(filled) < 40


def test_tags_follow_zipf_in_mixed_case():
    tags = [
        tag for tweet in json_lines(run("generate", "--count", 20000)) for tag in tags_of(tweet)
    ]
    assert len(tags) == pytest.approx(28000, rel=0.02)
    assert {"coffee", "Coffee", "COFFEE"} <= set(tags)
    counts = Counter(tag.casefold() for tag in tags)
    scale = len(tags) / (math.log(10**6) + 0.5772)  # the expected count of the first tag
    assert counts["coffee"] == pytest.approx(scale, rel=0.1)
    distinct = sum(1 - math.exp(-scale / rank) for rank in range(1, 10**6))
    assert len(counts) == pytest.approx(distinct, rel=0.02)


def test_drift_moves_the_ranking():
    tweets = json_lines(run("generate", "--count", 12000, "--rate", 100, "--drift"))
    leaders = {
        Counter(tag.lower() for tweet in part for tag in tags_of(tweet)).most_common(1)[0][0]
        for part in (tweets[start : start + 2000] for start in range(0, 12000, 2000))
    }
    assert len(leaders) >= 3


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--rate", "0"], "--rate: expected a number from 1"),
        (["--count", "many"], "found 'many'"),
        (["--shape", "round"], "unknown shape 'round'"),
        (["--live"], "--live needs --brokers"),
    ],
)
def test_a_wrong_flag_is_named(flags, message):
    assert message in run("generate", *flags, status=2)


def test_a_topic_gets_what_a_file_would(kafka):
    destination = ["--brokers", kafka.brokers, "--topic", "generated", "--partitions", 3]
    run("generate", "--count", 3000, *destination)
    seen = json.loads(run("drain", kafka.brokers, "generated"))
    assert seen["records"] == 3000
    assert seen["bytes"] == len(run("generate", "--count", 3000).encode()) - 3000
