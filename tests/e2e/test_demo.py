"""The demo and the examples, as a newcomer runs them."""

import os
import signal
import subprocess
from contextlib import suppress

import pytest
from harness import ROOT, WEIR, json_lines, wait_for


class Demo:
    def __init__(self, folder):
        self.out, self.err, self.scratch = folder / "out", folder / "err", folder / "scratch"
        self.scratch.mkdir()

    def start(self, *flags, pipeline=ROOT / "bench" / "demo.yaml"):
        with self.out.open("wb") as out, self.err.open("wb") as err:
            self.process = subprocess.Popen(
                [WEIR.parent / "bench" / "demo", WEIR, pipeline, *flags],
                stdout=out,
                stderr=err,
                env=os.environ | {"TMPDIR": str(self.scratch)},
                start_new_session=True,
            )

    def await_top_ten(self):
        wait_for(lambda: self.out.read_bytes().count(b"\n") >= 10, timeout=60)
        rows = json_lines(self.out.read_text())[:10]
        assert [row["rank"] for row in rows] == list(range(1, 11))
        assert rows == sorted(rows, key=lambda row: (-row["count"], row["tag"].encode()))

    def finish(self, status=0):
        """Returns standard error, having checked that no process or state is left."""
        assert self.process.wait(60) == status, self.err.read_text()
        assert not list(self.scratch.iterdir())
        with pytest.raises(ProcessLookupError):
            os.killpg(self.process.pid, 0)
        return self.err.read_text()


@pytest.fixture
def demo(tmp_path):
    made = Demo(tmp_path)
    yield made
    with suppress(ProcessLookupError):
        os.killpg(made.process.pid, signal.SIGKILL)
    made.process.wait()


def test_the_demo_shows_a_top_ten_until_ctrl_c(demo):
    demo.start()
    demo.await_top_ten()
    os.killpg(demo.process.pid, signal.SIGINT)
    assert "error" not in demo.finish()


def test_the_demo_makes_its_own_topic_on_a_real_cluster(demo, kafka):
    demo.start("--brokers", kafka.brokers)
    demo.await_top_ten()
    demo.process.terminate()
    demo.finish()
    assert "weir-demo-tweets" in kafka.admin.list_topics(timeout=60).topics


@pytest.mark.parametrize("duration", ["1ms", "1s"])
def test_the_demo_ends_when_its_time_is_up(demo, duration):
    demo.start("--for", duration)
    demo.finish()


def test_the_demo_fails_when_weir_does(demo, tmp_path):
    demo.start(pipeline=tmp_path / "absent.yaml")
    assert "absent.yaml" in demo.finish(status=1)


def test_the_demo_names_a_wrong_duration(demo):
    demo.start("--for", "soon")
    assert "soon" in demo.finish(status=2)


def test_the_file_example_ranks_each_minute_by_likes(job):
    job.path = ROOT / "examples" / "likes.yaml"
    rows = job.run("--drain").rows
    assert [
        (row["window_start"][11:16], row["tag"], row["tweets"], row["likes"]) for row in rows
    ] == [
        ("09:00", "chess", 1, 40),
        ("09:00", "coffee", 3, 36),
        ("09:00", "tea", 1, 21),
        ("09:01", "café", 2, 25),
        ("09:01", "chess", 1, 17),
        ("09:01", "tea", 1, 9),
    ]


def test_the_kafka_example_is_valid():
    subprocess.run([WEIR, "check", ROOT / "examples" / "trending.yaml"], check=True)
