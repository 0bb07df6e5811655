"""Runs `freshet replay` on definitions and events that a test holds in memory."""

import json

from support.cases import definitions_sql


class Replay:
    def __init__(self, freshet, folder):
        self._freshet = freshet
        self._folder = folder

    def run(self, definitions, inputs, *arguments, status=0):
        """`inputs` has the content of a file for each source's name, or is a list of such pairs."""
        (self._folder / "definitions.sql").write_text(definitions)
        command = ["replay", self._folder / "definitions.sql", *map(str, arguments)]
        pairs = inputs.items() if isinstance(inputs, dict) else inputs
        for number, (source, content) in enumerate(pairs):
            path = self._folder / (f"{source}.{number}" if pairs is inputs else source)
            path = path.with_name(f"{path.name}.events")
            path.write_bytes(content)
            command += ["--input", f"{source}={path}"]
        return self._freshet.run(*command, status=status)

    def results(self, tables, queries, inputs, *arguments, options=""):
        """The columns and rows of each query, by name."""
        definitions = definitions_sql(tables, queries, options)
        return json.loads(self.run(definitions, inputs, "--format", "json", *arguments).stdout)

    def rows(self, table, query, content, *arguments, options=""):
        inputs = {table.name: content}
        results = self.results([table], {"result": query}, inputs, *arguments, options=options)
        return results["result"]["rows"]
