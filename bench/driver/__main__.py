"""The command line of ./dev bench."""

import argparse
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

from . import live, table, trending
from .lab import ROOT, Lab, say
from .process import BenchError, output_of

# Those that need the broker come last, since it runs from its first use to the end.
MEASURES: dict[str, Callable[[Lab], Iterator[table.Row]]] = {
    "spark": trending.against_spark,
    "duckdb": trending.against_duckdb,
    "shapes": trending.other_shapes,
    "cores": trending.two_cores,
    "slide": trending.slide_cost,
    "kafka": trending.against_drain,
    "latency": live.latency,
}
DOCS = ROOT / "docs" / "benchmarks.md"


def at_least(minimum: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if int(text) < minimum:
            raise argparse.ArgumentTypeError(f"expected at least {minimum}, found {text}")
        return int(text)

    return number


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev bench", description="Measures weir beside its peers, and checks their answers."
    )
    add = parser.add_argument
    add("measures", nargs="*", metavar="MEASURE", help=f"{', '.join(MEASURES)}; default: all")
    add("--size", type=at_least(1000), default=2_000_000, help="tweets (default %(default)s)")
    add("--seed", type=at_least(0), default=1, help="of the generator (default %(default)s)")
    add("--repeats", type=at_least(1), default=5, help="of short runs (default %(default)s)")
    add("--live-seconds", type=at_least(3), default=300, help="of latency (default %(default)s)")
    add("--write-docs", action="store_true", help="put the results into docs/benchmarks.md")
    add("--build", type=Path, default=ROOT / "build", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    for name in arguments.measures:
        if name not in MEASURES:
            parser.error(f"unknown measure '{name}'; expected one of {', '.join(MEASURES)}")
    if arguments.write_docs and arguments.measures:
        parser.error("--write-docs replaces the whole table, so it takes no list of measures")
    return arguments


def run_measures(lab: Lab, names: list[str]) -> tuple[list[table.Row], bool]:
    """A measure that fails gives no rows, and the others still run."""
    rows: list[table.Row] = []
    complete = True
    for name in (name for name in MEASURES if name in names or not names):
        say(f"measuring {name}")
        try:
            for row in MEASURES[name](lab):
                say(row.markdown())
                rows.append(row)
        except BenchError as error:
            say(f"{name} failed: {error}")
            complete = False
    return rows, complete


def main() -> int:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as cleanup:
        # Not under /tmp, which may be memory, where a sync costs nothing.
        work = cleanup.enter_context(tempfile.TemporaryDirectory("", "bench-", arguments.build))
        lab = Lab(
            build=arguments.build.resolve(),
            work=Path(work).resolve(),
            size=arguments.size,
            seed=arguments.seed,
            repeats=arguments.repeats,
            live_seconds=arguments.live_seconds,
            cleanup=cleanup,
        )
        lab.versions["weir"] = output_of([lab.build / "weir", "--version"]).split()[1]
        rows, complete = run_measures(lab, arguments.measures)
        results = table.render(lab, rows)
    print(results, end="")
    if complete and arguments.write_docs:
        table.write_between_marks(DOCS, results)
    return 0 if complete else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BenchError as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
