"""A project that `freshet init` has written, and connectors' settings to give to `init`."""

import json
import re

from rig.process import HOST, free_port


class Project:
    """Runs `freshet init` into a folder, and other commands on the result."""

    def __init__(self, freshet, folder):
        self._freshet = freshet
        self.folder = folder
        self.file = folder / "freshet.conf"

    def init(self, *arguments, status=0):
        run = self._freshet.run("init", "-o", self.folder, *arguments, status=status)
        if self.file.exists():
            self.file.write_text(self.file.read_text().replace(":8084", f":{free_port()}"))
        return run

    def command(self, *arguments, status=0):
        return self._freshet.run(*arguments, "-c", self.file, status=status)

    def begin(self, *arguments, **env):
        return self._freshet.start(*arguments, "-c", self.file, env=env)

    def define(self, queries):
        statement = "CREATE DYNAMIC TABLE {} WITH (freshness = '200 ms') AS {};\n"
        text = "".join(statement.format(*item) for item in queries.items())
        (self.folder / "tables.d" / "tables.sql").write_text(text)

    def sources(self):
        """What `freshet check` says of each source, by name. It needs no worker file."""
        stub = self.folder / "check.conf"
        prefix = re.search(r'topic_prefix = (".*?")', self.file.read_text())[1]
        stub.write_text(f'definitions = ["sources.d"]; kafka = {{ topic_prefix = {prefix}; }};')
        report = json.loads(self._freshet.run("check", "--json", "-c", stub).stdout)
        return {source["name"]: source for source in report["sources"]}

    def text(self, pattern="*.*"):
        return "".join(path.read_text() for path in self.folder.rglob(pattern) if path.is_file())


def connector_of(database, prefix="p", **settings):
    """The settings of a connector for a database. An underscore in a name stands for a dot."""
    return {
        "name": "c",
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "plugin.name": "pgoutput",
        "database.hostname": HOST,
        "database.port": str(database.port),
        "database.user": "postgres",
        "database.dbname": database.name,
        "topic.prefix": prefix,
        **{name.replace("_", "."): value for name, value in settings.items()},
    }
