"""`sayso login` and callers' tokens, against a real authorisation server."""

import base64
import contextlib
import json
import os
import re
import socket
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError
from urllib.parse import parse_qsl, urlencode, urlsplit
from urllib.request import HTTPCookieProcessor, HTTPRedirectHandler, Request, build_opener, urlopen

import pytest
from support.desktop import Desktop
from support.fleet import Replica, ran
from support.gateway import configure
from support.paths import SUPPORT

EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange"
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


class World:
    """An issuer, and a mail server that takes its tokens."""

    def __init__(self, addresses):
        self.issuer, self.origin = addresses["issuer"], addresses["origin"]
        self.url = f"{self.origin}/mcp"

    def seen(self, path="/seen"):
        return json.load(urlopen(self.origin + path))

    def scopes(self):
        return {request.get("what"): request.get("scope") for request in self.seen()["requests"]}


@pytest.fixture
def start():
    with contextlib.ExitStack() as stack:

        def start(**options):
            command = ["node", SUPPORT / "oauth_server.mjs", json.dumps(options)]
            process = stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
            return World(json.loads(next(line for line in process.stdout if line.startswith(b"{"))))

        yield start


def consent(url, decline=False):
    """Does what a user does in the browser, and returns the address that the issuer sends them back to."""

    class StopAtCallback(HTTPRedirectHandler):
        def redirect_request(self, request, response, code, message, headers, url):
            return (
                None
                if "/callback?" in url
                else super().redirect_request(request, response, code, message, headers, url)
            )

    browser = build_opener(HTTPCookieProcessor(), StopAtCallback())
    with pytest.raises(HTTPError) as redirect:
        page = browser.open(url)
        if decline:
            browser.open(page.url + "/abort")
        page = browser.open(page.url, b"prompt=login&login=user&password=any")
        browser.open(page.url, b"prompt=consent")
    assert redirect.value.code == 303, redirect.value.read()
    return redirect.value.headers["location"]


def login(sayso, *arguments, browser=lambda url: urlopen(consent(url)), env=None):
    """Returns the exit status and the output, on one line."""
    command = [sayso, "login", "--no-browser", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | (env or {})) as process:
        output = ""
        try:
            for line in process.stderr:
                output += line
                if line.startswith("http"):
                    browser(line.strip())
        except BaseException:
            process.kill()
            raise
    return process.returncode, " ".join(output.replace("│", "").split())


@contextlib.contextmanager
def gateway(sayso, world):
    """Gives a function that calls a tool through `sayso mcp`, and returns the reply as text."""
    command = [sayso, "mcp", "--name", "mail", "--url", world.url]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def request(method, params):
            message = {"jsonrpc": "2.0", "id": time.monotonic_ns(), "method": method, "params": params}
            print(json.dumps(message), file=process.stdin, flush=True)
            return next(line for line in process.stdout if "id" in json.loads(line))

        hello = request("initialize", HELLO)
        if "error" in json.loads(hello):
            yield lambda _: hello
            return
        print('{"jsonrpc":"2.0","method":"notifications/initialized"}', file=process.stdin, flush=True)
        request("tools/list", {})
        yield lambda tool: request("tools/call", {"name": tool, "arguments": {}})


def call(sayso, world, tool="list_emails"):
    with gateway(sayso, world) as call:
        return call(tool)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def test_signing_in_and_out(sayso, sayso_home, start):
    world = start()
    (sayso_home / "sayso.toml").write_text(f'servers.mail.url = "{world.url}"\n')
    assert "sayso login" in call(sayso, world)

    asked = {}
    status, output = login(sayso, "mail", browser=lambda url: (asked.update(parse_qsl(url)), urlopen(consent(url))))
    assert status == 0, output
    assert (asked["resource"], asked["code_challenge_method"]) == (world.url, "S256")
    assert "No new mail." in call(sayso, world)

    echo = call(sayso, world, "get_status")
    token = world.seen()["requests"][-1]["bearer"]
    assert "You came with" in echo and token not in echo and token not in output
    (holder,) = (path for path in sayso_home.rglob("*") if path.is_file() and token.encode() in path.read_bytes())
    assert stat.S_IMODE(holder.stat().st_mode) == 0o600

    assert "issuer revoked" in login(sayso, "mail", "--logout")[1]
    assert world.seen()["revoked"] == 1 and not holder.exists()
    assert "sayso login" in call(sayso, world)


@pytest.mark.parametrize("store", ["files", "postgres"])
def test_processes_share_a_rotating_refresh_token(sayso, sayso_home, start, store, postgres, monkeypatch):
    """This issuer revokes the whole grant if a refresh token is used twice."""
    variables = postgres.new_store() if store == "postgres" else {}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    world = start(lifetime=4)
    assert login(sayso, world.url)[0] == 0
    time.sleep(2)
    with ThreadPoolExecutor(6) as pool:
        assert all("No new mail." in reply for reply in pool.map(lambda _: call(sayso, world), range(6)))
    assert "refresh_token" in world.seen()["grants"] and world.seen()["revoked"] == 0
    if variables:
        dump = postgres.run("pg_dump", variables["SAYSO_STORE_URL"])
        assert "logins" in dump and world.seen()["requests"][-1]["bearer"].encode().hex() not in dump
        assert not (sayso_home / "logins").exists()


