"""Tests that `freshet init` follows a connector's settings, and that --fix corrects them."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from rig.process import HOST, free_port, wait_until
from support.compare import assert_mentions, assert_same_rows
from support.projects import Project, connector_of

JSON = "org.apache.kafka.connect.json.JsonConverter"
LOSSY = "CREATE TABLE t (id int PRIMARY KEY, n numeric, span interval, note text DEFAULT 'x')"


class OldConnect(BaseHTTPRequestHandler):
    """Serves one connector as Kafka Connect did before it had PATCH."""

    def do_GET(self):
        self.reply(200, {"name": "c", "config": {**self.server.settings, **self.server.hidden}})

    def do_PATCH(self):
        self.body()
        self.reply(405, {})

    def do_PUT(self):
        settings = self.body()
        if self.server.refuses:
            self.reply(400, {"message": f"invalid: {settings}"})
        else:
            self.server.settings = settings
            self.reply(200, {"name": "c", "config": settings})

    def body(self):
        return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

    def reply(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_arguments):
        pass


@pytest.fixture
def server():
    with HTTPServer((HOST, 0), OldConnect) as server:
        server.hidden, server.refuses = {}, False
        server.url = f"http://me:hush2@{HOST}:{server.server_port}/connectors/c"
        thread = threading.Thread(target=server.serve_forever, args=(0.02,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


@pytest.fixture
def project(freshet, tmp_path):
    return Project(freshet, tmp_path / "new")


def test_the_connectors_settings_are_followed(database, server, project):
    database.execute("""
        CREATE TABLE plain (id int PRIMARY KEY, secret text, n numeric(6,2));
        CREATE TABLE cards (id int PRIMARY KEY, number text);
        CREATE TABLE shard_1 (id int PRIMARY KEY); CREATE TABLE shard_2 (id int PRIMARY KEY);
        CREATE TABLE unwanted (id int PRIMARY KEY);
    """)
    server.settings = before = connector_of(
        database,
        database_password="hush1",
        table_include_list=r"public\.PLAIN, public.(?:cards|shard_\d+)",
        column_exclude_list=r".*\.secret",
        column_mask_with_4_chars="public.cards.number",
        decimal_handling_mode="string",
        provide_transaction_metadata="true",
        heartbeat_interval_ms="600000",
        transforms="shards, rename, flat",
        transforms_shards_type="io.debezium.transforms.ByLogicalTableRouter",
        transforms_shards_topic_regex=r"(.*)shard_\d+",
        transforms_shards_topic_replacement="$1shards",
        transforms_rename_type="org.apache.kafka.connect.transforms.RegexRouter",
        transforms_rename_regex=r"p\.public\.(?<table>.*)",
        transforms_rename_replacement="cdc-${table}",
        transforms_rename_predicate="cards",
        transforms_rename_negate="true",
        predicates_cards_type="org.apache.kafka.connect.transforms.predicates.TopicNameMatches",
        predicates_cards_pattern=".*cards",
        transforms_flat_type="io.debezium.transforms.ExtractNewRecordState",
        transforms_flat_add_fields="transaction.id,transaction.data_collection_order",
    )
    run = project.init("--connector", f"{server.url}/config")
    sources = project.sources()
    assert {name: (source["topic"], source["key"]) for name, source in sources.items()} == {
        "plain": ("cdc-plain", ["id"]),
        "cards": ("p.public.cards", ["id"]),
        "cdc_shards": ("cdc-shards", ["id", "__source_table"]),
    }
    assert [column["name"] for column in sources["plain"]["columns"]] == ["id", "n"]
    assert_mentions(project.text("plain.conf"), 'envelope = "flat"', 'decimal_handling = "string"')
    assert 'reconcile = "off"' in project.text("cards.conf")
    assert "reconcile" not in project.text("plain.conf")
    assert_mentions(
        project.file.read_text(),
        '"p.transaction"',
        '"__debezium-heartbeat.p"',
        "max_silence",
        f"me:${{env:CONNECT_PASSWORD}}@{HOST}",
        f"dbname={database.name}",
    )
    assert "hush" not in project.text() + run.stdout + run.stderr
    assert server.settings is before


def test_settings_in_a_file_and_placeholders_in_a_url(database, server, project, monkeypatch):
    database.execute(LOSSY)
    server.settings = connector_of(database, database_password="hush1")
    monkeypatch.setenv("MINE", "hush2")
    project.init("--connector", server.url.replace("hush2", "${env:MINE}"))
    assert "me:${env:MINE}@" in project.file.read_text()

    file = project.folder / "c.json"
    text = json.dumps(server.settings, indent=2)
    file.write_text(f"\ufeff{text}", newline="\r\n")
    project.init("--connector", file)
    file.write_text(text.replace('"hush1"', "hush1"))
    refused = project.init("--connector", file, status=2)
    assert_mentions(refused.stderr, "c.json:10: invalid JSON")
    assert "hush" not in refused.stderr


CONTENT = {"skipped.operations": "none", "value.converter.replace.null.with.default": "false"}
INTERVALS = {"interval.handling.mode": "string"}


@pytest.mark.parametrize(
    ("settings", "more_sql", "changes"),
    [
        ({"value_converter": JSON}, "", CONTENT | INTERVALS | {"decimal.handling.mode": "string"}),
        ({"value_converter": JSON}, "CREATE TABLE k (n numeric PRIMARY KEY)", CONTENT | INTERVALS),
        (
            {"value_converter": JSON, "value_converter_schemas_enable": "false"},
            "",
            CONTENT | INTERVALS,
        ),
        (
            {"value_converter": "io.confluent.connect.avro.AvroConverter"},
            "",
            {"skipped.operations": "none", "value.converter.ignore.default.for.nullables": "true"},
        ),
        ({}, "", {"skipped.operations": "none"}),
    ],
    ids=["schemas", "decimal key", "no schemas", "avro", "unknown converter"],
)
def test_fix_changes_only_what_is_safe(database, server, project, settings, more_sql, changes):
    database.execute(f"{LOSSY}; {more_sql}")
    server.settings = before = connector_of(database, database_password="hush1", **settings)
    run = project.init("--connector", server.url, "--fix", "t")
    assert server.settings == before | changes
    assert_mentions(run.stdout, *changes, "decimal.handling.mode")
    assert "hush" not in project.text() + run.stdout + run.stderr


def test_fix_fails_without_harm(database, server, project, tmp_path):
    database.execute(LOSSY)
    server.settings = before = connector_of(database, database_password="hush1")
    fix = ["--connector", server.url, "--fix"]
    server.hidden = {"database.password": "********"}
    assert_mentions(project.init(*fix, status=1).stderr, "hides the value of database.password")
    server.hidden, server.refuses = {}, True
    refused = project.init(*fix, status=1)
    assert_mentions(refused.stderr, "HTTP 400")
    assert "hush" not in refused.stdout + refused.stderr
    server.refuses = False
    assert_mentions(project.init(*fix, "absent", status=1).stderr, 'no table "absent"')
    (tmp_path / "c.json").write_text(json.dumps(before))
    project.init("--connector", tmp_path / "c.json", "--fix", status=2)
    assert server.settings is before

    server.settings = before | {"database.port": str(free_port())}
    assert_mentions(project.init(*fix[:2], status=1).stderr, "--from")
    assert_mentions(project.init(*fix).stderr, "no files are written")
    assert server.settings["skipped.operations"] == "none"
    assert not project.file.exists()


def test_old_and_new_events_are_read_after_a_fix(site, connect, project):
    upstream, name = site.oracle, site.name
    upstream.execute(f"{LOSSY}; INSERT INTO t VALUES (1, 12.5, '2 hours', 'old')")
    with connect.capturing(upstream, name, {"database.password": "hush"}):
        connect.await_events(name, "t", 1)
        before, sender = connect.settings(name), "SELECT active_pid FROM pg_replication_slots"
        sender += f" WHERE slot_name = '{name}' AND active"
        old_sender = upstream.rows(sender)
        places = ["--brokers", site.kafka.brokers, "--target", site.target.conninfo]
        project.init("--connector", connect.url(name), *places, "--fix")
        assert before.items() < connect.settings(name).items()
        wait_until(lambda: upstream.rows(sender) not in ([], old_sender), "a restart")
        upstream.execute("INSERT INTO t VALUES (2, 'NaN', '1 mon 2 days', NULL)")
        connect.await_events(name, "t", 2)
        assert "changed 0 settings" in project.command("init", "--fix").stdout

    # The events alone must give the right rows.
    events = project.folder / "events"
    project.define({"copy": "SELECT * FROM t"})
    project.command("record", "t", "-o", events)
    with upstream.connect() as connection, connection.cursor() as cursor:
        copy_out = "COPY t TO STDOUT (FORMAT csv, HEADER)"
        with cursor.copy(copy_out) as copy:
            expected = b"".join(copy).decode()
    replayed = project.command("replay", "--input", f"t={events}/t.jsonl", "--format", "csv")
    assert_same_rows(
        *([(line,) for line in text.split("\n")] for text in (replayed.stdout, expected))
    )
