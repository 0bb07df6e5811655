"""Tests that the values of one column never pass for those of another that has taken its place."""

import io

import fastavro
import pytest

from rig.events import Table
from support.alter import add_column, drop_column, rename_column
from support.compare import assert_mentions
from support.tables import ITEMS

KEYLESS = Table("items", ITEMS.columns)
ROWS = [(n, "abc"[n % 3], n % 5) for n in range(1, 7)]


def start(site, table=ITEMS, schemas=False):
    stream = site.source(table, schemas=schemas)
    stream.insert(*ROWS)
    site.table("copy", "SELECT * FROM items")
    site.table("groups", "SELECT g, count(*) FROM items GROUP BY g")
    site.catch_up()
    return stream


def assert_held(site, column):
    assert_mentions(site.catch_up(status=1).stderr, f'column "{column}"')
    site.assert_correct("groups")


def update_all(stream, value):
    for row in list(stream.rows):
        stream.update(row, (*row[:-1], value))


@pytest.mark.parametrize("table", [ITEMS, KEYLESS], ids=["keyed", "keyless"])
def test_old_events_of_a_replaced_last_column_are_in_doubt(site, table):
    stream = start(site, table)
    update_all(stream, 7)  # the worker reads these only after the edit
    drop_column(stream, "v")
    add_column(stream, "w", "int")
    site.worker.define_source(stream.table)
    assert_held(site, "w")

    rename_column(stream, "w", "x")
    site.worker.define_source(stream.table, renamed_columns="w TO x")
    assert_held(site, "x")
    site.worker.delete_state()
    assert_held(site, "x")

    update_all(stream, 8)
    site.worker.delete_state()
    site.catch_up()
    site.assert_correct()


@pytest.mark.parametrize(
    ("table", "kind", "value"),
    [(ITEMS, "int", 8), (ITEMS, "uuid", "0" * 32), (KEYLESS, "boolean NOT NULL", "t")],
)
def test_a_column_that_is_dropped_and_added_again_is_in_doubt(site, table, kind, value):
    stream = start(site, table, schemas=kind == "uuid")
    drop_column(stream, "v")
    site.worker.define_source(stream.table)
    site.catch_up()
    add_column(stream, "v", kind, value)
    site.worker.define_source(stream.table)
    assert_held(site, "v")
    site.worker.delete_state()
    assert_held(site, "v")

    update_all(stream, value)
    site.catch_up()
    site.assert_correct()


def test_a_column_takes_the_name_of_a_dropped_one(site):
    stream = site.source(Table("items", {**ITEMS.columns, "next": "int"}, ITEMS.key))
    stream.insert(*((*row, 100 + row[0]) for row in ROWS))
    site.table("groups", "SELECT g, count(*) FROM items GROUP BY g")
    drop_column(stream, "v")
    site.worker.define_source(stream.table)
    site.catch_up()
    rename_column(stream, "next", "v")
    stream.insert((7, "a", 107))
    site.worker.define_source(stream.table, renamed_columns="next TO v")
    site.table("copy", "SELECT * FROM items")
    assert_held(site, "v")
    site.worker.delete_state()
    assert_held(site, "v")
    site.worker.command("source", "accept", "items")
    site.catch_up()
    site.assert_correct()


def test_a_backup_is_not_converted_by_a_rename_that_no_worker_has_seen(site):
    site.worker.configure(state={"backup": "on"})
    stream = start(site)
    site.kafka.trim(stream.topic)
    site.worker.delete_state()
    rename_column(stream, "v", "w")
    site.worker.define_source(stream.table)
    assert_mentions(site.catch_up(status=1).stderr, "renamed_columns")
    site.worker.define_source(stream.table, renamed_columns="v TO w")
    site.catch_up()
    site.assert_correct()


def test_a_backup_outlasts_a_longer_list_of_topics(site):
    site.worker.configure(state={"backup": "on"})
    stream = site.source(ITEMS)
    site.worker.define_source(ITEMS, topic=[stream.topic, f"{stream.topic}_2"])
    site.table("copy", "SELECT * FROM items")
    stream.insert(*ROWS)
    site.catch_up()
    site.kafka.trim(stream.topic)
    site.worker.delete_state()
    site.worker.define_source(ITEMS, topic=f"^{stream.topic}(_.)?$")
    stream.delete(ROWS[0])
    site.catch_up()
    site.assert_correct()


def test_an_avro_event_with_both_names_is_in_doubt(replay):
    fields = [{"name": name, "type": "int"} for name in ("id", "v", "next")]
    row = {"type": "record", "name": "Value", "fields": fields}
    fields = [{"name": "after", "type": row}, {"name": "op", "type": "string"}]
    events = io.BytesIO()
    fastavro.writer(
        events,
        {"type": "record", "name": "Envelope", "fields": fields},
        [{"after": {"id": 1, "v": 2, "next": 3}, "op": "c"}],
    )
    definitions = (
        "CREATE SOURCE items (id int PRIMARY KEY, v int) WITH (renamed_columns = 'next TO v');"
        "CREATE DYNAMIC TABLE t AS SELECT v FROM items"
    )
    done = replay.run(definitions, {"items": events.getvalue()}, status=1)
    assert_mentions(done.stderr, 'column "v"', "renamed")
