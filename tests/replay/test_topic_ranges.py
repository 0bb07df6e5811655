"""Tests `freshet replay` over ranges of the live topics, and `freshet record`."""

import json
import time
from datetime import UTC, datetime

import pytest

from rig.events import Table
from support.compare import assert_mentions, assert_same_rows
from support.tables import ITEMS, TOTALS


@pytest.fixture
def stream(site):
    """A stream whose first ten events are already in Kafka."""
    made = site.source(ITEMS, schemas=True)
    site.table("totals", TOTALS)
    made.insert(*((n, f"g{n % 3}", n) for n in range(10)))
    site.send()
    return made


def change(site, stream):
    stream.update(stream.rows[1], (1, None, 100))
    stream.delete(stream.rows[2])
    stream.insert((50, 'a,"b"\n', None))
    site.send()


def answer(site, stream):
    stream.copy_to(site.oracle)
    return site.oracle.rows(TOTALS)


def rows_of(run):
    return json.loads(run.stdout)["totals"]["rows"]


def replayed(site, *arguments):
    return rows_of(site.worker.command("replay", "--format", "json", *arguments))


def test_a_range_by_offset_or_by_time(site, stream):
    early = answer(site, stream)
    time.sleep(0.01)  # no event may share the millisecond of `between`
    between = datetime.now(UTC).isoformat()
    time.sleep(0.01)
    change(site, stream)
    middle = f"{stream.topic}:0:10"
    assert_same_rows(replayed(site, "--from", "beginning"), answer(site, stream))
    for bound in (middle, between):
        assert_same_rows(replayed(site, "--to", bound), early)
        refused = site.worker.command("replay", "--from", bound, status=1)
        assert_mentions(refused.stderr, "mid-topic", "--initial", "--partial")
    stream.rows = [row for row in stream.rows if row[0] in (1, 50)]
    assert_same_rows(replayed(site, "--from", middle, "--partial"), answer(site, stream))
    for bad in ("yesterdayish", "other:0:1", f"{stream.topic}:0:-1"):
        assert_mentions(site.worker.command("replay", "--from", bad, status=2).stderr, "--from")


def test_recordings_replay_with_no_server(site, stream, freshet, tmp_path):
    run = site.serve()
    run.stop()
    run = site.serve()
    site.worker.command("record", "items", "--mirror", "-o", tmp_path)
    change(site, stream)
    site.worker.command("record", "items", "-o", tmp_path / "all")
    site.worker.command("record", "items", "--from", f"{stream.topic}:0:8", "-o", tmp_path)
    rows, events = tmp_path / "items.rows.jsonl", tmp_path / "items.jsonl"

    def offline(*arguments, status=0):
        return freshet.run(
            "replay", site.worker.definitions, "--format", "json", *arguments, status=status
        )

    expected = answer(site, stream)
    assert_same_rows(rows_of(offline("--input", f"items={tmp_path}/all/items.jsonl")), expected)
    both = offline("--initial", f"items={rows}", "--input", f"items={events}")
    assert_same_rows(rows_of(both), expected)
    from_middle = ("--from", f"{stream.topic}:0:10", "--initial", f"items={rows}")
    assert_same_rows(replayed(site, *from_middle), expected)
    assert_mentions(offline("--input", f"items={events}", status=1).stderr, "mid-topic")

    events.write_text(events.read_text().replace('recording":3', 'recording":4'))
    assert_mentions(offline("--input", f"items={events}", status=1).stderr, "format version 4")
    site.wait()
    site.assert_correct()
    assert run.is_alive


def test_a_recording_of_avro_needs_no_registry(live, site, apicurio, freshet, tmp_path):
    site.worker.configure(kafka={"schema_registry": apicurio.url})
    site.worker.define_source(ITEMS)
    site.table("totals", TOTALS)
    live.upstream.execute(f"{ITEMS.create_sql} INSERT INTO items VALUES (1, 'é', 1), (2, 'b', 2)")
    live.capture(**apicurio.converter())
    live.upstream.execute("DELETE FROM items WHERE id = 2")
    live.connect.await_events(site.name, "items", 4)
    site.worker.command("record", "items", "-o", tmp_path)
    given = f"items={tmp_path}/items.jsonl"
    run = freshet.run("replay", site.worker.definitions, "--format", "json", "--input", given)
    assert_same_rows(rows_of(run), live.upstream.rows(TOTALS))


def test_expect_compares_by_type_in_any_order(site, stream, tmp_path):
    change(site, stream)
    stream.copy_to(site.oracle)
    query = f"SELECT low, g, n, total FROM ({TOTALS}) AS t ORDER BY g DESC"
    with (
        site.oracle.connect() as connection,
        connection.cursor().copy(f"COPY ({query}) TO STDOUT CSV HEADER") as copy,
    ):
        text = b"".join(copy)
    file = tmp_path / "expected.csv"

    def compare(content, status):
        file.write_bytes(content)
        return site.worker.command("replay", "--to", "end", "--expect", file, status=status)

    for same in (text, b"\xef\xbb\xbf" + text + b"\n", text.replace(b",18\n", b",018\r\n")):
        assert_mentions(compare(same, 0).stdout, "as expected")
    different = compare(text.replace(b",18\n", b",19\n"), 1).stdout
    assert_mentions(different, "1 missing, 1 extra", "18", "19")
    assert_mentions(compare(text + b"x,y,1,1\n", 2).stderr, "expected.csv:", '"low"')
    assert_mentions(compare(b"g,n\n", 2).stderr, "header", '"total"')


def test_into_a_scratch_schema_with_the_live_ids(site):
    stream = site.source(Table("visits", {"id": "int", "who": "text"}, ("id",)))
    site.table("encoded", "SELECT id, hg_id_encoding_int4(who, 'people') AS person FROM visits")
    site.table("ranked", "SELECT who, count(*) FROM visits WHERE random() < 2 GROUP BY who")
    stream.insert(
        (
            1,
            "zed",
        ),
        (2, "amy"),
    )
    site.catch_up()
    live = {table: sorted(site.rows(table)) for table in ("encoded", "people", "ranked")}
    stream.delete(stream.rows[0])
    stream.insert((3, "new"), (4, "amy"))
    site.send()

    for _ in range(2):
        site.worker.command("replay", "--from", "beginning", "--into", "trial")
    assert {table: sorted(site.rows(table)) for table in live} == live
    assert set(live["people"]) < set(site.rows("trial.people"))
    ids = dict(site.rows("trial.people"))
    assert_same_rows(site.rows("trial.encoded"), [(n, ids[who]) for n, who in stream.rows])
    assert_same_rows(site.rows("trial.ranked"), [("amy", 2), ("new", 1)])
    for taken in ("public", "freshet"):
        refused = site.worker.command("replay", "--to", "end", "--into", taken, status=1)
        assert_mentions(refused.stderr, taken)
