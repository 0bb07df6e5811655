"""Runs the `freshet` program, and writes the files of a worker."""

import json
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

from rig.api import Api
from rig.events import Table
from rig.process import HOST, RigError, free_port, tied_to_parent, wait_until

_SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY): \w+Sanitizer|: runtime error: ")
_SANITIZER_OPTIONS = {"UBSAN_OPTIONS": "print_stacktrace=1"}


class Run:
    """One `freshet` process.

    Its output goes to files, so it never blocks on a pipe and the output can be read at any time.
    """

    def __init__(
        self, command: list[str | Path], output: Path, stdin: bytes, env: Mapping[str, str]
    ) -> None:
        self._command = " ".join(map(str, command))
        self._output = output
        output.with_suffix(".in").write_bytes(stdin)
        with (
            output.with_suffix(".in").open("rb") as source,
            output.with_suffix(".out").open("wb") as out,
            output.with_suffix(".err").open("wb") as err,
        ):
            self.process = subprocess.Popen(
                tied_to_parent(command, signal.SIGKILL),
                stdin=source,
                stdout=out,
                stderr=err,
                env={**_SANITIZER_OPTIONS, **os.environ, **env},
                start_new_session=True,
            )

    @property
    def stdout(self) -> str:
        return self._output.with_suffix(".out").read_bytes().decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self._output.with_suffix(".err").read_bytes().decode(errors="replace")

    @property
    def is_alive(self) -> bool:
        return self.process.poll() is None

    @property
    def is_faulty(self) -> bool:
        """Whether the process crashed, or a sanitizer reported an error."""
        status = self.process.poll() or 0
        crashed = status < 0 and -status not in (signal.SIGKILL, signal.SIGTERM)
        return crashed or bool(_SANITIZER_REPORT.search(self.stderr))

    def expect_exit(self, status: int = 0, timeout_s: float = 120) -> Self:
        try:
            self.process.wait(timeout_s)
        except subprocess.TimeoutExpired:
            raise RigError(f"no exit within {timeout_s:g} s: {self}") from None
        if self.process.returncode != status or self.is_faulty:
            raise RigError(f"expected a clean exit with status {status}: {self}")
        return self

    def wait_until(self, condition: Callable[[], object], what: str, timeout_s: float = 60) -> None:
        """Waits for the condition, and fails at once if the process ends."""
        try:
            wait_until(lambda: not self.is_alive or condition(), what, timeout_s)
        except RigError as error:
            raise RigError(f"{error}: {self}") from None
        if not self.is_alive:
            raise RigError(f"ended before {what}: {self}")

    def send_signal(self, number: signal.Signals) -> None:
        if not self.is_alive:
            raise RigError(f"ended before {number.name}: {self}")
        self.process.send_signal(number)

    def stop(self) -> None:
        self.wait_until(lambda: " started" in self.stderr, "it was ready for signals")
        self.send_signal(signal.SIGTERM)
        self.expect_exit(0)

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)
        self.process.wait()

    def __str__(self) -> str:
        output = self.stdout[-2000:] + self.stderr[-6000:]
        return f"{self._command} (status {self.process.poll()})\n{output}"


class Freshet:
    """Starts processes of one binary.

    Leaving the `with` kills those that still run, and raises if any crashed or had a sanitizer
    report.
    """

    def __init__(self, binary: Path, folder: Path) -> None:
        folder.mkdir()
        self.runs: list[Run] = []
        self._binary = binary
        self._folder = folder

    def start(
        self, *arguments: str | Path, stdin: bytes = b"", env: Mapping[str, str] | None = None
    ) -> Run:
        output = self._folder / str(len(self.runs))
        self.runs.append(Run([self._binary, *arguments], output, stdin, env or {}))
        return self.runs[-1]

    def run(self, *arguments: str | Path, status: int = 0, stdin: bytes = b"") -> Run:
        return self.start(*arguments, stdin=stdin).expect_exit(status)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        for run in self.runs:
            run.process.kill()
            run.process.wait()
        if faulty := [str(run) for run in self.runs if run.is_faulty]:
            raise RigError("a crash or a sanitizer report:\n" + "\n".join(faulty))


