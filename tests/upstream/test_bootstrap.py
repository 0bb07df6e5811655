"""Tests bootstraps and `verify --against` for MariaDB, and for a source with several topics."""

import json
import random

from rig.events import Table
from rig.mariadb import MariaDB
from rig.process import HOST, wait_until
from support.background import repeating
from support.compare import assert_mentions, assert_same_rows, difference
from support.event_log import EventLog

TABLES = (Table("items", {"id": "int", "v": "int"}, ("id",)), Table("log", {"v": "int"}, ()))


def test_mariadb_is_bootstrapped_under_live_writes(site, connect, scratch):
    name, rng = site.name, random.Random(1)
    for table in TABLES:
        site.worker.define_source(table, topic=f"{name}.{name}.{table.name}")
        site.worker.define_table(f"{table.name}_copy", f"SELECT * FROM {table.name}")

    def write(_connection):
        changes = (
            f"REPLACE INTO items VALUES ({rng.randrange(2000)}, {n}); INSERT INTO log VALUES ({n});"
            f"DELETE FROM items WHERE id = {rng.randrange(2000)}; DELETE FROM log LIMIT 1;"
            "DO sleep(0.003);"
            for n in rng.sample(range(100), 30)
        )
        server.execute(f"USE {name}; {''.join(changes)}")

    def differences():
        return [
            difference(
                site.rows(f"{table.name}_copy"),
                [
                    tuple(line.split("\t"))
                    for line in server.execute(f"SELECT * FROM {name}.{table.name}").splitlines()
                ],
            )
            for table in TABLES
        ]

    with MariaDB(scratch / "mariadb-bootstrap") as server:
        server.execute(
            f"CREATE DATABASE {name}; USE {name}; {''.join(t.create_sql for t in TABLES)}"
            "INSERT INTO items SELECT seq, 0 FROM seq_1_to_2000;"
            "INSERT INTO log SELECT v FROM items;"
            "CREATE USER reader@localhost IDENTIFIED BY 'hush';"
            f"GRANT SELECT ON {name}.* TO reader@localhost"
        )
        url = f"mysql://reader:hush@{HOST}:{server.port}"
        with connect.capturing_mariadb(server, name):
            with repeating(None, write):
                wait_until(
                    lambda: site.kafka.end_offsets(f"{name}.{name}.log").get(0, 0) > 2000,
                    "streamed events",
                )
                for table in TABLES:
                    site.kafka.trim(f"{name}.{name}.{table.name}")
                run = site.worker.serve()
                for table in TABLES:
                    site.await_source(run, table.name, "incomplete")
                    site.worker.command("source", "bootstrap", table.name, "--from", url)
                site.await_table(run, "log_copy", "running")
            run.wait_until(lambda: not any(differences()), "the upstream's rows")
            site.worker.command("verify", "--against", url)

            server.execute(f"SET sql_log_bin = 0; INSERT INTO {name}.items VALUES (-1, 5)")
            verify = ("verify", "--json", "--settle", "100 ms", "--against", url)
            report = json.loads(site.worker.command(*verify, status=1).stdout)
    assert sorted(source["verdict"] for source in report["sources"]) == ["different", "equal"]
    assert "hush" not in run.stderr


def test_shards_are_bootstrapped_from_the_workers_upstream_setting(site):
    mood = "CREATE TYPE mood AS ENUM ('sad', 'glad');"
    columns = "id int PRIMARY KEY, m mood, twice int GENERATED ALWAYS AS (id * 2) STORED"
    site.oracle.execute(
        f"{mood} CREATE TABLE t_1 ({columns}); CREATE TABLE t_2 ({columns});"
        "INSERT INTO t_1 VALUES (1, 'sad'); INSERT INTO t_2 VALUES (1, 'glad'), (2, 'glad')"
    )
    (site.worker.definitions / "t.sql").write_text(
        f"{mood} CREATE SOURCE t ({columns}, __source_table text)"
        f"WITH (topic = '^{site.name}x?\\.public\\.t_')"
    )
    site.worker.define_table("copy", "SELECT * FROM t")
    log = EventLog(site.name)
    log.insert("t_1", {"id": 9, "m": "sad"})
    log.insert("t_2", {"id": 8, "m": "sad"})
    log.send_to(site.kafka)
    bootstrap = ("source", "bootstrap", "t")
    assert_mentions(site.worker.command(*bootstrap, status=2).stderr, "--from", "upstream")

    upstream = {"conninfo": site.oracle.conninfo, "topic_prefix": site.name}
    site.worker.configure(upstream={**upstream, "reconcile_every": "never"})
    said = site.worker.command(*bootstrap, status=2).stderr
    assert_mentions(said, "same declared primary key", "__source_table")
    site.oracle.execute("DELETE FROM t_2 WHERE id = 1")
    site.worker.command(*bootstrap)
    site.catch_up()
    assert_same_rows(site.rows("copy"), [("1", "sad", "2", "t_1"), ("2", "glad", "4", "t_2")])

    site.kafka.create_topic(f"{site.name}x.public.t_3")
    assert_mentions(site.worker.command(*bootstrap, status=2).stderr, "x.public.t_3")