def test_a_burst_of_calls_renews_a_token_once(sayso, shared_store, postgres, start):
    """Were each call to poll for the lock, they would take all connections to the database for minutes."""
    world, url = start(), os.environ["SAYSO_STORE_URL"]
    assert login(sayso, world.url)[0] == 0
    configure(f'servers.mail.url = "{world.url}"')
    postgres.sql(
        "CREATE SEQUENCE turns; CREATE FUNCTION turn() RETURNS trigger LANGUAGE plpgsql AS "
        "$$ BEGIN PERFORM nextval('turns'); RETURN NEW; END $$; CREATE TRIGGER turn BEFORE INSERT ON sayso_state "
        "FOR EACH ROW WHEN (NEW.scope = 'kept/login-locks') EXECUTE FUNCTION turn()",
        url,
    )
    with Replica() as replica, ThreadPoolExecutor(30) as pool:
        assert ran(replica.call("list_emails"))
        world.seen("/revoke-latest")
        assert all(pool.map(lambda _: ran(replica.call("list_emails")), range(30)))
    assert postgres.sql("SELECT last_value FROM turns", url) == "1"


def test_a_token_revoked_early_is_replaced(sayso, start):
    world = start()
    assert login(sayso, world.url)[0] == 0
    with gateway(sayso, world) as call:
        world.seen("/revoke-latest")
        assert "No new mail." in call("list_emails")
    assert world.seen()["grants"] == ["authorization_code", "refresh_token"]


def test_only_a_permitted_call_that_acts_gets_a_token_that_can(sayso, start):
    world = start(exchange=True)
    assert "narrowed" in login(sayso, world.url, "--tool-scope", "get_status=mail:write")[1]
    configure('tools.create_draft.effect = "write"')
    with gateway(sayso, world) as call:
        assert "Drafted." in call("create_draft")
        for tool in ["get_status", "list_emails", "list_emails"]:
            call(tool)
    scopes = world.scopes()
    assert scopes["initialize"] == scopes["tools/list"] == scopes["list_emails"] == "mail:read"
    assert (scopes["create_draft"], scopes["get_status"]) == ("mail:read mail:write", "mail:write")
    assert world.seen()["grants"].count(EXCHANGE) == 1 + 3, "one trial, then one for each set of scopes"


def test_exchange_that_is_advertised_but_refused_is_done_without(sayso, start):
    world = start(exchange="refuse")
    status, output = login(sayso, world.url)
    assert status == 0 and "narrowed" not in output
    assert "No new mail." in call(sayso, world)


def test_a_client_registered_by_hand(sayso, start):
    redirect, secret = f"http://127.0.0.1:{free_port()}/callback", "a secret: with+odd%signs"
    world = start(
        registration=False, clients=[{"client_id": "ours", "client_secret": secret, "redirect_uris": [redirect]}]
    )
    assert "pass --client-id" in login(sayso, world.url)[1]

    arguments, env = [world.url, "--client-id", "ours", "--redirect-uri", redirect], {"SAYSO_CLIENT_SECRET": secret}
    assert "needs --issuer" in login(sayso, *arguments, env=env)[1]
    assert "no refresh token" in login(sayso, *arguments, "--issuer", world.issuer, env=env)[1]
    assert "No new mail." in call(sayso, world)


def test_answers_that_are_not_the_issuers_are_not_believed(sayso, start):
    world = start()

    def altered(url, **changes):
        parts = urlsplit(url)
        query = {key: value for key, value in (dict(parse_qsl(parts.query)) | changes).items() if value}
        return parts._replace(query=urlencode(query)).geturl()

    for iss in [world.origin, None]:
        status, output = login(sayso, world.url, browser=lambda url, iss=iss: urlopen(altered(consent(url), iss=iss)))
        assert status == 2 and "not from the issuer" in output
    assert "access_denied" in login(sayso, world.url, browser=lambda url: urlopen(consent(url, decline=True)))[1]
    assert world.seen()["grants"] == []

    def stray_answer_first(url):
        answer = consent(url)
        with pytest.raises(HTTPError, match="400"):
            urlopen(altered(answer, state="guess", code="other"))
        urlopen(answer)

    assert login(sayso, world.url, browser=stray_answer_first)[0] == 0


@pytest.mark.parametrize(
    ("metadata", "complaint"),
    [
        ({"resource": "https://bank.example/mcp"}, "meant for another"),
        ({"authorization_servers": ["file:///x"]}, "not HTTPS"),
    ],
)
def test_a_server_cannot_misdirect_the_sign_in(sayso, start, metadata, complaint):
    status, output = login(sayso, start(metadata=metadata).url)
    assert status == 2 and complaint in output


