"""What format version 1 stored opens whole, and a newer version is refused.

The fixtures in stored/ never change once released. FRESHET_STORE=1 writes those of a new version.
"""

import json
import os
import subprocess
import tarfile
from base64 import b64decode, b64encode
from pathlib import Path

import pytest

from rig import catalog
from rig.events import Table
from rig.kafka import Kafka, Record
from rig.postgres import BIN
from support.compare import assert_mentions, assert_same_rows
from support.tables import ITEMS, TOTALS

STORED = Path(__file__).parent / "stored" / "1"
LOG = Table("log", {"g": "text", "price": "numeric", "at": "timestamptz", "tags": "text[]"})
BY_DAY = "SELECT at::date AS day, sum(price), max(tags) FROM log GROUP BY 1"
TOP = "SELECT id, v FROM items ORDER BY v DESC, id LIMIT 3"
BACKUPS = ["stored-backup-items", "stored-backup-log"]


@pytest.fixture(scope="module")
def kafka(scratch):
    """The fixtures name their topics, so they get a broker of their own."""
    with Kafka(scratch / "kafka-stored") as server:
        yield server


def define(site):
    site.name = "stored"
    site.worker.configure(name="stored", kafka={"topic_prefix": "stored"}, state={"backup": "on"})
    items, log = site.source(ITEMS), site.source(LOG)
    site.table("totals", TOTALS)
    site.table("by_day", BY_DAY, partition_by="day")
    items.insert(*((n, f"g{n % 3}", n * 7 % 11) for n in range(20)))
    items.delete(items.rows[4])
    log.insert(*[("a", "1.5", "2024-02-29 12:00:00+00", "{x,NULL}")] * 2)
    site.send()
    return items, log


def store(site):
    run = site.serve()
    site.worker.sql(f"CREATE DYNAMIC TABLE top WITH (freshness = '100 ms') AS {TOP}")
    run.stop()
    site.catch_up()
    STORED.mkdir(parents=True, exist_ok=True)
    with tarfile.open(STORED / "state.tar.gz", "w:gz") as archive:
        archive.add(site.worker.state, ".")
    with (STORED / "target.dump").open("wb") as file:
        subprocess.run([BIN / "pg_dump", "-Fc", site.target.conninfo], stdout=file, check=True)
    backups = {
        topic: [
            [part and b64encode(part).decode() for part in record[:2]]
            for record in site.kafka.read_all(topic)
        ]
        for topic in BACKUPS
    }
    (STORED / "backups.json").write_text(json.dumps(backups) + "\n")
    site.worker.command("record", "items", "-o", STORED)
    site.worker.command("record", "items", "--mirror", "-o", STORED)


def test_the_state_the_catalog_and_the_backups(site):
    """The topics are trimmed, so the rows can come only from what was stored."""
    items, log = define(site)
    if os.environ.get("FRESHET_STORE"):
        store(site)
        pytest.exit("stored", 0)
    with tarfile.open(STORED / "state.tar.gz") as archive:
        archive.extractall(site.worker.state)
    subprocess.run(
        [BIN / "pg_restore", "-d", site.target.conninfo, STORED / "target.dump"], check=True
    )
    for stream in (items, log):
        site.kafka.trim(stream.topic)

    def change_and_check(row):
        items.update(items.rows[0], row)
        log.delete(log.rows[0])
        run = site.catch_up()
        site.assert_correct()
        assert_same_rows(site.rows("top"), site.oracle.rows(TOP))
        assert catalog.has_published(site.target, "top", site.kafka.end_offsets(items.topic))
        return run.stderr

    site.worker.configure(state={"backup": "off"})
    change_and_check((0, "moved", 100))

    (site.worker.state / "FORMAT").write_text("freshet state 2\n")
    assert_mentions(site.catch_up(status=1).stderr, "format 2")
    site.worker.delete_state()
    site.worker.configure(state={"backup": "on"})
    for topic, records in json.loads((STORED / "backups.json").read_text()).items():
        site.kafka.create_topic(topic, cleanup_policy="compact")
        site.kafka.send(topic, [Record(*(part and b64decode(part) for part in r)) for r in records])
    assert_mentions(change_and_check((0, "again", 3)), "restoring")


@pytest.mark.parametrize(
    "option", ["--input=items=items.jsonl", "--initial=items=items.rows.jsonl"]
)
def test_recordings(replay, option):
    flag, _, file = option.rpartition("=")
    definitions = f"{ITEMS.create_sql} CREATE DYNAMIC TABLE t AS SELECT count(*), sum(v) FROM items"
    run = replay.run(definitions, {}, f"{flag}={STORED / file}", "--format", "csv")
    assert run.stdout.split() == ["count,sum", f"19,{sum(n * 7 % 11 for n in range(20) if n != 4)}"]
