"""Runs weir on a pipeline, with its default settings."""

import json
import shutil
from pathlib import Path
from typing import Any

from .lab import Lab
from .process import BenchError, Command, Cost, measure, output_of

Tree = dict[str, Any]


class Job:
    """A pipeline in a folder of its own, with the output and the report of its last run."""

    def __init__(self, lab: Lab, name: str, pipeline: Tree) -> None:
        folder = lab.empty_folder(name)
        self.program = lab.build / "weir"
        self.path = folder / "job.json"
        self.state = folder / "state"
        self.output = folder / "output"
        self.report_path = folder / "report.json"
        self.path.write_text(json.dumps(pipeline))

    @property
    def command(self) -> Command:
        flags: Command = ["--state-dir", self.state, "--report", self.report_path]
        return [self.program, "run", self.path, *flags]

    def run(self, mode: str, records: int | None, prefix: Command = ()) -> Cost:
        """Goes on from the state there is, and fails unless it uses exactly so many records."""
        cost = measure([*prefix, *self.command, mode], self.output)
        self.check_report(records)
        return cost

    def drain_afresh(self, records: int, prefix: Command = ()) -> Cost:
        self.set_state(None)
        return self.run("--drain", records, prefix)

    def set_state(self, source: Path | None) -> None:
        """Replaces the state with a copy of another folder, or with none."""
        if self.state.exists():
            shutil.rmtree(self.state)
        if source:
            shutil.copytree(source, self.state)
            output_of(["sync", "--file-system", self.state])

    def check_report(self, records: int | None) -> Tree:
        report: Tree = json.loads(self.report_path.read_text())
        sources, steps = report["sources"].values(), report["steps"].values()
        decoded = sum(source["decoded"] for source in sources)
        lost = sum(part["rejected"] + part.get("late", 0) for part in [*sources, *steps])
        if lost or records not in (None, decoded):
            raise BenchError(f"weir should have used {records or 'all'} records: {report}")
        return report
