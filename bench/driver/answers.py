"""Top 10s in one form, whoever computed them, and the checks between them."""

import json
from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from .process import BenchError

Ranking = list[tuple[str, int]]
Windows = dict[int, Ranking]  # by the window's end, in epoch ms


def parse_windows(lines: Iterable[bytes]) -> Windows:
    """Reads weir's JSON Lines."""
    windows: Windows = {}
    for row in map(json.loads, lines):
        end = datetime.fromisoformat(row["window_end"].replace("Z", "+00:00"))
        windows.setdefault(round(end.timestamp() * 1000), []).append((row["tag"], row["count"]))
    return windows


def read_windows(path: Path) -> Windows:
    with path.open("rb") as lines:
        return parse_windows(lines)


def recount(lines: Iterable[bytes], start_ms: int, end_ms: int) -> Ranking:
    """Counts the tags that the generator lists under `entities`, and so reads no text."""
    counts = Counter(
        tag["text"].casefold()
        for tweet in map(json.loads, lines)
        if start_ms <= tweet["ts"] < end_ms
        for tag in tweet["entities"]["hashtags"]
    )
    return sorted(counts.items(), key=lambda item: (-item[1], item[0].encode()))[:10]


def check_agree(ours: Windows, theirs: Windows, peer: str) -> None:
    if not ours:
        raise BenchError(f"weir has no window to compare with {peer}")
    for end in sorted(ours.keys() | theirs.keys()):
        if ours.get(end) != theirs.get(end):
            raise BenchError(
                f"weir differs from {peer} in the window that ends at {end}:\n"
                f"  {ours.get(end)}\n  {theirs.get(end)}"
            )
