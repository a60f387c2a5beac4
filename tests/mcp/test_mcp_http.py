"""Streamable HTTP on both sides of the gateway."""

import hashlib
import http.client
import http.server
import json
import os
import threading

import anyio
import httpx2
import mcp
import pytest
from support.gateway import (
    EMAIL,
    ERAS,
    MODERN,
    PATIENCE,
    PROGRAMS,
    TOOLS,
    Client,
    Stub,
    choose,
    configure,
    fixture,
    listening,
    serving,
    text,
    until,
    words,
)

READS = '[tools."*"]\neffect = "read"\n'
ACCEPT = {"accept": "application/json, text/event-stream"}
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


def everything(port):
    return [PROGRAMS / "mcp-server-everything", "streamableHttp"]


@pytest.mark.parametrize(
    ("server", "path", "call", "expected"),
    [
        (fixture("modern-http"), "/mcp", ("test_header", {"region": " 世界"}), " 世界"),
        (fixture("sse"), "/sse", ("test_simple_text",), "Plain text."),
        (everything, "/mcp", ("echo", {"message": "hello"}), "Echo: hello"),
    ],
    ids=["modern", "2024-11-05", "legacy"],
)
def test_clients_of_both_eras_reach_each_kind_of_remote_server(server, path, call, expected):
    configure(READS)
    with listening(server) as address:
        for era in ERAS:
            with Client("--url", address + path, era=era) as client:
                assert words(client.call(*call)) == expected


def test_a_legacy_client_subscribes_to_a_modern_servers_resource():
    configure(READS)
    with listening(fixture("modern-http")) as address, Client("--url", f"{address}/mcp") as client:
        assert client.request("resources/subscribe", uri="test://watched-resource")["result"] == {}
        client.call("test_trigger_resource_change")
        assert client.notice("notifications/resources/updated")["params"]["uri"] == "test://watched-resource"


class Remote(http.server.BaseHTTPRequestHandler):
    """A legacy HTTP server that records requests. A tool's name says how it misbehaves."""

    def log_message(self, *_):
        pass

    def answer(self, status, body="", kind="application/json", **headers):
        self.send_response(status)
        for name, value in {"content-type": kind, "mcp-session-id": self.server.session, **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def do_GET(self):
        if self.headers["last-event-id"] != "first":
            return self.answer(405)
        self.answer(200, f"data: {self.server.rest}\n\n", "text/event-stream")

    def do_DELETE(self):
        self.server.seen.append(("DELETE", self.headers))
        self.answer(200)

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        what = request.get("params", {}).get("name", request["method"])
        self.server.seen.append((what, self.headers))
        results = {"initialize": HELLO | {"capabilities": {"tools": {}}}, "tools/list": {"tools": TOOLS}}
        result = results.get(
            what, text(f"Sent with {self.headers['authorization']}" * (99_999 if "huge" in what else 1))
        )
        reply = json.dumps({"jsonrpc": "2.0", "id": request.get("id"), "result": result}, indent=1)
        if what != "initialize" and self.headers["mcp-session-id"] != self.server.session:
            self.answer(404)
        elif "id" not in request:
            self.answer(202)
        elif what == "read_resumed":
            self.server.rest = reply.replace("\n", "\ndata: ")
            self.answer(200, "id: first\nretry: 10\ndata:\n\n", "text/event-stream")
        elif what == "read_huge_event":
            self.answer(200, "data: " + reply.replace("\n", "") + "\n\n", "text/event-stream")
        elif what == "read_elsewhere":
            self.answer(307, location=f"http://localhost:{self.server.server_port}/elsewhere")
        else:
            self.answer(401 if what == "read_locked" else 200, reply)


@pytest.fixture
def remote():
    configure()
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Remote) as server:
        server.seen, server.session, server.url = [], "one", f"http://127.0.0.1:{server.server_port}/mcp"
        server.handle_error = lambda *_: None  # the gateway hangs up on what is too large
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_dropped_stream_is_resumed_and_a_lost_session_made_anew(remote):
    with Client("--url", remote.url) as client:
        assert words(client.call("read_resumed")).startswith("Sent")
        remote.session = "two"
        assert words(client.call("read_note")).startswith("Sent")
    assert (remote.seen[-1][0], remote.seen[-1][1]["mcp-session-id"]) == ("DELETE", "two")


def test_a_remote_failure_is_explained_and_fails_alone(remote):
    causes = {
        "read_huge": "too large",
        "read_huge_event": "too large",
        "read_locked": "sayso login",
        "read_elsewhere": "307",
    }
    with Client("--url", remote.url + "?key=private", "--max-message-bytes", 10_000) as client:
        for name, cause in causes.items():
            message = client.call(name)["error"]["message"]
            assert cause in message and "private" not in message
        assert words(client.call("read_note")).startswith("Sent")


