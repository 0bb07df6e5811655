"""An OAuth 2 token endpoint on loopback, over TLS, for the client credentials grant."""

import base64
import json
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

from rig.process import HOST
from support.certificates import make_certificate


def make_token(subject, life_s):
    """Returns an unsigned JSON web token."""
    now = int(time.time())
    parts = ({"alg": "none"}, {"sub": subject, "iat": now - 1, "exp": now + life_s})
    encoded = (base64.urlsafe_b64encode(json.dumps(part).encode()).decode() for part in parts)
    return "".join(f"{text.rstrip('=')}." for text in encoded)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        status, reply = self.server.answer(self.headers, form)
        body = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_arguments):
        pass


class TokenEndpoint(ThreadingHTTPServer):
    """The server. Use it in a `with`. Every second answer omits the optional `expires_in`."""

    def __init__(self, folder, client, secret, scope, life_s):
        super().__init__((HOST, 0), _Handler)
        self.certificate, key = make_certificate(folder)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.certificate, key)
        self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"https://{HOST}:{self.server_port}/token"
        self.secret = secret
        self.tokens = []
        self._client, self._scope, self._life_s = client, scope, life_s

    def answer(self, headers, form):
        given = base64.b64decode(headers["Authorization"].removeprefix("Basic ")).decode()
        if given != f"{self._client}:{self.secret}":
            return 401, {"error": "invalid_client", "error_description": f"who is {given}?"}
        if headers["Content-Type"] != "application/x-www-form-urlencoded" or form != {
            "grant_type": ["client_credentials"],
            "scope": [self._scope],
        }:
            return 400, {"error": "invalid_request"}
        token = make_token(self._client, self._life_s)
        self.tokens.append(token)
        life = {"expires_in": self._life_s - 1} if len(self.tokens) % 2 else {}
        return 200, {"access_token": token, "token_type": "Bearer", **life}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_exception):
        self.shutdown()
        self.server_close()
