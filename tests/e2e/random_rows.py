"""Seeded random schemas and rows: as JSON for weir, and as what a reader must give back.

A type is a leaf's name, ("array", element), ("map", key, value) or ("struct", {name: type}).
"""

import base64
import json
import math
import random
import struct
from datetime import date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa

INTEGER_BITS = {"tinyint": 8, "smallint": 16, "int": 32, "bigint": 64}
DECIMALS = [
    f"decimal({digits})"
    for digits in ["1,0", "9,2", "10,0", "18,18", "19,4", "27,9", "38,0", "38,10"]
]
LEAVES = [
    *INTEGER_BITS,
    *DECIMALS,
    *[
        "boolean",
        "float",
        "double",
        "date",
        "timestamp",
        "timestamp_ntz",
        "string",
        "json",
        "binary",
    ],
]
FIRST_TIME, UNIX_TIME = datetime(1, 1, 1), datetime(1970, 1, 1)
MICROSECOND = timedelta(microseconds=1)
TIME_RANGE = [(time - UNIX_TIME) // MICROSECOND for time in (FIRST_TIME, datetime.max)]
DAY_RANGE = [(day - UNIX_TIME.date()).days for day in (date.min, date.max)]
CHARACTERS = 'ab z"\\\n\0\x7f\xe9\u07ff\u4e16\ud7ff\uffff\U0001f600\U0010ffff'


def ddl(kind):
    if isinstance(kind, str):
        return kind
    if kind[0] == "struct":
        return f"struct<{','.join(f'{name}:{ddl(inner)}' for name, inner in kind[1].items())}>"
    return f"{kind[0]}<{','.join(map(ddl, kind[1:]))}>"


def random_type(rng, leaves, depth):
    shape = rng.choice(["leaf", "leaf", "array", "map", "struct"]) if depth else "leaf"
    if shape == "leaf":
        return rng.choice(leaves)
    inner = [random_type(rng, leaves, depth - 1) for _ in range(rng.randint(1, 3))]
    if shape == "struct":
        return shape, {f"f{i}": kind for i, kind in enumerate(inner)}
    if shape == "map":
        return shape, rng.choice(["string", "string", *INTEGER_BITS]), inner[0]
    return shape, inner[0]


# A maker returns a value twice: as JSON holds it, and as `plain_rows` gives it.


def integer_maker(rng, least, most):
    """Spread out, at the extremes, or creeping, as different encodings like them."""
    style, last = rng.randrange(3), rng.randint(least, most)

    def make():
        nonlocal last
        if style == 0:
            return rng.randint(least, most)
        if style == 1:
            return rng.choice([least, most, 0, rng.randint(least, most) >> rng.randrange(64)])
        last = min(max(last + rng.randint(-2, 5), least), most)
        return last

    return make


def text_maker(rng):
    def text(length):
        return "".join(rng.choices(CHARACTERS, k=length))

    prefix, longest = text(rng.choice([0, 0, 12, 70])), rng.choice([2, 10, 80])
    return lambda: prefix + text(rng.randint(0, longest))


def real_maker(rng, code):
    corners = [0.0, -0.0, 1.5, math.inf, -math.inf, *[math.nan] * rng.randrange(2)]

    def make():
        value = struct.unpack(code, rng.randbytes(struct.calcsize(code)))[0]
        if not math.isfinite(value) or rng.random() < 0.1:
            value = rng.choice(corners)
        return value if math.isfinite(value) else json.dumps(value), repr(value)

    return make


def leaf_maker(rng, kind):
    def both(make, spell=lambda value: value, mean=lambda value: value):
        return lambda: (spell(value := make()), mean(value))

    if kind in INTEGER_BITS:
        limit = 1 << (INTEGER_BITS[kind] - 1)
        return both(integer_maker(rng, -limit, limit - 1))
    if kind.startswith("decimal"):
        precision, scale = map(int, kind[len("decimal(") : -1].split(","))
        digits = integer_maker(rng, 1 - 10**precision, 10**precision - 1)
        return both(lambda: f"{digits()}e-{scale}", mean=Decimal)
    if kind == "date":
        days = integer_maker(rng, *DAY_RANGE)
        return both(days, lambda day: (UNIX_TIME.date() + timedelta(day)).isoformat())
    if kind.startswith("timestamp"):
        times = integer_maker(rng, *TIME_RANGE)
        return both(times, lambda time: (UNIX_TIME + time * MICROSECOND).isoformat())
    if kind in ("float", "double"):
        return real_maker(rng, kind[0])
    if kind == "boolean":
        return both(lambda: rng.random() < 0.5)
    text = text_maker(rng)
    if kind == "binary":
        return both(
            lambda: text().encode().replace(b"a", b"\xff"),
            lambda value: base64.b64encode(value).decode(),
        )
    return both(lambda: [text()], mean=json.dumps) if kind == "json" else both(text)


def present_maker(rng, kind):
    if isinstance(kind, str):
        make = leaf_maker(rng, kind)
        few = [make() for _ in range(rng.choice([0, 0, 0, 1, 3, 40]))]
        return (lambda: rng.choice(few)) if few else make
    if kind[0] == "struct":
        return struct_maker(rng, kind[1])
    item = maker(rng, kind[-1])
    lengths = rng.choice([[0, 1, 2, 3], [1], [0, 0, 0, 0, 0, 0, 12], [2]])
    key = present_maker(rng, kind[1]) if kind[0] == "map" else None

    def make():
        items = [item() for _ in range(rng.choice(lengths))]
        if not key:
            return [text for text, _ in items], [value for _, value in items]
        entries = {key()[0]: pair for pair in items}
        return {k: v[0] for k, v in entries.items()}, [(k, v[1]) for k, v in entries.items()]

    return make


def struct_maker(rng, fields):
    makers = {name: maker(rng, kind) for name, kind in fields.items()}

    def make():
        pairs = {name: inner() for name, inner in makers.items()}
        texts = {k: v[0] for k, v in pairs.items() if v[0] is not None or rng.random() < 0.5}
        return texts, {name: pair[1] for name, pair in pairs.items()}

    return make


def maker(rng, kind):
    """Nulls come at a rate of the field's own, singly or in streaks."""
    present = present_maker(rng, kind)
    null_rate = rng.choice([0, 0, 0, 0.02, 0.3, 0.3, 0.6, 0.97, 1])
    change_rate, is_null = rng.choice([1, 1, 0.03]), rng.random() < null_rate

    def make():
        nonlocal is_null
        if rng.random() < change_rate:
            is_null = rng.random() < null_rate
        return (None, None) if is_null else present()

    return make


class RandomRows:
    """`schema` is for a pipeline file, `records` for its input, and `rows` is what they mean.
    The column `id` numbers them."""

    def __init__(self, seed, count, column_count=8, leaves=LEAVES, depth=4):
        rng = random.Random(seed)
        depths = [i % (depth + 1) for i in range(column_count)]
        self.types = {f"c{i}": random_type(rng, leaves, most) for i, most in enumerate(depths)}
        make = struct_maker(rng, self.types)
        pairs = [make() for _ in range(count)]
        self.schema = {"id": "bigint"} | {name: ddl(kind) for name, kind in self.types.items()}
        self.records = [{"id": i} | record for i, (record, _) in enumerate(pairs)]
        self.rows = [{"id": i} | row for i, (_, row) in enumerate(pairs)]


def without_calendar(kind):
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(without_calendar(field.type)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(kind.key_type, without_calendar(kind.item_type))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.list_(without_calendar(kind.value_type))
    if pa.types.is_timestamp(kind):
        assert kind.unit == "us"
        return pa.int64()
    return pa.int32() if pa.types.is_date32(kind) else kind


def spell_floats(value):
    if isinstance(value, dict):
        return {key: spell_floats(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(spell_floats, value))
    return repr(value) if isinstance(value, float) else value


def plain_rows(table):
    """An Arrow table in the order of `id`, as values that `==` compares exactly: floats as their
    text, and dates and times as days and microseconds."""
    schema = pa.schema([field.with_type(without_calendar(field.type)) for field in table.schema])
    return sorted(spell_floats(table.cast(schema).to_pylist()), key=lambda row: row["id"])
