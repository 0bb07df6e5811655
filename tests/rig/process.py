"""Child processes and scratch folders that never outlive the program that made them."""

import pwd
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

HOST = "127.0.0.1"


class RigError(Exception):
    """A program died, or a wait timed out."""


def free_port() -> int:
    """Returns a free port below the ephemeral range.

    No outgoing connection can take such a port while its server restarts.
    """
    while True:
        port = random.SystemRandom().randrange(20000, 32000)
        with socket.socket() as probe:
            try:
                probe.bind((HOST, port))
            except OSError:
                continue
        return port


def wait_until(condition: Callable[[], object], what: str, timeout_s: float = 60) -> None:
    """Asks less often as the wait grows, since asking takes processor time from what is awaited."""
    began = time.monotonic()
    while not condition():
        waited_s = time.monotonic() - began
        if waited_s > timeout_s:
            raise RigError(f"timed out after {timeout_s:g} s waiting for {what}")
        time.sleep(min(0.05 + waited_s / 10, 0.25))


def exit_on_signals() -> None:
    """Makes SIGINT, SIGTERM and SIGHUP unwind the stack, so that every `with` cleans up."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _frame: sys.exit(128 + received))


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yields a temporary folder that is removed even if this process gets SIGKILL.

    A helper process removes it when the pipe from this process closes.
    """
    folder = Path(tempfile.mkdtemp(prefix="freshet-"))
    folder.chmod(0o711)  # PostgreSQL may run as another user
    with subprocess.Popen(
        ["sh", "-c", 'read -r clean || sleep 2; rm -rf -- "$0"', folder],
        stdin=subprocess.PIPE,
        start_new_session=True,
    ) as remover:
        try:
            yield folder
        finally:
            remover.communicate(b"clean\n")


def tied_to_parent(
    command: Sequence[str | Path], death_signal: signal.Signals, user: str | None = None
) -> list[str]:
    """Wraps a command so that the kernel signals it when the *thread* that started it ends."""
    group = pwd.getpwnam(user).pw_gid if user else None
    become = [f"--reuid={user}", f"--regid={group}", "--init-groups"] if user else []
    return ["setpriv", *become, f"--pdeathsig={death_signal.name}", *map(str, command)]


def write_properties(path: Path, properties: Mapping[str, object]) -> Path:
    path.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
    return path


class Server:
    """A server that keeps its port and its data over stop() and start(). Use it in a `with`."""

    stop_signal = signal.SIGTERM
    kill_signal = signal.SIGKILL
    user: str | None = None

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        if self.user:
            shutil.chown(folder, self.user)
        self.folder = folder
        self.port = free_port()
        self._log = folder / "server.log"
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int:
        assert self._process
        return self._process.pid

    def command(self) -> Sequence[str | Path]:
        raise NotImplementedError

    def is_ready(self) -> bool:
        raise NotImplementedError

    def start(self) -> None:
        process = self._process = self._spawn(self.command())
        try:
            wait_until(lambda: process.poll() is not None or self.is_ready(), "a start", 180)
            if process.returncode is not None:
                raise RigError(f"exited with status {process.returncode}")
        except RigError as error:
            raise self.failure(str(error)) from None

    def stop(self) -> None:
        self._end(self.stop_signal)

    def kill(self) -> None:
        self._end(self.kill_signal)

    @contextmanager
    def stopped(self) -> Iterator[None]:
        self.stop()
        try:
            yield
        finally:
            self.start()

    def failure(self, message: str) -> RigError:
        log = self._log.read_text(errors="replace")[-4000:]
        return RigError(f"{type(self).__name__}: {message}. Its log ends:\n{log}")

    def prepare(self, command: Sequence[str | Path]) -> None:
        """Runs a set-up tool to its end, as the server's user."""
        if self._spawn(command).wait() != 0:
            raise self.failure("set-up failed")

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_exception: object) -> None:
        self.kill()

    def _spawn(self, command: Sequence[str | Path]) -> "subprocess.Popen[bytes]":
        with self._log.open("ab") as log:
            return subprocess.Popen(
                tied_to_parent(command, self.kill_signal, self.user),
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _end(self, number: signal.Signals) -> None:
        if self._process is None:
            return
        self._process.send_signal(number)
        try:
            self._process.wait(60)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._process = None
