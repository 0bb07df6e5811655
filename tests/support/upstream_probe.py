"""Drives tests/tools/upstream_probe, which calls the upstream module as a worker would."""

import json
import subprocess
from collections import Counter
from contextlib import ExitStack

from rig.freshet import libconfig


class ProbeError(Exception):
    """A request has failed."""


class Probe:
    def __init__(self, process):
        self._process = process

    def ask(self, action, source=None, **members):
        request = {"do": action, **members, **({"source": source} if source else {})}
        self._process.stdin.write(json.dumps(request) + "\n")
        self._process.stdin.flush()
        reply = json.loads(self._process.stdout.readline())
        if "error" in reply:
            raise ProbeError(reply["error"])
        for name in {"rows", "suspects"} & reply.keys():
            reply[name] = [tuple(row) for row in reply[name]]
        return reply

    def facts(self, source=None):
        every = self.ask("facts")
        return every[source] if source else every

    def compare(self, source, mirror):
        """Returns the numbers of ranges, and the rows on both sides of those that differ."""
        self.ask("open", source)
        self.ask("hash")
        return self.ask("differ", rows=mirror)

    def look_up(self, source, rows):
        self.ask("open", source)
        return self.ask("look_up", rows=rows)["rows"]

    def assert_reads(self, source, rows):
        """Checks that hashing, fetching, looking up and reading all agree on these rows."""
        __tracebackhide__ = True
        expected = Counter(map(tuple, rows))
        assert Counter(self.ask("read", source)["rows"]) == expected
        assert Counter(self.compare(source, [])["rows"]) == expected
        assert Counter(self.look_up(source, list(expected))) == expected
        equal = self.compare(source, rows)
        assert (equal["differing"], equal["rows"]) == (0, [])


class Probes(ExitStack):
    """Starts probes. Leaving the `with` ends them, and fails after a crash or a leak."""

    def __init__(self, build, folder):
        super().__init__()
        self._program = build / "tests/tools/upstream_probe"
        self._folder = folder

    def start(self, definitions, *upstreams):
        """Each of `upstreams` is a dict of settings. The topic prefix is "shop"."""
        (self._folder / "sources.sql").write_text(definitions)
        groups = ", ".join(f"{{ {libconfig(upstream)} }}" for upstream in upstreams)
        file = self._folder / "probe.conf"
        settings = {"definitions": ["sources.sql"], "kafka": {"topic_prefix": "shop"}}
        file.write_text(f"{libconfig(settings)}upstream = ({groups});\n")
        process = subprocess.Popen(
            [self._program, file], stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
        )
        self.callback(self._end, process)
        probe = Probe(process)
        probe.facts()
        return probe

    @staticmethod
    def _end(process):
        process.communicate()
        assert process.returncode == 0
