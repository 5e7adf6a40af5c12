"""The parts of a Parquet file that no reader shows: page headers and the page index.

A Thrift struct is read as a dict by field number; parquet.thrift has the names.
"""

import io
from dataclasses import dataclass


def varint(stream):
    value = shift = 0
    while True:
        byte = stream.read(1)[0]
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            return value


def thrift(stream, kind=12):
    if kind in (1, 2):
        return stream.read(1)[0] == 1
    if kind == 3:
        return stream.read(1)[0]
    if kind in (4, 5, 6):
        zigzag = varint(stream)
        return (zigzag >> 1) ^ -(zigzag & 1)
    if kind == 8:
        return stream.read(varint(stream))
    if kind == 9:
        count, item = divmod(stream.read(1)[0], 16)
        return [thrift(stream, item) for _ in range(varint(stream) if count == 15 else count)]
    assert kind == 12
    fields, number = {}, 0
    while head := stream.read(1)[0]:
        step, kind = divmod(head, 16)
        number += step
        fields[number] = kind == 1 if kind in (1, 2) else thrift(stream, kind)
    return fields


@dataclass
class Span:
    """A chunk or a page. `rows` count from the file's first, and bounds are bytes or None."""

    start: int
    size: int
    rows: range
    entries: int
    nulls: int | None
    least: bytes | None
    greatest: bytes | None


@dataclass
class Chunk(Span):
    path: list[str]
    is_exact: tuple[bool, bool]
    order: int | None
    pages: list[Span]


def struct_at(data, start, size=None):
    """Returns its size too."""
    stream = io.BytesIO(data[start : start + (size or 100)])
    value = thrift(stream)
    assert size in (None, stream.tell())
    return value, stream.tell()


def read_pages(data, locations, index, rows):
    starts = [rows.start + location[3] for location in locations]
    assert starts[0] == rows.start
    for i, (location, end) in enumerate(zip(locations, [*starts[1:], rows.stop], strict=True)):
        header, header_size = struct_at(data, location[1])
        assert location[2] == header_size + header[3]
        nulls = index[5][i] if index else None
        bounds = (index[2][i], index[3][i]) if index and not index[1][i] else (None, None)
        yield Span(location[1], location[2], range(starts[i], end), header[5][1], nulls, *bounds)


def read_chunks(path):
    """Also checks that chunks, and their pages, follow each other with no gap."""
    data = path.read_bytes()
    size = int.from_bytes(data[-8:-4], "little")
    footer, _ = struct_at(data, len(data) - 8 - size, size)
    rows, start = range(0), 4
    for group in footer[4]:
        rows = range(rows.stop, rows.stop + group[3])
        for chunk in group[1]:
            about, statistics = chunk[3], chunk[3][12]
            index = struct_at(data, chunk[6], chunk[7])[0] if 6 in chunk else None
            pages = list(read_pages(data, struct_at(data, chunk[4], chunk[5])[0][1], index, rows))
            assert about.get(11, about[9]) == start
            ends = [page.start + page.size for page in pages]
            assert [*(page.start for page in pages), start + about[7]] == [about[9], *ends]
            yield Chunk(
                *(start, about[7], rows, about[5]),
                *(statistics[3], statistics.get(6), statistics.get(5)),
                path=[name.decode() for name in about[3]],
                is_exact=(statistics.get(8), statistics.get(7)),
                order=index and index[4],
                pages=pages,
            )
            start += about[7]
    assert rows.stop == footer[3]
