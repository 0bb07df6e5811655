"""Tests opening a mirror of format 1, in which a collation was part of its name and keys.

The fixture in tests/stored/1-collated never changes. The program of that format wrote it, with
FRESHET_STORE_COLLATED=1.
"""

import os
from pathlib import Path

import pytest

from rig.events import Table
from rig.kafka import Kafka
from support.compare import assert_mentions
from support.stored import restore_backups, restore_state_and_target, save_fixture

STORED = Path(__file__).parents[1] / "stored" / "1-collated"
TEXTS = ["", "a", "B", "a b", "a-b", "ab", "10 mg", "10mg", "é", "e\u0301", "日本", "long " * 60]

WORDS = Table("words", {"word": 'text COLLATE "en_US.utf8"', "n": "int"}, ("word",))
NOTES = Table("notes", {"id": 'text COLLATE "C"', "note": 'text COLLATE "sv-x-icu"'}, ("id",))
LOG = Table("log", {"line": 'varchar(9) COLLATE "en_US"'})

# The key has a column of every encoding, so the conversion must skip each one correctly to reach
# the last.
KEY_VALUES = {
    "bigint": [0, -(2**60), 2**40],
    "numeric": ["0", "-123.456", f"{10**70}.5"],
    "double precision": ["0", "-1.5", "NaN"],
    "interval": ["00:00:00", "-02:00:00", "23:00:00"],
    "uuid": [f"{digit * 8}-0000-4000-8000-{digit * 12}" for digit in "07f"],
    "bytea": ["\\x", "\\x0001", "\\xff00"],
    "jsonb": ["[]", '{"a": [1.5, null, true, "x"], "b": {}}', "-2"],
    "text": ["", "a", "é"],
    "int[]": ["{}", "{0,NULL}", "{-70000}"],
    'text[] COLLATE "de-x-icu"': ["{}", '{"",NULL,ä}', "{B}"],
    'char(3) COLLATE "und-x-icu"': ["   ", "a  ", "Abc"],
    'text COLLATE "en_US"': ["", "a b", "Z"],
}
KEY_COLUMNS = {f"k{number}": kind for number, kind in enumerate(KEY_VALUES)}
KEYS = Table("keys", {**KEY_COLUMNS, "n": "int"}, tuple(KEY_COLUMNS))
BACKUPS = [f"collated-backup-{table.name}" for table in (WORDS, NOTES, LOG, KEYS)]


@pytest.fixture(scope="module")
def kafka(scratch):
    """The fixture has fixed topic names, so it gets a broker of its own."""
    with Kafka(scratch / "kafka-collated") as server:
        yield server


def send(site, stream, partition):
    site.kafka.send(
        stream.topic, [record._replace(partition=partition) for record in stream.take()]
    )


def define(site):
    """Defines and fills the sources, and returns their streams.

    It also returns an unsent update that is older than the deletion of its row.
    """
    site.name = "collated"
    site.worker.configure(name=site.name, kafka={"topic_prefix": site.name}, state={"backup": "on"})
    words = site.source(WORDS, partitions=2)
    notes, log, keys = (site.source(table) for table in (NOTES, LOG, KEYS))
    site.table("places", "SELECT word, n, rank() OVER (ORDER BY word) FROM words")
    site.table("by_note", "SELECT note, count(*) FROM notes GROUP BY 1")
    site.table("lines", "SELECT min(line), count(*) FROM log")
    site.table("by_key", "SELECT k0, k9, k10, k11, n FROM keys")
    words.snapshot([(text, 0) for text in (*TEXTS, "gone")])
    late = words.writer.update(("gone", 0), ("gone", 1))
    words.delete(("gone", 0))
    send(site, words, 0)
    notes.insert(*((text, text[:1]) for text in TEXTS))
    log.insert(("a",), ("B",), ("B",), ("B",))
    keys.insert(*((*values, 0) for values in zip(*KEY_VALUES.values(), strict=True)))
    site.send()
    return words, notes, log, keys, late


def store(site):
    site.catch_up()
    save_fixture(site, STORED, BACKUPS)


def test_the_state_and_the_backups(site):
    """The topics are trimmed, so the rows can come only from what was stored."""
    words, notes, log, keys, late = define(site)
    if os.environ.get("FRESHET_STORE_COLLATED"):
        store(site)
        pytest.exit("stored", 0)
    restore_state_and_target(site, STORED)
    for stream in (words, notes, log, keys):
        site.kafka.trim(stream.topic)

    def change_and_check(number):
        """A row that is not found under its new key would stay beside its update."""
        for stream in (words, keys):
            for row in list(stream.rows):
                stream.update(row, (*row[:-1], number))
        send(site, words, 0)
        notes.delete(notes.rows[0])
        log.delete(log.rows[-1])
        run = site.catch_up()
        site.assert_correct()
        return run.stderr

    site.worker.configure(state={"backup": "off"})
    site.kafka.send(words.topic, [record._replace(partition=1) for record in late])
    assert change_and_check(1).count("converting") == len(BACKUPS)

    site.worker.delete_state()
    site.worker.configure(state={"backup": "on"})
    restore_backups(site, STORED)
    assert_mentions(change_and_check(2), "restoring", "converting")

    # The backups have been written anew, with the new keys.
    site.worker.delete_state()
    for stream in (words, notes, log, keys):
        site.kafka.trim(stream.topic)
    logged = change_and_check(3)
    assert "restoring" in logged
    assert "converting" not in logged
