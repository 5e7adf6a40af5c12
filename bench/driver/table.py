"""The results as Markdown."""

import os
import platform
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .lab import Lab
from .process import BenchError, output_of

BEGIN, END = "<!-- results: begin -->", "<!-- results: end -->"


@dataclass(frozen=True)
class Row:
    """A figure, what it was worked out from, and the bound that it should keep, if any."""

    measure: str
    basis: str
    value: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None

    @property
    def missed(self) -> bool:
        too_low = self.at_least is not None and self.value < self.at_least
        return too_low or (self.at_most is not None and self.value > self.at_most)

    def markdown(self) -> str:
        bounds = {"at least": self.at_least, "at most": self.at_most}
        target = ", ".join(f"{name} {n:g}{self.unit}" for name, n in bounds.items() if n)
        verdict = "**missed**" if self.missed else "met" if target else ""
        value = f"{self.value:.{2 if self.value < 20 else 0}f}{self.unit}"
        return f"| {self.measure} | {self.basis} | {value} | {target} | {verdict} |"


def hardware(folder: Path) -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    file_system = output_of(["df", "--output=fstype", folder]).split()[-1]
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
        f"{memory:.0f} GiB, {file_system}, {platform.freedesktop_os_release()['PRETTY_NAME']}"
    )


def render(lab: Lab, rows: Sequence[Row]) -> str:
    lines = [
        "| Measure | From | Result | Target | |",
        "| --- | --- | ---: | --- | --- |",
        *(row.markdown() for row in rows),
        "",
        f"- Input: {lab.size:,} tweets, seed {lab.seed}; medians of {lab.repeats}.",
        f"- Machine: {hardware(lab.work)}.",
        f"- Versions: {', '.join(f'{name} {v}' for name, v in lab.versions.items())}.",
    ]
    return "\n".join(lines) + "\n"


def write_between_marks(page: Path, text: str) -> None:
    before, _, rest = page.read_text().partition(BEGIN)
    _, end, after = rest.partition(END)
    if not end:
        raise BenchError(f"{page} should have {BEGIN} and then {END}")
    page.write_text(f"{before}{BEGIN}\n{text}{END}{after}")
