"""A table with enums, domains and other types that the rig's events lack, and events for it."""

import base64
import json
import random

from rig.kafka import Record

TYPES = """
CREATE TYPE severity AS ENUM ('low', 'normal', 'high', 'critical');
CREATE TYPE shop.size AS ENUM ('s', 'm', 'l', 'x''l', '');
CREATE DOMAIN amount AS numeric(8,2);
CREATE DOMAIN email AS citext CHECK (VALUE LIKE '%@%');
CREATE DOMAIN scores AS int[];
"""
EXTENSIONS = "CREATE EXTENSION citext; CREATE EXTENSION hstore; CREATE SCHEMA shop;"


def _alike(*texts):
    return {text: text for text in texts}


def _encoded(number, order, signed):
    return base64.b64encode(number.to_bytes(4, order, signed=signed)).decode()


def _decimals(*texts):
    return {text: _encoded(int(text.replace(".", "")), "big", True) for text in texts}


def _lists(*lists):
    return {"{" + ",".join(map(str, items)) + "}": items for items in lists}


# Each column's type, and its values: PostgreSQL's text, and what Debezium sends for it.
COLUMNS = {
    "grp": ("int", {str(n): n for n in (1, 2, 3)}),
    "level": ("severity", _alike("low", "normal", "high", "critical")),
    "levels": (
        "severity[]",
        _lists([], ["low"], ["high", "low"], ["critical"], ["normal", "high"]),
    ),
    "size": ("shop.size", _alike("s", "m", "l", "x'l", "")),
    "price": ("amount", _decimals("1.50", "-2.25", "100.00")),
    "email": ("email", _alike("ann@x", "Ann@X", "bob@y")),
    "scores": ("scores", _lists([], [1], [3, 2])),
    "tag": ("citext", _alike("kiln", "Kiln", "KILN", "glaze", "Zinc", "é", "É", '_\t\\\n"')),
    "tags": ("citext[]", _lists(["Kiln", "glaze"], ["ZINC"], ["kiln", "Glaze"])),
    "cost": ("money", _decimals("0.01", "-7.50", "1234.56", "2.00")),
    "host": ("inet", _alike("10.0.0.1", "10.0.0.0/8", "10.1.2.3/16", "9.9.9.9", "2001:db8::1")),
    "net": ("cidr", _alike("10.0.0.0/8", "10.1.0.0/16", "2001:db8::/32")),
    "flags": ("bit(4)", {f"{n:04b}": _encoded(n, "little", False) for n in (0, 1, 6, 15)}),
    "opens": ("timetz", {f"{t}+00": f"{t}Z" for t in ("09:30:00", "10:00:00", "23:00:00.25")}),
    "span": ("int4range", _alike("[1,5)", "[3,4)", "empty")),
    "extras": ("hstore", {"": "{}", 'b=>1, aa=>"x \\"y"': '{"aa":"x \\"y","b":"1"}'}),
}
ITEMS = f"""CREATE TABLE items (id int PRIMARY KEY,
    {", ".join(f"{name} {kind}" for name, (kind, _) in COLUMNS.items())});"""


def event(row, op="c"):
    """Returns the record of a change. `row` has what Debezium sends, and its key is `id`."""
    value = {"before": None, "after": None if op == "d" else row, "op": op}
    return Record(json.dumps({"id": row["id"]}).encode(), json.dumps(value).encode())


def as_file(records):
    return b"".join(record.key + b"\t" + record.value + b"\n" for record in records)


class Items:
    """Changes the table `items` at random."""

    def __init__(self, seed):
        self._random = random.Random(seed)
        self._rows = {}

    def change(self, count):
        """Returns the records of that many changes."""
        return [self._change(self._random.randint(1, 30)) for _ in range(count)]

    def copy_to(self, database):
        database.execute("TRUNCATE items")
        database.copy("items", [(key, *row.values()) for key, row in self._rows.items()])

    def _change(self, key):
        op = self._random.choice("uud") if key in self._rows else "c"
        if op == "d":
            del self._rows[key]
            return event({"id": key}, op)
        row = {name: self._random.choice([*values, None]) for name, (_, values) in COLUMNS.items()}
        self._rows[key] = row
        sent = {name: COLUMNS[name][1].get(text) for name, text in row.items()}
        return event({"id": key, **sent}, op)