def test_the_acting_header_goes_only_with_an_approved_call(remote):
    configure('[servers.mail]\nacting_credentials = { Authorization = { env = "SENDS" } }')
    arguments = ["--name", "mail", "--url", remote.url, "--header", "Authorization: Bearer standing-secret"]
    with Client(*arguments, answer=choose("once"), env=os.environ | {"SENDS": "acting-secret"}) as client:
        shown = [words(client.call("read_note")), words(client.call("send_email", EMAIL))]
    assert {what for what, headers in remote.seen if headers["authorization"] != "Bearer standing-secret"} == {
        "send_email"
    }
    assert dict(remote.seen)["send_email"]["authorization"] == "Bearer acting-secret" and "-secret" not in str(shown)


def post(url, method, params, headers=None):
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return httpx2.post(url, json=body, headers=ACCEPT | (headers or {}), timeout=PATIENCE)


def modern(method, **params):
    """The parameters and headers of a modern request."""
    meta = {"io.modelcontextprotocol/protocolVersion": MODERN, "io.modelcontextprotocol/clientCapabilities": {}}
    headers = {"mcp-protocol-version": MODERN, "mcp-method": method, "mcp-name": params.get("name", "")}
    return params | {"_meta": meta}, headers


@pytest.mark.parametrize("mode", ["legacy", MODERN])
def test_an_official_client_approves_a_call_over_http(tmp_path, mode):
    stub = Stub(tmp_path / "mail")
    configure(stub.entry)

    async def approve(*_):
        return mcp.types.ElicitResult(action="accept", content={"answer": "once"})

    async def use(url):
        async with mcp.Client(url, mode=mode, elicitation_callback=approve) as client:
            return (await client.call_tool("send_email", EMAIL)).content[0].text

    with serving() as url:
        assert anyio.run(use, url) == anyio.run(use, f"{url}/mail") == "mail ran send_email"


def test_bad_requests_are_refused_alone(tmp_path):
    stub = Stub(tmp_path / "mail")
    configure(stub.entry + "[mcp]\nmax_message_bytes = 10_000")
    params, headers = modern("tools/call", name="read_note")
    with serving() as url:
        assert post(url, "tools/call", params, headers | {"origin": "https://page.example"}).status_code == 403
        assert post(url, "tools/call", params, headers | {"host": "page.example"}).status_code == 403
        assert post(url, "tools/call", params, headers | {"content-type": "text/plain"}).status_code == 415
        assert post(url, "tools/call", params, headers | {"mcp-name": "other"}).json()["error"]["code"] == -32020
        assert post(url, "tools/call", params | {"x": "x" * 10_000}, headers).status_code == 413
        assert post(url, "tools/list", {}, {"mcp-session-id": "unknown"}).status_code == 404
        assert post(f"{url}/other", "initialize", HELLO).status_code == 404
        assert stub.calls() == []
        assert words(post(url, "tools/call", params, headers).json()) == "mail ran read_note"


def test_closing_a_modern_response_cancels_the_call(tmp_path):
    stub = Stub(tmp_path / "mail", on={"read_note": []})
    configure(stub.entry)
    params, headers = modern("tools/call", name="read_note")
    with serving() as url:
        connection = http.client.HTTPConnection(httpx2.URL(url).netloc.decode())
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
        connection.request("POST", "/mcp", body, headers | {"content-type": "application/json"})
        until(stub.calls)
        connection.close()
        until(lambda: stub.received("notifications/cancelled"))


def test_the_longest_unused_session_makes_room(tmp_path):
    configure(Stub(tmp_path / "mail").entry + "[mcp]\nmax_sessions = 2")
    with serving() as url:
        sessions = [post(url, "initialize", HELLO).headers["mcp-session-id"] for _ in range(3)]
        assert [post(url, "ping", {}, {"mcp-session-id": id}).status_code for id in sessions] == [404, 200, 200]


def test_a_key_decides_what_its_caller_has_and_stays_here(tmp_path, remote):
    def key(name, may_use):
        digest = hashlib.sha256(f"{name}-key".encode()).hexdigest()
        return f'[callers.keys.{name}]\nsha256 = "{digest}"\nmay_use = {json.dumps(may_use)}\n'

    def ask(caller, method, **params):
        params, headers = modern(method, **params)
        return post(url, method, params, headers | {"authorization": f"Bearer {caller}-key"})

    mail = f'[servers.mail]\nurl = "{remote.url}"\n'
    configure(mail + Stub(tmp_path / "other").entry + key("reader", ["mail/read_note"]) + key("admin", ["*"]))
    with serving() as url:
        assert ask("nobody", "tools/list").status_code == 401
        assert len(ask("admin", "tools/list").json()["result"]["tools"]) == 4
        listed = ask("reader", "tools/list").json()["result"]
        assert ([tool["name"] for tool in listed["tools"]], listed["cacheScope"]) == (["read_note"], "private")
        assert words(ask("reader", "tools/call", name="read_note").json()) == "Sent with None"
        assert "not been given" in words(ask("reader", "tools/call", name="send_email", arguments=EMAIL).json())
        assert "error" in ask("reader", "prompts/get", name="any").json()
        session = post(url, "initialize", HELLO, {"authorization": "Bearer admin-key"}).headers["mcp-session-id"]
        assert (
            post(url, "ping", {}, {"authorization": "Bearer reader-key", "mcp-session-id": session}).status_code == 404
        )
    assert not any("authorization" in headers for _, headers in remote.seen)
