"""A client of a worker's HTTP API."""

import http.client
import json
import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from email.message import Message
from typing import Any

from rig.process import HOST, RigError


@dataclass
class Reply:
    status: int
    headers: Message
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body)


class ApiError(RigError):
    """An error reply. `error` is its JSON: message, sqlstate, detail, hint and position."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(f"HTTP {reply.status}: {reply.body.decode(errors='replace')}")
        self.status = reply.status
        self.error: dict[str, Any] = reply.json


class Api:
    def __init__(self, port: int, token: str | None = None) -> None:
        self.port = port
        self.token = token
        self.tls: ssl.SSLContext | None = None
        self.settings: dict[str, str] = {}

    @property
    def url(self) -> str:
        return f"{'https' if self.tls else 'http'}://{HOST}:{self.port}"

    def connect(self) -> http.client.HTTPConnection:
        if self.tls:
            return http.client.HTTPSConnection(HOST, self.port, timeout=120, context=self.tls)
        return http.client.HTTPConnection(HOST, self.port, timeout=120)

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        headers: Mapping[str, str | None] | None = None,
    ) -> Reply:
        """Sends a body of bytes as it is, and any other as JSON. A None header is left out."""
        merged = {
            "Authorization": self.token and f"Bearer {self.token}",
            "Content-Type": None if body is None else "application/json",
            **(headers or {}),
        }
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        connection = self.connect()
        try:
            connection.request(method, path, data, {k: v for k, v in merged.items() if v})
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()

    def get(self, path: str) -> Any:
        """Returns the JSON at /api/v1/PATH. Raises ApiError."""
        return self._call("GET", path, None)

    def post(self, path: str, **members: object) -> Any:
        return self._call("POST", path, members)

    def sql(self, statement: str) -> Any:
        """Runs one statement and returns its result. A SET also applies to later statements."""
        result = self.post("sql", sql=statement, settings=self.settings)
        self.settings = result["settings"]
        return result

    def is_ready(self) -> bool:
        try:
            return self.request("GET", "/health/ready").status == 200
        except ConnectionError:
            return False

    def _call(self, method: str, path: str, body: object) -> Any:
        reply = self.request(method, f"/api/v1/{path}", body)
        if reply.status >= 300:
            raise ApiError(reply)
        return reply.json
