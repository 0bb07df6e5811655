"""Writes change events as Debezium's PostgreSQL connector does with its default settings.

tests/formats/test_debezium.py checks that they equal the real connector's bytes, except for times
and log positions.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from rig.encoding import encoding_of
from rig.jars import DEBEZIUM_VERSION
from rig.kafka import Record

Row = Sequence[object]  # each value is None, or str() of it is PostgreSQL's text form

_NOT_NULL = " NOT NULL"
_SNAPSHOT_VALUES = "true,first,first_in_data_collection,last_in_data_collection,last,false"


@dataclass(frozen=True)
class Table:
    name: str
    columns: Mapping[str, str]  # each column's type, which may end in NOT NULL
    key: tuple[str, ...] = ()

    @property
    def columns_sql(self) -> str:
        key = [f"PRIMARY KEY ({', '.join(self.key)})"] if self.key else []
        return ", ".join([*(f"{name} {kind}" for name, kind in self.columns.items()), *key])

    @property
    def create_sql(self) -> str:
        return f"CREATE TABLE {self.name} ({self.columns_sql});"

    def type_of(self, column: str) -> str:
        return self.columns[column].removesuffix(_NOT_NULL)

    def is_nullable(self, column: str) -> bool:
        return column not in self.key and not self.columns[column].endswith(_NOT_NULL)

    def key_of(self, row: Row) -> Row:
        return [value for name, value in zip(self.columns, row, strict=True) if name in self.key]


class EventWriter:
    """Writes one table's events.

    Each call is one source transaction, and a table without a key has REPLICA IDENTITY FULL.
    """

    def __init__(self, table: Table, prefix: str = "shop", *, schemas: bool = False) -> None:
        self.table = table
        self.topic = f"{prefix}.public.{table.name}"
        self.lsn = 26_000_000
        self.last_commit_lsn: int | None = None
        self._prefix = prefix
        self._transaction = 700
        self._encodings = {name: encoding_of(table.type_of(name)) for name in table.columns}
        self._key_fields = [
            (name, list(table.columns).index(name), self._encodings[name]) for name in table.key
        ]
        self._key_schema = _compact(self._describe_key()) if schemas else None
        self._value_schema = _compact(self._describe_envelope()) if schemas else None
        self._headers = (
            ("__debezium.context.connectorLogicalName", prefix.encode()),
            ("__debezium.context.taskId", b"0"),
            ("__debezium.context.connectorName", b"postgresql"),
            ("__debezium.context.runId", b"01900000-0000-7000-8000-000000000001"),
        )

    def snapshot(self, rows: Sequence[Row]) -> list[Record]:
        self.last_commit_lsn = None
        marks = [*("true" if i else "first" for i in range(len(rows) - 1)), "last"]
        records = [
            self._event("r", None, row, mark) for row, mark in zip(rows, marks, strict=False)
        ]
        self._commit()
        self.last_commit_lsn = None
        return records

    def insert(self, row: Row) -> list[Record]:
        return self._commit(self._event("c", None, row))

    def update(self, old: Row, new: Row) -> list[Record]:
        if not self.table.key:
            return self._commit(self._event("u", old, new))
        old_key, new_key = self._key(old), self._key(new)
        if old_key == new_key:
            return self._commit(self._event("u", None, new))
        to_new = (("__debezium.newkey", new_key.encode()), *self._headers)
        to_old = (("__debezium.oldkey", old_key.encode()), *self._headers)
        return self._commit(
            *(record._replace(headers=to_new) for record in self._deletion(old)),
            self._event("c", None, new)._replace(headers=to_old),
        )

    def delete(self, row: Row) -> list[Record]:
        return self._commit(*self._deletion(row))

    def truncate(self) -> list[Record]:
        return self._commit(self._event("t", None, None))

    def _commit(self, *records: Record) -> list[Record]:
        self.last_commit_lsn = self.lsn + 152
        self.lsn += 200
        self._transaction += 1
        return list(records)

    def _deletion(self, row: Row) -> list[Record]:
        if self.table.key:
            row = [self._before(*cell) for cell in zip(self.table.columns, row, strict=True)]
        event = self._event("d", row, None)
        return [event, event._replace(value=None)]

    def _before(self, column: str, value: object) -> object:
        """Returns a column's value in a delete.

        The default replica identity logs only the key, so the other columns get NULL or a zero
        value.
        """
        if column in self.table.key:
            return value
        return None if self.table.is_nullable(column) else self._encodings[column].zero

    def _event(self, op: str, before: Row | None, after: Row | None, mark: str = "false") -> Record:
        at_us = 1_750_000_000_000_000 + self.lsn * 7
        sent_us = at_us + 41_237
        previous = "null" if self.last_commit_lsn is None else f'\\"{self.last_commit_lsn}\\"'
        value = (
            f'{{"before":{self._row(before)},"after":{self._row(after)},'
            f'"source":{{"version":"{DEBEZIUM_VERSION}","connector":"postgresql",'
            f'"name":"{self._prefix}","ts_ms":{at_us // 1000},"snapshot":"{mark}",'
            f'"db":"{self._prefix}","sequence":"[{previous},\\"{self.lsn}\\"]",'
            f'"ts_us":{at_us},"ts_ns":{at_us}000,"schema":"public","table":"{self.table.name}",'
            f'"txId":{self._transaction},"lsn":{self.lsn},"xmin":null,"origin":null,'
            f'"origin_lsn":null}},"transaction":null,"op":"{op}",'
            f'"ts_ms":{sent_us // 1000},"ts_us":{sent_us},"ts_ns":{sent_us}519}}'
        )
        row = after or before
        key = _wrap(self._key_schema, self._key(row)) if row and self.table.key else None
        return Record(key, _wrap(self._value_schema, value), self._headers)

    def _key(self, row: Row) -> str:
        fields = [f'"{name}":{how.to_json(str(row[i]))}' for name, i, how in self._key_fields]
        return f"{{{','.join(fields)}}}"

    def _row(self, row: Row | None) -> str:
        if row is None:
            return "null"
        fields = [
            f'"{name}":{"null" if value is None else how.to_json(str(value))}'
            for (name, how), value in zip(self._encodings.items(), row, strict=True)
        ]
        return f"{{{','.join(fields)}}}"

    def _describe(self, columns: Iterable[str]) -> list[dict[str, object]]:
        return [self._encodings[c].schema(c, self.table.is_nullable(c)) for c in columns]

    def _describe_key(self) -> dict[str, object]:
        return _struct(self._describe(self.table.key), False, f"{self.topic}.Key")

    def _describe_envelope(self) -> dict[str, object]:
        row = _struct(self._describe(self.table.columns), True, f"{self.topic}.Value")
        snapshot = {
            "type": "string",
            "optional": True,
            "name": "io.debezium.data.Enum",
            "version": 1,
            "parameters": {"allowed": f"{_SNAPSHOT_VALUES},incremental"},
            "default": "false",
            "field": "snapshot",
        }
        source = [
            *_fields("version:string connector:string name:string ts_ms:int64"),
            snapshot,
            *_fields("db:string sequence:string? ts_us:int64? ts_ns:int64? schema:string"),
            *_fields("table:string txId:int64? lsn:int64? xmin:int64?"),
            *_fields("origin:string? origin_lsn:int64?"),
        ]
        block = _fields("id:string total_order:int64 data_collection_order:int64")
        fields = [
            {**row, "field": "before"},
            {**row, "field": "after"},
            _struct(
                source, False, "io.debezium.connector.postgresql.Source", version=1, field="source"
            ),
            _struct(block, True, "event.block", version=1, field="transaction"),
            *_fields("op:string ts_ms:int64? ts_us:int64? ts_ns:int64?"),
        ]
        return _struct(fields, False, f"{self.topic}.Envelope", version=2)


def _fields(words: str) -> list[dict[str, object]]:
    """Builds schema fields from words of the form `name:type`. A `?` marks one as optional."""
    return [
        {"type": kind.removesuffix("?"), "optional": kind.endswith("?"), "field": name}
        for name, kind in (word.split(":") for word in words.split())
    ]


def _struct(fields: object, optional: bool, name: str, **more: object) -> dict[str, object]:
    return {"type": "struct", "fields": fields, "optional": optional, "name": name, **more}


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def _wrap(schema: str | None, payload: str) -> bytes:
    return (f'{{"schema":{schema},"payload":{payload}}}' if schema else payload).encode()
