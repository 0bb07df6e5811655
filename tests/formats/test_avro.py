"""Tests Avro from the real converter and registry, in each framing, and from container files."""

import base64
import io
import json
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fastavro
import pytest

from rig.apicurio import FRAMINGS
from rig.events import Table
from rig.kafka import Record
from rig.process import HOST
from support.certificates import make_certificate
from support.compare import assert_mentions, assert_same_rows
from support.tables import ITEMS


def record(name, /, **types):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": field, "type": kind} for field, kind in types.items()],
    }


ROW = record("Value", id="int", g=["null", "string"], v=["null", "int"])
ENVELOPE = record("Envelope", before=["null", ROW], after=["null", "Value"], op="string")


def creation(n):
    row = {"id": n, "g": "é" * (n % 40), "v": n * -7919 if n % 3 else None}
    return {"before": None, "after": row, "op": "c"}


def test_each_framing_of_the_real_converter(site, connect, apicurio):
    upstream = site.oracle
    site.table("copy", "SELECT * FROM items")
    for name in FRAMINGS:
        prefix = f"{site.name}_{name}"
        upstream.execute(f"DROP TABLE IF EXISTS items; {ITEMS.create_sql}")
        upstream.execute("INSERT INTO items VALUES (1, 'a', 1), (2, 'b', NULL)")
        with connect.capturing(upstream, prefix, apicurio.converter(name)):
            upstream.execute("DELETE FROM items WHERE id = 1; UPDATE items SET v = 3")
            upstream.execute("ALTER TABLE items ADD extra date; INSERT INTO items VALUES (4, '日')")
            connect.await_events(prefix, "items", 6)

        url = apicurio.confluent_url if name == "content_4" else apicurio.url
        site.worker.configure(kafka={"schema_registry": url})
        site.worker.define_source(ITEMS, topic=f"{prefix}.public.items")
        # With references, the converter goes on writing the old schema.
        assert_mentions(site.catch_up().stderr, "built", "" if name == "references" else "extra")
        assert_same_rows(site.rows("copy"), upstream.rows("SELECT id, g, v FROM items"), name)


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy"])
def test_a_container_file_gives_what_avro_c_reads(replay, tmp_path, codec):
    plain, packed = tmp_path / "plain.avro", tmp_path / "packed.avro"
    with plain.open("wb") as out:
        fastavro.writer(out, ENVELOPE, map(creation, range(3000)), sync_interval=4000)
    subprocess.run(["avromod", f"--codec={codec}", plain, packed], check=True)
    lines = subprocess.run(["avrocat", packed], check=True, capture_output=True).stdout.splitlines()
    rows = [json.loads(line)["after"]["Value"] for line in lines]
    expected = [(r["id"], r["g"]["string"], r["v"] and r["v"]["int"]) for r in rows]
    assert len(expected) == 3000
    assert_same_rows(replay.rows(ITEMS, "SELECT * FROM items", packed.read_bytes()), expected)

    definitions = f"{ITEMS.create_sql} CREATE DYNAMIC TABLE t AS SELECT count(*) FROM items;"
    cut = replay.run(definitions, {"items": packed.read_bytes()[:-30]}, status=1)
    assert_mentions(cut.stderr, "items.events")


class Registry(BaseHTTPRequestHandler):
    """A mock of Confluent's registry API. It has one schema, and the answers in `routes`."""

    def do_GET(self):
        status, body = 200, {"schema": json.dumps(ENVELOPE)}
        if self.server.is_down:
            status, body = 503, {}
        elif self.headers["Authorization"] != self.server.login:
            status, body = 401, {"error_code": 401}
        elif self.path in self.server.routes:
            status, body = self.server.routes[self.path]
        elif self.path.partition("?")[0] != "/schemas/ids/7":
            status, body = 404, {"error_code": 40403, "message": "Schema not found"}
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_arguments):
        pass


@pytest.fixture
def registry(site, tmp_path):
    certificate, key = make_certificate(tmp_path)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with ThreadingHTTPServer((HOST, 0), Registry) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.is_down, server.login, server.routes = False, None, {}
        threading.Thread(target=server.serve_forever).start()
        url = f"https://{HOST}:{server.server_port}"
        site.worker.configure(
            kafka={"schema_registry": url}, registry={"ca_file": str(certificate)}
        )
        yield server
        server.shutdown()


def message(number, schema_id=7, schema=ENVELOPE):
    datum = io.BytesIO()
    fastavro.schemaless_writer(datum, schema, creation(number))
    return Record(None, b"\0" + schema_id.to_bytes(4) + datum.getvalue())


def send(site, stream, number, schema_id=7):
    site.kafka.send(stream.topic, [message(number, schema_id)])