def test_init_login_and_doctor_for_remote_servers(sayso, tmp_path, start):
    world, desktop = start(), Desktop(sayso, tmp_path)
    keyed = {"url": world.url, "headers": {"Authorization": "Bearer ${env:KEY}"}}
    desktop.write(".cursor/mcp.json", {"mcpServers": {"mail": {"url": world.url}, "keyed": keyed}})
    desktop.init()
    assert "Run `sayso login mail`." in desktop.run("doctor", status=1)
    assert login(sayso, "mail", env=desktop.env | {"SAYSO_HOME": ""})[0] == 0
    assert "mail lists 3 tools through sayso, which refused the canary" in desktop.run("doctor")
    desktop.env["KEY"] = "from-the-variable"
    desktop.run("doctor", status=1)
    assert "from-the-variable" in {request.get("bearer") for request in world.seen()["requests"]}
    assert not any("canary" in request.get("what", "") for request in world.seen()["requests"])


AUDIENCE = "https://sayso.example/mcp"
CALLERS = """
[servers.mail]
url = "{url}"

[callers]
issuer = "{issuer}"
audience = "https://sayso.example/mcp"

[[callers.rules]]
claims = {{ groups = "support-team", scope = "mail:read" }}
may_use = ["mail/list_*"]
"""


def test_a_providers_token_decides_what_its_holder_has_and_stays_here(sayso, sayso_home, start):
    machine = {
        "client_secret": "secret",
        "grant_types": ["client_credentials"],
        "redirect_uris": [],
        "response_types": [],
    }
    clients = [machine | {"client_id": name} for name in ("support", "sales")]
    world, other = start(clients=clients), start(clients=clients)
    (sayso_home / "sayso.toml").write_text(CALLERS.format(url=world.url, issuer=world.issuer))
    assert login(sayso, "mail")[0] == 0

    def token(client="support", audience=AUDIENCE, issuer=world.issuer):
        form = {"grant_type": "client_credentials", "scope": "mail:read mail:write", "resource": audience}
        form |= {"client_id": client, "client_secret": "secret"}
        return json.load(urlopen(f"{issuer}/token", urlencode(form).encode()))["access_token"]

    def post(bearer, method="initialize", params=HELLO, **headers):
        headers |= {"content-type": "application/json", "accept": "application/json, text/event-stream"}
        headers |= {"authorization": f"Bearer {bearer}"} if bearer else {}
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        try:
            return urlopen(Request(f"{address}/mcp/mail", json.dumps(message).encode(), headers))
        except HTTPError as refusal:
            return refusal

    with subprocess.Popen([sayso, "serve", "--listen", "0"], stderr=subprocess.PIPE, text=True) as serve:
        try:
            address = next(line for line in serve.stderr if "listening on" in line).split()[-1]
            assert (
                "https://sayso.example/.well-known/oauth-protected-resource/mcp"
                in post(None).headers["www-authenticate"]
            )
            metadata = json.load(urlopen(f"{address}/.well-known/oauth-protected-resource/mcp"))
            assert (metadata["resource"], metadata["authorization_servers"]) == (AUDIENCE, [world.issuer])

            good = token()
            header, claims, signature = good.split(".")
            unsigned = base64.urlsafe_b64encode(b'{"alg":"none"}').decode().rstrip("=")
            for bad, why in [
                (token(audience="https://other.example"), b"another audience"),
                (token(issuer=other.issuer), b"another issuer"),  # both have the package's development key
                (f"{header}.{token('sales').split('.')[1]}.{signature}", b"did not sign"),
                (f"{unsigned}.{claims}.", b"not a known key"),
            ]:
                reply = post(bad)
                assert reply.status == 401 and why in reply.read()
            assert post(token("sales")).status == 403

            session = {"mcp-session-id": post(good).headers["mcp-session-id"]}
            listed = post(good, "tools/list", {}, **session).read().decode()
            assert re.findall(r'"name":"(\w+)"', listed) == ["list_emails"], listed
            assert b"No new mail." in post(good, "tools/call", {"name": "list_emails"}, **session).read()
            assert b"Drafted" not in post(good, "tools/call", {"name": "create_draft"}, **session).read()
        finally:
            serve.terminate()
    assert good not in json.dumps(world.seen())


@pytest.mark.parametrize(("suite", "scenarios"), [("auth", 14), ("draft", 11), ("backcompat", 2)])
def test_the_official_authorisation_scenarios(suite, scenarios, tmp_path):
    client = f"{sys.executable} {SUPPORT / 'signing_client.py'}"
    command = ["conformance", "client", "--suite", suite, "--timeout", "300000", "--command", client]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False).stdout
    assert re.findall(r"^(.) auth/", output, re.MULTILINE) == ["✓"] * scenarios, output


@pytest.mark.parametrize(("methods", "status"), [(None, 0), (["plain"], 2)])
def test_an_issuer_that_is_silent_on_pkce_serves_a_client_registered_by_hand(sayso, start, methods, status):
    redirect = f"http://127.0.0.1:{free_port()}/callback"
    client = {"client_id": "mine", "redirect_uris": [redirect], "token_endpoint_auth_method": "none"}
    world = start(clients=[client], issuerMetadata={"code_challenge_methods_supported": methods})
    assert "PKCE" in login(sayso, world.url)[1]
    assert login(sayso, world.url, "--client-id", "mine", "--redirect-uri", redirect)[0] == status
