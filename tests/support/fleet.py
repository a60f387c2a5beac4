"""Replicas of `sayso serve`, and a plain HTTP client for them."""

import contextlib
import hashlib
import http.client
import http.server
import json
import os
import re
import subprocess
import tempfile
import threading
from pathlib import Path

from support.gateway import MODERN, PATIENCE, until

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
HEADERS = {"accept": "application/json, text/event-stream", "content-type": "application/json"}


def caller(name, tenant="", may_use="*"):
    """The settings of a caller whose key is its name."""
    digest = hashlib.sha256(name.encode()).hexdigest()
    return f'[callers.keys.{name}]\nsha256 = "{digest}"\nmay_use = ["{may_use}"]\ntenant = "{tenant}"\n'


class Replica:
    """With `SAYSO_STORE_URL` set, each start has a new home that holds only the test's settings."""

    def __init__(self, wrapper=(), arguments=(), **variables):
        self.wrapper, self.arguments, self.variables = wrapper, arguments, variables

    def __enter__(self):
        self.folder = tempfile.TemporaryDirectory()
        home = Path(os.environ["SAYSO_HOME"])
        if "SAYSO_STORE_URL" in os.environ:
            (Path(self.folder.name) / "sayso.toml").symlink_to(home / "sayso.toml")
            home = Path(self.folder.name)
        self.home, self.errors = home, tempfile.TemporaryFile()
        env = os.environ | {"SAYSO_HOME": str(home)} | self.variables
        command = [*self.wrapper, "sayso", "serve", "--listen", "0", *self.arguments]
        self.process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stderr=self.errors, env=env, cwd=self.folder.name
        )

        def address():
            assert self.process.poll() is None, self.said()
            return re.search(r"listening on https?://(\S+)\n", self.said())

        self.address = until(address)[1]
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.errors.close()
        self.folder.cleanup()

    def kill_and_replace(self):
        self.__exit__()
        self.__enter__()

    def said(self):
        return os.pread(self.errors.fileno(), 1 << 20, 0).decode()

    def send(self, message, headers=None, method="POST"):
        """The response, unread."""
        connection = http.client.HTTPConnection(self.address, timeout=PATIENCE)
        body = json.dumps({"jsonrpc": "2.0", **message}) if message else None
        connection.request(method, "/mcp", body, HEADERS | {"connection": "close"} | (headers or {}))
        return connection.getresponse()

    def session(self, key=None, **hello):
        """Begins a legacy session, and gives the headers of its requests."""
        headers = {"authorization": f"Bearer {key}"} if key else {}
        with self.send({"id": 1, "method": "initialize", "params": HELLO | hello}, headers) as greeting:
            assert greeting.status == 200, greeting.read()
            headers["mcp-session-id"] = greeting.headers["mcp-session-id"]
        self.send({"method": "notifications/initialized"}, headers).close()
        return headers

    def start(self, method, key=None, dialog=False, meta=None, headers=None, **params):
        """The response to a modern request, unread."""
        described = {"protocolVersion": MODERN, "clientCapabilities": {"elicitation": {}} if dialog else {}}
        meta = {f"io.modelcontextprotocol/{name}": value for name, value in described.items()} | (meta or {})
        name = params.get("name", params.get("taskId", ""))
        headers = {"mcp-protocol-version": MODERN, "mcp-method": method, "mcp-name": name} | (headers or {})
        headers |= {"authorization": f"Bearer {key}"} if key else {}
        return self.send({"id": 1, "method": method, "params": params | {"_meta": meta}}, headers)

    def call(self, tool, arguments=None, **more):
        """The result of a modern call, or its error."""
        with self.start("tools/call", name=tool, arguments=arguments or {}, **more) as response:
            reply = next_message(response)
        return reply.get("result") or reply["error"]


@contextlib.contextmanager
def web_server(answer):
    """Yields the URL of a server whose every reply is the JSON that `answer(path, body)` gives."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            reply = answer(self.path, json.loads(self.rfile.read(int(self.headers["content-length"] or 0)) or "null"))
            self.send_response(202 if reply is None else 200)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(b"" if reply is None else json.dumps(reply).encode())

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None  # sayso may hang up
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def next_message(response):
    if response.headers["content-type"] != "text/event-stream":
        return json.load(response)
    return json.loads(next((line for line in response if line.startswith(b"data:")), b"")[5:])


def answering(asked, choice):
    """What a modern client adds to its request, when its user has picked `choice` in sayso's dialog."""
    responses = {"sayso": {"action": "accept", "content": {"answer": choice}}}
    return {"requestState": asked["requestState"], "inputResponses": responses}


def ran(result):
    return "content" in result and not result.get("isError")