def test_a_backlog_that_waits_for_a_schema_holds_up_no_other_topic(site, registry):
    """The backlog is decoded on several threads, and a new schema id comes in the middle of it."""
    stream = site.source(ITEMS, errors_tolerance="all")
    other = site.source(Table("others", ITEMS.columns, ITEMS.key))
    site.table("totals", "SELECT count(*) AS n, sum(id) AS ids, sum(v) AS total FROM items")
    site.table("other_ids", "SELECT id FROM others")
    site.worker.configure(threads=7)
    registry.routes = {f"/schemas/ids/9?subject={stream.topic}-value": (503, {})}
    parsed, first_new, bad = fastavro.parse_schema(ENVELOPE), 15000, 21000
    backlog = [message(n, 7 if n < first_new else 9, parsed) for n in range(30000)]
    backlog[bad] = Record(None, backlog[bad].value[:-1])
    site.kafka.send(stream.topic, backlog)

    run = site.worker.start()
    run.wait_until(lambda: f"offset {first_new}: the schema registry" in run.stderr, "the outage")
    other.insert((1, "a", 1))
    site.publish(run, other, "other_ids")
    registry.routes = dict.fromkeys(registry.routes, (200, {"schema": json.dumps(ENVELOPE)}))
    site.publish(run, stream, "totals")
    run.stop()

    stream.rows = [tuple(creation(n)["after"].values()) for n in range(len(backlog)) if n != bad]
    site.assert_correct()
    assert run.stderr.count("skipped an event") == 1
    replayed = site.worker.command("replay", "--from", "beginning", "--format", "json")
    assert_same_rows(json.loads(replayed.stdout)["totals"]["rows"], site.rows("totals"))
    assert_mentions(replayed.stderr, f"offset {bad}:")


def test_an_outage_is_a_retry_and_the_cache_outlasts_it(site, registry):
    stream = site.source(ITEMS, errors_tolerance="all")
    site.table("ids", "SELECT id FROM items")
    registry.is_down = True
    send(site, stream, 1)
    run = site.worker.start()
    run.wait_until(lambda: "503" in run.stderr, "word of the outage")
    registry.is_down = False
    site.publish(run, stream, "ids")
    run.stop()

    registry.is_down = True
    send(site, stream, 2)
    site.catch_up()
    assert sorted(site.rows("ids")) == [("1",), ("2",)]
    assert site.target.rows("TABLE freshet.errors") == []

    registry.is_down = False
    send(site, stream, 3, schema_id=8)
    site.catch_up()
    assert_mentions(site.target.value("SELECT message FROM freshet.errors"), "8")


def test_an_id_is_looked_up_in_the_context_of_its_subject(site, registry):
    """In another context, id 7 has `v` and `id` swapped, and would decode without an error."""
    swapped = record("Value", v="int", g=["null", "string"], id=["null", "int"])
    envelope = record("Envelope", before=["null", "Value"], after=["null", "Value"], op="string")
    tables = [Table(name, ITEMS.columns, ITEMS.key) for name in ("plain", "linked", "denied")]
    streams = [site.source(table) for table in tables]
    _, linked, denied = (f"/schemas/ids/7?subject={stream.topic}-value" for stream in streams)
    reference = {"name": "Value", "subject": "row", "version": 1}
    found = {"subject": ":.far:x", "schema": json.dumps(envelope), "references": [reference]}
    registry.routes = {
        linked: (200, found),
        "/subjects/%3A.far%3Arow/versions/1": (200, {"schema": json.dumps(swapped)}),
        denied: (404, {"error_code": 40401}),
    }
    for table in tables:
        site.table(f"{table.name}_ids", f"SELECT id FROM {table.name}")
    for number, registry.is_down in ((1, False), (2, True)):
        for stream in streams:
            send(site, stream, number)
        site.catch_up()
    assert sorted(site.rows("plain_ids")) == sorted(site.rows("denied_ids")) == [("1",), ("2",)]
    assert sorted(site.rows("linked_ids")) == [("-15838",), ("-7919",)]


def test_a_schema_that_was_cached_without_its_subject_serves_in_an_outage(site, registry, tmp_path):
    stream = site.source(ITEMS)
    site.table("ids", "SELECT id FROM items")
    send(site, stream, 1)
    site.catch_up()
    (cached,) = tmp_path.rglob("id-7-*.json")
    old = cached.rename(cached.with_name("id-7.json"))
    for number, registry.is_down in ((2, True), (3, False)):
        send(site, stream, number)
        site.catch_up()
    assert len(site.rows("ids")) == 3
    assert (cached.exists(), old.exists()) == (True, False)


@pytest.mark.parametrize(
    ("settings", "login"),
    [
        ({"user": "me", "password": "hush:1"}, "Basic " + base64.b64encode(b"me:hush:1").decode()),
        ({"token": "hush"}, "Bearer hush"),
    ],
)
def test_logins(site, registry, settings, login):
    stream = site.source(ITEMS)
    site.table("ids", "SELECT id FROM items")
    site.worker.configure(registry=settings)
    registry.login = "another"
    send(site, stream, 1)
    run = site.worker.start()
    run.wait_until(lambda: "401" in run.stderr, "word of the refusal")
    registry.login = login
    site.publish(run, stream, "ids")
    assert "hush" not in run.stderr
