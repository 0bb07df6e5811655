"""Tests what `freshet init` makes of a MariaDB server with several databases."""

import json

from rig.mariadb import MariaDB
from rig.process import HOST
from support.compare import assert_mentions
from support.projects import Project

DATABASES = """
SET GLOBAL sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES';
CREATE DATABASE a; CREATE DATABASE b; CREATE DATABASE unwanted;
CREATE TABLE a.pets (id int unsigned PRIMARY KEY); CREATE VIEW a.seen AS SELECT 1;
CREATE TABLE a.Vets (Day date, Id bigint unsigned, PRIMARY KEY (Id, Day), note text DEFAULT 'a''b');
CREATE TABLE b.pets (id int PRIMARY KEY, kind enum('a\\\\b', 'é', ''), address inet6);
CREATE TABLE b.past (id int PRIMARY KEY) WITH SYSTEM VERSIONING;
CREATE TABLE unwanted.t (id int PRIMARY KEY);
"""


def test_the_connector_names_the_server_and_its_databases(freshet, scratch, tmp_path):
    project, file = Project(freshet, tmp_path / "new"), tmp_path / "connector.json"
    with MariaDB(scratch / "mariadb-init") as server:
        server.execute(DATABASES)
        settings = {
            "connector.class": "io.debezium.connector.mariadb.MariaDbConnector",
            "database.hostname": HOST,
            "database.port": server.port,
            "database.user": "root",
            "database.include.list": "a,b",
            "topic.prefix": "x",
        }
        file.write_text(json.dumps(settings))
        run = project.init("--connector", file)
    assert {name: (each["topic"], each["key"]) for name, each in project.sources().items()} == {
        "a.pets": ("x.a.pets", ["id"]),
        "b.pets": ("x.b.pets", ["id"]),
        "vets": ("x.a.Vets", ["id", "day"]),
    }
    assert_mentions(run.stderr, "system-versioned", '"address" is left out')
    assert_mentions(
        project.text(),
        "ENUM ('a\\b', 'é', '')",
        "note citext DEFAULT 'a''b'",
        "id bigint PRIMARY KEY",
        '"id unsigned"',
    )
