"""State and tables that earlier versions wrote. Add an archive for a new format; never remake one.

Each holds a job that read four lines with --once, and was killed after it had logged a fifth.
"""

import subprocess
from pathlib import Path

import duckdb
import pytest
from deltalake import DeltaTable
from harness import EPOCH, seconds

ARCHIVES = sorted((Path(__file__).parent / "stored").glob("format-*.tar.gz"))


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda archive: archive.name)
def test_a_stored_job_goes_on_where_it_was(job, archive):
    subprocess.run(["tar", "-xzf", archive, "-C", job.folder], check=True)
    job.append("in.json", [{"ts": EPOCH + 15, "k": "tea", "g": 1, "n": 1, "x": 4.0}])
    outcome = job.run("--drain")
    assert outcome.report["sources"]["in"]["read"] == 2
    assert outcome.report["run"]["replayed_batches"] > 0
    assert [(seconds(row["window_end"]), *list(row.values())[2:]) for row in outcome.rows] == [
        (20, "rain", None, 2, 7, None, 3, "rain"),
        (20, "tea", 1, 3, -1, 2.0, -7, "tea"),
        (30, "rain", None, 2, 7, None, 3, "rain"),
        (30, "tea", 1, 2, -6, 2.75, -7, "tea"),
    ]
    assert [letter["line"] for letter in job.dead_letters()] == [3]
    for files in (
        [str(file) for file in (job.folder / "parquet").rglob("*.parquet")],
        DeltaTable(job.folder / "delta").file_uris(),
    ):
        assert sorted(duckdb.read_parquet(files)["n"].fetchall()) == [(-7,), (1,), (3,), (4,), (5,)]
