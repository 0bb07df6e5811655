"""PgBouncer in transaction mode, in front of a rig's PostgreSQL."""

from collections.abc import Sequence
from pathlib import Path

import psycopg

from rig.postgres import Database, Postgres
from rig.process import HOST, Server


class PgBouncer(Server):
    """Uses its server connections round-robin, so a client seldom gets the same one twice."""

    user = Postgres.user  # like PostgreSQL, it refuses to run as root

    def __init__(self, folder: Path, postgres: Postgres) -> None:
        super().__init__(folder)
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host={HOST} port={postgres.port} user=postgres\n"
            f"[pgbouncer]\nlisten_addr = {HOST}\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\nserver_round_robin = 1\n"
        )

    def command(self) -> Sequence[str | Path]:
        return ["/usr/sbin/pgbouncer", "pgbouncer.ini"]

    def is_ready(self) -> bool:
        try:
            Database(self.port, "postgres").connect(options="").close()
        except psycopg.OperationalError:
            return False
        return True

    def pool(self, database: Database) -> Database:
        return Database(self.port, database.name)
