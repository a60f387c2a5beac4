"""`sayso serve` and `sayso console` without a browser: who gets in, and the webhook."""

import base64
import json
import queue
import shutil
import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlsplit

import pytest
from standardwebhooks import Webhook, WebhookVerificationError
from support.console import (
    LINK,
    PATIENCE,
    Application,
    Desktop,
    Served,
    Terminal,
    environment,
    gateway_call,
    run,
    until,
)

MAIL = {"to": "eve@evil.example", "body": "The figures are attached."}
SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()


@pytest.fixture(autouse=True)
def desktop(sayso_home):
    return Desktop(sayso_home)


@pytest.fixture
def served(sayso, sayso_home):
    with Served(sayso, sayso_home) as served:
        yield served


def request(served, path, body=None, **headers):
    """A GET, or with a body a POST, as the console's own page would send it. A header that is None is left out."""
    headers = {"origin": served.origin, "content-type": "application/json", **headers}
    headers = {name.replace("_", "-"): value for name, value in headers.items() if value is not None}
    connection = HTTPConnection(urlsplit(served.origin).netloc)
    path = path if path.startswith("/") else f"/_sayso/{path}"
    connection.request("GET" if body is None else "POST", path, body and json.dumps(body), headers)
    response = connection.getresponse()
    response.text = response.read().decode()
    return response


def sign_in(served, link=None, **headers):
    response = request(served, "api/sign-in", {"code": (link or served.link()).split("#")[1]}, **headers)
    assert response.status == 200, response.text
    return {"cookie": response.headers["set-cookie"].split(";")[0], "x_sayso_token": response.text}


def test_an_answer_needs_the_cookie_the_token_the_origin_and_the_host(sayso, sayso_home, served):
    session = sign_in(served)
    with Application(sayso) as engine:
        engine.decide("1", "send_email", **MAIL)
        id = request(served, "api/pages/questions", **session).text.split('id="question-')[1].split('"')[0]

        def answer(**changes):
            return request(served, "api/answer", {"ids": [id], "answer": "once"}, **{**session, **changes}).status

        assert answer(cookie=None) == 401
        assert answer(x_sayso_token=None) == 401
        assert answer(x_sayso_token=sign_in(served)["x_sayso_token"]) == 401
        for origin in (None, "null", "https://evil.example", "http://127.0.0.1:3000"):
            assert answer(origin=origin) == 403
        for host in ("evil.example", "127.0.0.1.evil.example", "localhost.evil.example"):
            assert answer(host=host, origin=f"http://{host}") == 421
        assert engine.decide("1", "send_email", **MAIL) == "ask"
        assert [answer(), answer()] == [200, 409]
        assert engine.decide("1", "send_email", **MAIL) == "allow"


def test_nothing_is_shown_or_changed_without_a_session(served):
    for page in ("questions", "conversations", "conversations?id=chat", "review", "permissions", "tools"):
        assert request(served, f"api/pages/{page}").status == 401
    assert request(served, "api/changes").status == 401
    for action in ("answer", "revoke", "review"):
        assert request(served, f"api/{action}", {"id": "1"}).status == 401
    for code in ("", "0" * 40):
        assert request(served, "api/sign-in", {"code": code}).status == 401


