"""A loopback proxy for PostgreSQL, which can go silent, or drop a COMMIT or the answer to it."""

import contextlib
import socket
import threading

from rig.process import HOST

REFRESH = b"UPDATE freshet.publications SET refresh_id"
COMMIT = b"Q\0\0\0\x0bCOMMIT\0"


class Proxy:
    def __init__(self, database):
        self._port = database.port
        self._listener = socket.create_server((HOST, 0))
        port = self._listener.getsockname()[1]
        self.conninfo = f"{database.conninfo} port={port} sslmode=disable"
        self._fault = None
        self.has_triggered = False
        self.is_silent = False

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_exception):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def lose(self, what, then):
        """Drops a message of the next refresh, and then sets `has_triggered`.

        `what` is "commit" or "answer". `then` is "close" to close the connection, or "hang" to
        leave it open and silent.
        """
        self.has_triggered = False
        self._fault = (what, then)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client):
        muted = threading.Event()
        with (
            contextlib.suppress(OSError),
            client,
            socket.create_connection((HOST, self._port)) as server,
        ):
            answers = threading.Thread(target=_pass_answers, args=(server, client, muted))
            answers.start()
            try:
                self._pass_requests(client, server, muted, answers)
            finally:
                server.shutdown(socket.SHUT_RDWR)

    def _pass_requests(self, client, server, muted, answers):
        is_refresh = False
        while data := client.recv(1 << 16):
            if is_refresh and data == COMMIT and self._fault:
                break
            is_refresh = data != COMMIT and (is_refresh or REFRESH in data)
            if not self.is_silent:
                server.sendall(data)
        else:
            return
        (what, then), self._fault = self._fault, None
        muted.set()
        if what == "answer":
            server.sendall(COMMIT)
            answers.join()
        self.has_triggered = True
        if then == "hang":
            client.recv(1)


def _pass_answers(server, client, muted):
    with contextlib.suppress(OSError):
        while (data := server.recv(1 << 16)) and not muted.is_set():
            client.sendall(data)
    with contextlib.suppress(OSError):
        if not muted.is_set():
            client.shutdown(socket.SHUT_RDWR)
