"""Tests that the rig leaves no servers or folders behind, and notices a process that crashed."""

import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from rig.freshet import Freshet
from rig.process import HOST, RigError, wait_until

HOLDS_A_SERVER = """
import time
from rig.postgres import Postgres
from rig.process import exit_on_signals, scratch_folder
exit_on_signals()
with scratch_folder() as folder, Postgres(folder / "postgres") as server:
    print(folder, server.port, flush=True)
    time.sleep(100)
"""


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_servers_and_folders_go_with_their_owner(checkout, number):
    command = [sys.executable, "-c", HOLDS_A_SERVER]
    with subprocess.Popen(command, cwd=checkout / "tests", stdout=subprocess.PIPE) as owner:
        folder, port = owner.stdout.readline().decode().split()
        assert is_listening(int(port))
        owner.send_signal(number)
    wait_until(lambda: not is_listening(int(port)), "the server to stop")
    wait_until(lambda: not Path(folder).exists(), "the folder to go")


@pytest.mark.parametrize(
    "script",
    [
        "echo '==1==ERROR: AddressSanitizer: heap-use-after-free' >&2",
        "echo 'a.c:1:1: runtime error: signed integer overflow' >&2",
        "ulimit -c 0; kill -ABRT $$",
    ],
)
def test_a_faulty_process_fails_even_if_nobody_asks_for_its_status(tmp_path, script):
    with pytest.raises(RigError, match="sanitizer"), Freshet(Path("sh"), tmp_path / "runs") as sh:
        sh.start("-c", script).process.wait()
