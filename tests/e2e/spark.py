"""Real Apache Spark as a reader, through `./dev spark`. It takes a while to start, so a test asks
all its questions in one call, and is marked slow.

This file is also the script that runs inside.
"""

import json
import subprocess
import sys
from pathlib import Path

SETTINGS = {
    "spark.master": "local[2]",
    "spark.ui.enabled": "false",
    # Small queries spend longer compiling than running.
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
}


def spark_tables(scratch, queries):
    """Runs Spark SQL, such as "SELECT * FROM parquet.`FOLDER`", and returns each result as an Arrow
    table. Results pass through files that Spark writes in the folder `scratch`."""
    import pyarrow.parquet as pq
    from harness import ROOT

    scratch.mkdir(parents=True, exist_ok=True)
    done = subprocess.run(
        [ROOT / "dev", "spark", __file__],
        input=json.dumps(queries),
        cwd=scratch,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-5000:]
    return [pq.read_table(scratch / str(number)) for number in range(len(queries))]


def answer(queries):
    from pyspark.sql import SparkSession

    here = Path.cwd()
    spark = SparkSession.builder.config(map=SETTINGS | {"spark.local.dir": here}).getOrCreate()
    for number, query in enumerate(queries):
        spark.sql(query).write.parquet(str(here / str(number)), mode="overwrite")
    spark.stop()


if __name__ == "__main__":
    answer(json.load(sys.stdin))
