"""Windows and rankings by brute force."""

from collections import defaultdict
from itertools import zip_longest


def sort_key(key):
    """weir's order of keys: strings by their bytes, and nulls last."""
    return tuple(
        (1, 0) if part is None else (0, part.encode() if isinstance(part, str) else part)
        for part in key
    )


def aggregate(call, records):
    function, column = call.rstrip(")").split("(")
    values = [1 if column == "*" else record.get(column) for record in records]
    values = [value for value in values if value is not None]
    if function == "count":
        return len(values)
    if not values:
        return None
    if function in ("min", "max"):
        return {"min": min, "max": max}[function](values, key=lambda value: sort_key([value]))
    return sum(values) / len(values) if function == "avg" else sum(values)


def windows(records, length, slide, by, aggregates, closed_before=()):
    """Every window's rows, in order. Times and spans are in the unit of the records' `ts`.

    A record misses the windows that end by its time in `closed_before`.
    """
    groups = defaultdict(list)
    for record, watermark in zip_longest(records, closed_before, fillvalue=0):
        start = record["ts"] // slide * slide
        while start + length > max(record["ts"], watermark):
            groups[start, tuple(record.get(column) for column in by)].append(record)
            start -= slide
    return [
        {"window_start": start, "window_end": start + length}
        | dict(zip(by, key, strict=True))
        | {name: aggregate(call, groups[start, key]) for name, call in aggregates.items()}
        for start, key in sorted(groups, key=lambda group: (group[0], sort_key(group[1])))
    ]


def top(rows, n, by, per=(), order="desc"):
    """Takes rows in the order that breaks ties."""
    groups = defaultdict(list)
    for row in rows:
        groups[(row.get("window_end", 0), *(row[column] for column in per))].append(row)
    ranked = []
    for group in sorted(groups, key=sort_key):
        valued = [row for row in groups[group] if row[by] is not None]
        valued.sort(key=lambda row: sort_key([row[by]]), reverse=order == "desc")
        best = valued + [row for row in groups[group] if row[by] is None]
        ranked += [row | {"rank": rank} for rank, row in enumerate(best[:n], 1)]
    return ranked
