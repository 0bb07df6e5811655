"""Tests a real MariaDB as a source, read through Debezium with its default settings."""

from rig.events import Table
from rig.freshet import Worker
from rig.mariadb import MariaDB
from rig.process import HOST, wait_until
from support.compare import assert_same_rows
from support.mariadb_types import COLUMNS, NAMES, PROPAGATED, insert, rows_from


def test_every_type_arrives(connect, kafka, database, freshet, scratch, tmp_path):
    name, old, new = database.name, rows_from(1), rows_from(100)
    topic = f"{name}.{name}.Every_Type"
    columns = ", ".join(f"{column.upper()} {kind} NULL" for kind, column in NAMES.items())
    with MariaDB(scratch / "mariadb") as server:
        server.execute(
            f"CREATE DATABASE {name}; USE {name}; "
            f"CREATE TABLE Every_Type (ID int PRIMARY KEY, {columns}); "
            + insert(old + rows_from(50)[:1])
        )
        named = ",".join(f".*\\.{NAMES[kind].upper()}" for kind in PROPAGATED)
        with connect.capturing_mariadb(server, name, {"column.propagate.source.type": named}):
            server.execute(
                f"USE {name}; {insert(new)} ALTER TABLE Every_Type ADD later int; "
                "UPDATE Every_Type SET ID = 51 WHERE ID = 50; DELETE FROM Every_Type WHERE ID = 51"
            )
            count = len(old) + len(new) + 6
            wait_until(lambda: kafka.end_offsets(topic).get(0) == count, "the events")

        declared = {"id": "int", **{NAMES[kind]: ours for kind, ours, _ in COLUMNS}}
        worker = Worker(freshet, tmp_path / "worker", name, kafka.brokers, database.conninfo)
        worker.define_source(
            Table("every_type", declared, ("id",)),
            topic=topic,
            invalid_text="replace",
            column_encodings=f"{NAMES['bigint unsigned']} unsigned",
        )
        worker.define_table("copied", "SELECT * FROM every_type")
        worker.catch_up()

        expected = [[text for _, text in row] for row in old + new]
        assert_same_rows(database.rows("SELECT * FROM copied"), expected)
        assert database.value("SELECT drift FROM freshet.sources") == 'not declared: "later"'

        worker.command("verify", "--against", f"mariadb://root@{HOST}:{server.port}")
