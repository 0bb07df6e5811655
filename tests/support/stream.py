"""Models a source table for a test: its current rows, and the events that led to them."""

import json

from rig.events import EventWriter


class Stream:
    def __init__(self, table, prefix="shop", schemas=False):
        self.table = table
        self.writer = EventWriter(table, prefix, schemas=schemas)
        self.topic = self.writer.topic
        self.rows = []
        self.records = []
        self._taken = 0

    def insert(self, *rows):
        for row in rows:
            self.rows.append(row)
            self.records += self.writer.insert(row)

    def update(self, old, new):
        self.rows[self.rows.index(old)] = new
        self.records += self.writer.update(old, new)

    def delete(self, *rows):
        for row in rows:
            self.rows.remove(row)
            self.records += self.writer.delete(row)

    def truncate(self):
        self.rows = []
        self.records += self.writer.truncate()

    def snapshot(self, rows):
        self.rows = list(rows)
        self.records += self.writer.snapshot(self.rows)

    def repeat(self, count):
        """Sends the last records again, as a connector does after a crash."""
        self.records += self.records[-count:]

    def take(self):
        """Returns the records that were added since the last call."""
        fresh, self._taken = self.records[self._taken :], len(self.records)
        return fresh

    def copy_to(self, database):
        database.execute(f"DROP TABLE IF EXISTS {self.table.name}; {self.table.create_sql}")
        database.copy(self.table.name, self.rows)


class RandomChanges:
    """Makes random changes of every kind. Only a keyed table gets repeats and new snapshots."""

    def __init__(self, stream, sample, rng):
        self._stream = stream
        self._sample = sample
        self._rng = rng
        self._table = stream.table

    def begin_with_snapshot(self, count):
        for _ in range(count):
            if self._is_free(row := self._sample.random_row(self._rng)):
                self._stream.rows.append(row)
        self._stream.snapshot(self._stream.rows)

    def apply(self, count):
        weights = {self._insert: 40, self._update: 25, self._replace: 8, self._delete: 20}
        if self._table.key:
            weights |= {self._repeat: 5, self._snapshot_again: 1}
        for change in self._rng.choices(list(weights), list(weights.values()), k=count):
            (change if self._stream.rows else self._insert)()

    def delete_all_but(self, count):
        while len(self._stream.rows) > count:
            self._delete()

    def _is_free(self, row):
        keys = map(self._table.key_of, self._stream.rows)
        return not self._table.key or self._table.key_of(row) not in keys

    def _edited(self, row):
        other = self._sample.random_row(self._rng)
        return tuple(
            old if name in self._table.key or self._rng.random() < 0.6 else new
            for name, old, new in zip(self._table.columns, row, other, strict=True)
        )

    def _insert(self):
        if self._is_free(row := self._sample.random_row(self._rng)):
            self._stream.insert(row)

    def _update(self):
        old = self._rng.choice(self._stream.rows)
        self._stream.update(old, self._edited(old))

    def _replace(self):
        """Makes an update that changes the key too."""
        if self._is_free(new := self._sample.random_row(self._rng)):
            self._stream.update(self._rng.choice(self._stream.rows), new)

    def _delete(self):
        self._stream.delete(self._rng.choice(self._stream.rows))

    def _repeat(self):
        self._stream.repeat(self._rng.randint(1, 12))

    def _snapshot_again(self):
        self._stream.snapshot([self._edited(row) for row in self._stream.rows])


def interleaved(contents, rng):
    """Cuts each source's file into short runs of lines, and interleaves the runs at random.

    The lines of each source keep their order.
    """
    lines = {source: content.splitlines(keepends=True) for source, content in contents.items()}
    runs = []
    while sources := [source for source in lines if lines[source]]:
        source, count = rng.choice(sources), rng.randint(1, 30)
        runs.append((source, b"".join(lines[source][:count])))
        del lines[source][:count]
    return runs


def as_values(records):
    return b"".join(record.value + b"\n" for record in records if record.value)


def as_keys_and_values(records):
    return b"".join(b"%s\t%s\n" % (record.key or b"", record.value or b"") for record in records)


def as_kcat_json(records):
    lines = (
        {
            "topic": "recorded",
            "partition": 0,
            "offset": offset,
            "tstype": "create",
            "ts": 1_750_000_000_000 + offset,
            "broker": 1,
            "headers": [text for name, raw in record.headers for text in (name, raw.decode())],
            "key": record.key and record.key.decode(),
            "payload": record.value and record.value.decode(),
        }
        for offset, record in enumerate(records)
    )
    return "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines).encode()