def libconfig(settings: Mapping[str, object]) -> str:
    """Formats settings for libconfig.

    A mapping becomes a group, and strings, booleans and lists are written as in JSON.
    """
    return "".join(
        f"{name} = {{\n{libconfig(value)}}};\n"
        if isinstance(value, Mapping)
        else f"{name} = {json.dumps(value, ensure_ascii=False)};\n"
        for name, value in settings.items()
    )


class Worker:
    """A worker's folder: its worker file, definitions and state.

    `name` is also its topic prefix.
    """

    def __init__(
        self, freshet: Freshet, folder: Path, name: str, brokers: str, conninfo: str
    ) -> None:
        self.file = folder / "worker.conf"
        self.definitions = folder / "definitions"
        self.definitions.mkdir(parents=True)
        self._freshet = freshet
        self.state = folder / "state"
        self._settings: dict[str, object] = {
            "name": name,
            "definitions": [self.definitions.name],
            "kafka": {"brokers": brokers, "topic_prefix": name},
            "target": {"conninfo": conninfo},
            "state": {"dir": self.state.name, "backup": "off"},
        }
        self._api: Api | None = None
        self.configure()

    @property
    def api(self) -> Api:
        """A client of the worker's HTTP API. The first use adds a listener to the worker file."""
        if self._api is None:
            self._api = Api(free_port())
            self.configure(http={"listen": f"{HOST}:{self._api.port}"})
        return self._api

    def configure(self, **settings: object) -> None:
        """Changes the worker file. A dict is merged into the group of that name."""
        for name, value in settings.items():
            old = self._settings.get(name)
            merge = isinstance(old, dict) and isinstance(value, dict)
            self._settings[name] = {**old, **value} if merge else value  # type: ignore[dict-item]
        self.file.write_text(libconfig(self._settings))

    def clone(self, folder: Path) -> "Worker":
        """Returns a worker with the same settings and definitions, but its own state folder.

        It has no HTTP listener until its `api` is used.
        """
        other = Worker(self._freshet, folder, "", "", "")
        shared = {name: value for name, value in self._settings.items() if name != "http"}
        other.configure(**{**shared, "definitions": [str(self.definitions)]})
        return other

    def define_source(self, table: Table, **options: object) -> None:
        self._define(table.name, {"columns": table.columns_sql, **options})

    def define_table(self, name: str, query: str, **options: object) -> None:
        self._define(name, {"freshness": "100 ms", "query": query, **options})

    def start(self, env: Mapping[str, str] | None = None) -> Run:
        return self._freshet.start("run", "-c", self.file, env=env)

    def serve(self, env: Mapping[str, str] | None = None) -> Run:
        """Starts the worker with its HTTP API, and waits until the API is ready."""
        api = self.api
        run = self.start(env)
        run.wait_until(api.is_ready, "it was ready")
        return run

    def sql(self, statement: str) -> Any:
        """Runs one statement on a worker that was started with serve(). Raises ApiError."""
        return self.api.sql(statement)

    def command(self, *arguments: str | Path, status: int = 0, stdin: bytes = b"") -> Run:
        """Runs `freshet ARGUMENTS -c FILE`."""
        return self._freshet.run(*arguments, "-c", self.file, status=status, stdin=stdin)

    def catch_up(self, status: int = 0) -> Run:
        return self._freshet.run("run", "-c", self.file, "--until-caught-up", status=status)

    def delete_state(self) -> None:
        if self.state.exists():
            shutil.rmtree(self.state)

    def _define(self, name: str, options: Mapping[str, object]) -> None:
        (self.definitions / f"{name}.conf").write_text(libconfig({"name": name, **options}))
