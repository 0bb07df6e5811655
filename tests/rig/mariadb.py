"""A private MariaDB server with a binary log, as a source for Debezium."""

import getpass
import subprocess
from collections.abc import Sequence
from pathlib import Path

from rig.process import HOST, RigError, Server


class MariaDB(Server):
    """The server.

    Its time zone is +02:00, so that a wrong conversion shows in the results. The user `root` needs
    no password.
    """

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._options = [
            "--no-defaults",
            f"--user={getpass.getuser()}",
            f"--datadir={folder / 'data'}",
            "--innodb-log-file-size=8M",
        ]
        authentication = "--auth-root-authentication-method=normal"
        self.prepare(["mariadb-install-db", *self._options, authentication, "--skip-test-db"])

    def command(self) -> Sequence[str | Path]:
        settings = {
            "socket": "mariadb.sock",
            "bind-address": HOST,
            "port": self.port,
            "server-id": 1,
            "log-bin": "binlog",
            "binlog-format": "ROW",
            "character-set-server": "utf8mb4",
            "default-time-zone": "+02:00",
        }
        return ["/usr/sbin/mariadbd", *self._options, *(f"--{k}={v}" for k, v in settings.items())]

    def is_ready(self) -> bool:
        try:
            self.execute("SELECT 1")
        except RigError:
            return False
        return True

    def execute(self, statements: str) -> str:
        """Runs the statements and returns their output, with tabs between the columns."""
        address = [f"--host={HOST}", f"--port={self.port}", "--user=root"]
        client = subprocess.run(
            ["mariadb", "--no-defaults", *address, "--default-character-set=utf8mb4", "-BN"],
            input=statements,
            capture_output=True,
            encoding="utf-8",
            check=False,
        )
        if client.returncode != 0:
            raise RigError(client.stderr)
        return client.stdout
