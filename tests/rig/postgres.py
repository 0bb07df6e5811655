"""A private PostgreSQL server, and queries whose answers keep PostgreSQL's text form."""

import itertools
import os
import shutil
import signal
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import psycopg
from psycopg.rows import TupleRow

from rig.process import HOST, RigError, Server

BIN = Path(os.environ.get("FRESHET_PG_BIN", "/usr/lib/postgresql/15/bin"))

Connection = psycopg.Connection[TupleRow]
TextRow = tuple[str | None, ...]


def text_rows(connection: Connection, query: str) -> list[TextRow]:
    result = connection.execute(query.encode()).pgresult
    assert result is not None
    cells = [
        [result.get_value(row, column) for column in range(result.nfields)]
        for row in range(result.ntuples)
    ]
    return [tuple(None if cell is None else cell.decode() for cell in row) for row in cells]


@dataclass(frozen=True)
class Database:
    """Each call makes its own connection, so a Database outlasts a restart of its server."""

    port: int
    name: str

    @property
    def conninfo(self) -> str:
        return f"host={HOST} port={self.port} user=postgres dbname={self.name}"

    def connect(self, options: str = "-c TimeZone=UTC") -> Connection:
        return psycopg.connect(self.conninfo, autocommit=True, options=options)

    def execute(self, statements: str) -> None:
        with self.connect() as connection:
            connection.execute(statements.encode())

    def rows(self, query: str) -> list[TextRow]:
        with self.connect() as connection:
            return text_rows(connection, query)

    def value(self, query: str) -> str | None:
        [(value,)] = self.rows(query)
        return value

    def copy(self, table: str, rows: Iterable[Sequence[object]]) -> None:
        with (
            self.connect() as connection,
            connection.cursor().copy(f"COPY {table} FROM STDIN".encode()) as copy,
        ):
            for row in rows:
                copy.write_row(row)


class Postgres(Server):
    """A server with UTF8, the C collation and logical decoding.

    Every user but `postgres` needs a password.
    """

    stop_signal = signal.SIGINT  # fast shutdown
    kill_signal = signal.SIGQUIT  # immediate shutdown, which also ends the backends
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root

    def __init__(self, folder: Path, programs: Path = BIN) -> None:
        super().__init__(folder)
        self.programs = programs
        self._numbers = itertools.count(1)
        self.create_data()

    def create_data(self) -> None:
        initdb = self.programs / "initdb"
        self.prepare([initdb, "-D", "data", "-U", "postgres", "-EUTF8", "--locale=C", "-N"])
        (self.folder / "data" / "pg_hba.conf").write_text(
            f"host all,replication postgres {HOST}/32 trust\nhost all all {HOST}/32 scram-sha-256\n"
        )

    def command(self) -> Sequence[str | Path]:
        settings = {
            "listen_addresses": HOST,
            "port": self.port,
            "unix_socket_directories": "",
            "wal_level": "logical",
            "max_replication_slots": 32,
            "max_wal_senders": 32,
            "timezone": "UTC",
            "fsync": "off",  # processes are killed here, but never the machine
        }
        options = (f"--{name}={value}" for name, value in settings.items())
        return [self.programs / "postgres", "-D", "data", *options]

    def is_ready(self) -> bool:
        try:
            self.admin.execute("SELECT")
        except psycopg.OperationalError:
            return False
        return True

    @property
    def admin(self) -> Database:
        return Database(self.port, "postgres")

    def create_database(self, name: str | None = None, options: str = "") -> Database:
        name = name or f"db{next(self._numbers)}"
        self.admin.execute(f"CREATE DATABASE {name} {options}")
        return Database(self.port, name)

    def drop_database(self, database: Database) -> None:
        self.admin.execute(f"DROP DATABASE {database.name} WITH (FORCE)")


class Standby(Postgres):
    """A streaming replica of a server that is running.

    Give it a primary of its own. A copy of the shared server has whatever earlier tests left there,
    and does not start if that includes a tablespace.
    """

    def __init__(self, folder: Path, primary: Postgres) -> None:
        self._primary = primary
        super().__init__(folder, primary.programs)

    def create_data(self) -> None:
        options = ["-D", "data", "--write-recovery-conf", "--checkpoint=fast", "--no-sync"]
        source = self._primary.admin.conninfo
        self.prepare([self.programs / "pg_basebackup", "-d", source, *options])

    def promote(self) -> None:
        self.admin.execute("SELECT pg_promote()")


def install_version(folder: Path, version: int) -> Path:
    """Installs a version that Debian 12 lacks, from conda-forge. Returns its programs' folder."""
    if not shutil.which("micromamba"):
        raise RigError(f"install micromamba, with which the tests get PostgreSQL {version}")
    create = ["micromamba", "create", "--quiet", "--yes", "--channel=conda-forge"]
    subprocess.run([*create, f"--prefix={folder}", f"postgresql={version}"], check=True)
    return folder / "bin"
