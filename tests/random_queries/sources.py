"""The sources that random queries read, and random changes to them."""

from dataclasses import dataclass

from support.stream import Stream
from support.tables import sample

# Equal values must print the same, so every `num` has two decimals.
VALUES = {
    "int": ["0", "1", "2", "3"],
    "num": ["0.00", "1.00", "1.50", "-2.25"],
    "text": ["", "a", "ab", "B"],
    "bool": ["t", "f"],
    "date": ["2024-02-28", "2024-02-29", "2024-03-01"],
    "ints": ["{}", "{1}", "{1,2}", "{2,2,NULL}", "{3,0}"],
    "doc": ["[]", "[1]", '["a", 1]', '["a", "a", null]'],
}
TYPES = {
    "int": "int",
    "num": "numeric(12,2)",
    "text": "text",
    "bool": "boolean",
    "date": "date",
    "ints": "int[]",
    "doc": "jsonb",
}
KINDS = {sql: kind for kind, sql in TYPES.items()}
KINDS |= {"smallint": "int", "bigint": "int", "varchar(4)": "text"}


def kind_of(declaration):
    return KINDS[declaration.removesuffix(" NOT NULL")]


def source(name, key, **columns):
    def values(column):
        return range(12) if (column,) == key else VALUES[kind_of(columns[column])]

    return sample(name, key, **{column: (sql, values(column)) for column, sql in columns.items()})


SOURCES = {
    each.table.name: each
    for each in [
        source("a", ("id",), id="int", g="int", n="int NOT NULL", s="text", m="numeric(12,2)"),
        source("b", ("id",), g="bigint", id="bigint", f="boolean", d="date", v="int[]"),
        source("c", ("g", "s"), g="smallint", s="varchar(4)", n="int", j="jsonb"),
        source("k", (), g="int", s="text"),
        source("l", (), n="int NOT NULL", m="numeric(12,2)", d="date"),
    ]
}
USUAL_ROWS = 8


@dataclass(frozen=True)
class Change:
    """Removes the row `old` if it is present, and adds the row `new`.

    With neither, it truncates. Any subset of a list of changes is therefore valid, which the
    shrinker relies on.
    """

    source: str
    old: tuple | None = None
    new: tuple | None = None

    def apply(self, stream):
        if not self.old and not self.new:
            stream.truncate()
            return
        old = present(stream, self.old)
        if stream.table.key and (taken := present(stream, self.new)):
            if old and old != taken:
                stream.delete(old)
            old = taken
        if old and self.new:
            stream.update(old, self.new)
        elif old:
            stream.delete(old)
        elif self.new:
            stream.insert(self.new)

    def __str__(self):
        return f"{self.source}: " + (f"{self.old} -> {self.new}" if self.old or self.new else "all")


def present(stream, row):
    identity = stream.table.key_of if stream.table.key else tuple
    return row and next((each for each in stream.rows if identity(each) == identity(row)), None)


def empty_streams():
    return {name: Stream(each.table) for name, each in SOURCES.items()}


def random_change(rng, stream):
    name = stream.table.name
    fresh = SOURCES[name].random_row(rng)
    if rng.random() * USUAL_ROWS * 1.5 >= len(stream.rows):
        is_copy = stream.rows and not stream.table.key and rng.random() < 0.25
        return Change(name, new=rng.choice(stream.rows) if is_copy else fresh)
    if rng.random() < 0.02:
        return Change(name)
    old = rng.choice(stream.rows)
    edited = tuple(rng.choice([was, was, now]) for was, now in zip(old, fresh, strict=True))
    return Change(name, old, rng.choice([None, edited]))


def random_changes(rng, count):
    """Short runs of changes to one source after another."""
    streams, changes = list(empty_streams().values()), []
    while len(changes) < count:
        stream = rng.choice(streams)
        for _ in range(rng.randint(1, 5)):
            changes.append(random_change(rng, stream))
            changes[-1].apply(stream)
    return tuple(changes[:count])