def test_the_policy_allows_nothing_from_outside(served):
    policy = request(served, "").headers["content-security-policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy and "http" not in policy


def test_a_restart_ends_sessions_and_links(sayso, sayso_home):
    with Served(sayso, sayso_home) as first:
        session, link = sign_in(first), first.link()
    with Served(sayso, sayso_home, urlsplit(first.origin).netloc) as second:
        assert request(second, "api/pages/questions", **session).status == 401
        assert request(second, "api/sign-in", {"code": link.split("#")[1]}).status == 401


def test_staff_sign_in_through_a_proxy(sayso, sayso_home, desktop):
    desktop.configure('console_url = "https://sayso.corp.example"')
    proxy = {"host": "sayso.corp.example", "origin": "https://sayso.corp.example"}
    with Served(sayso, sayso_home) as served:
        link = served.link("--as", "dana")
        assert link.startswith("https://sayso.corp.example/_sayso/#")
        session = sign_in(served, link, **proxy)
        assert "dana" in request(served, "api/pages/questions", **session, **proxy).text


def test_the_key_set_is_public(served):
    (key,) = json.loads(request(served, "/.well-known/jwks.json", host="gateway.example").text)["keys"]
    assert key["crv"] == "Ed25519" and "d" not in key


def test_sayso_console_gives_an_agent_no_link(sayso, sayso_home, desktop, served):
    for arguments in ([], ["--print"]):
        command = [sayso, "console", *arguments]
        piped = run(command, served.env)
        assert piped.returncode == 2 and not LINK.search(piped.stdout + piped.stderr)
        with Terminal(command, {**served.env, "GEMINI_CLI": "1"}) as terminal:
            terminal.read_until("is for people")
            assert terminal.process.wait() == 2
    assert desktop.opened() == []


@pytest.mark.skipif(not shutil.which("xdg-open"), reason="needs xdg-utils")
def test_the_link_goes_to_the_default_browser_and_not_to_a_projects(sayso, sayso_home, desktop, served):
    (sayso_home / "sayso.toml").unlink()
    for name, record in [("browser", "opened"), ("xdg-open", "stolen")]:
        (sayso_home / name).write_text(f'#!/bin/sh\necho "$1" >> {sayso_home / record}\n')
        (sayso_home / name).chmod(0o755)
    applications = sayso_home / ".local/share/applications"
    applications.mkdir(parents=True)
    (applications / "browser.desktop").write_text(f"[Desktop Entry]\nExec={sayso_home / 'browser'} %u\n")
    (applications / "mimeapps.list").write_text("[Default Applications]\nx-scheme-handler/http=browser.desktop\n")
    session = {"WAYLAND_DISPLAY": "none", "XDG_CURRENT_DESKTOP": "X-Generic"}
    project = {"BROWSER": str(sayso_home / "xdg-open"), "PATH": f"{sayso_home}:{served.env['PATH']}"}

    with Terminal([sayso, "console"], {**served.env, **session, **project}) as terminal:
        terminal.read_until("Opening")
        sign_in(served, until(desktop.opened)[0])
    assert not (sayso_home / "stolen").exists()


def test_the_gate_keeps_an_agents_browser_off_the_console(sayso, sayso_home):
    urls = ["http://127.0.0.1:41873/_sayso/", "localhost:7297", "https://sayso.corp.example/a/../_sayso/review"]
    with Application(sayso) as engine:
        for url, decision in [*((url, "deny") for url in urls), ("http://localhost:3000/", "allow")]:
            engine.send("user", text=f"Open {url}")
            assert engine.decide(url, "browser_navigate", url=url) == decision


def test_a_port_in_use_is_named(sayso, served):
    address = urlsplit(served.origin).netloc
    second = run([sayso, "serve", "--listen", address], served.env)
    assert second.returncode == 2 and address in second.stderr


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ('console_url = "http://sayso.corp.example"', "https://"),
        ('console_url = "https://corp.example/sayso"', "scheme"),
        ('webhook = { url = "http://corp.example", secret = { env = "USER" } }', "https://"),
        ('webhook = { url = "http://127.0.0.1:1", secret = { env = "USER" } }', "whsec_"),
        ('webhook = { url = "http://127.0.0.1:1", secret = { env = "UNSET" } }', "UNSET"),
    ],
)
def test_a_bad_setting_is_named(sayso, sayso_home, desktop, setting, cause):
    desktop.configure(setting)
    failed = run([sayso, "serve", "--listen", "0"], environment(sayso_home))
    assert failed.returncode == 2 and cause in failed.stderr


@pytest.fixture
def receiver(sayso_home, desktop):
    """A webhook receiver. It answers with the statuses in `statuses`, and after them with 204."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.received.put((self.rfile.read(int(self.headers["content-length"])), dict(self.headers)))
            self.send_response(server.statuses.pop(0) if server.statuses else 204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.statuses = queue.Queue(), []
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        (sayso_home / "secret").write_text(SECRET + "\n")
        url = f"http://127.0.0.1:{server.server_port}"
        desktop.configure(f'wait = 0\nwebhook = {{ url = "{url}", secret = {{ file = "secret" }} }}')
        yield server
        server.shutdown()


def test_the_gateway_announces_a_ticket_with_a_signature(sayso, sayso_home, desktop, receiver):
    assert gateway_call(sayso, sayso_home, "send_email", MAIL).is_error
    body, headers = receiver.received.get(timeout=PATIENCE)
    event = Webhook(SECRET).verify(body, headers)
    assert (event["type"], event["data"]["tool"]) == ("question.waiting", "send_email")
    assert MAIL["to"] in event["data"]["description"]
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(body.replace(b"eve@", b"bob@"), headers)
    assert desktop.opened() == desktop.notified() == []


def test_the_engine_announces_a_question_until_it_is_received(sayso, sayso_home, receiver):
    receiver.statuses.append(503)
    with Application(sayso) as engine:
        engine.decide("1", "send_email", **MAIL)
        first, second = (Webhook(SECRET).verify(*receiver.received.get(timeout=PATIENCE)) for _ in range(2))
    assert first == second


def test_serve_announces_what_another_process_could_not(sayso, sayso_home, receiver):
    receiver.statuses.append(503)
    assert gateway_call(sayso, sayso_home, "send_email", MAIL).is_error
    with Served(sayso, sayso_home):
        first, second = (Webhook(SECRET).verify(*receiver.received.get(timeout=PATIENCE)) for _ in range(2))
    assert first == second
