"""Staff sign in to a fleet's console through a real OpenID provider, in Chromium."""

import base64
import contextlib
import http.client
import itertools
import json
import os
import queue
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect
from support.console import LINK, Terminal, chromium
from support.fleet import Replica, caller, ran
from support.gateway import INJECTION, PATIENCE, SUPPORT, Stub, run, text, until
from support.monitoring import get

ACCOUNTS = {
    "dana": {"email": "dana@acme.example", "email_verified": True, "groups": ["acme-staff"]},
    "omar": {"email": "omar@bolt.example", "email_verified": True, "groups": ["bolt-staff"]},
    "both": {"email": "both@corp.example", "email_verified": True, "groups": ["acme-staff", "bolt-staff"]},
    "guest": {"email": "boss@acme.example", "email_verified": False, "groups": ["visitors"]},
}
RULES = """
[[staff.rules]]
claims = { email = "boss@acme.example" }
tenant = "acme"
[[staff.rules]]
claims = { groups = "bolt-staff" }
tenant = "bolt"
[[staff.rules]]
claims = { groups = "acme-staff" }
tenant = "acme"
"""


class Balancer(BaseHTTPRequestHandler):
    """Sends each request to the next replica, and keeps the webhook's deliveries."""

    def log_message(self, *_):
        pass

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.path == "/webhook":
            self.server.announced.put(json.loads(body)["data"])
            self.send_response(204)
            return self.end_headers()
        replica = next(self.server.replicas)
        with contextlib.closing(http.client.HTTPConnection(replica.address)) as onward, contextlib.suppress(OSError):
            onward.request(self.command, self.path, body, dict(self.headers))
            response = onward.getresponse()
            self.send_response_only(response.status)
            for name, value in response.getheaders():
                if name not in ("transfer-encoding", "connection"):
                    self.send_header(name, value)
            self.end_headers()
            with contextlib.suppress(http.client.IncompleteRead):
                while chunk := response.read1():
                    self.wfile.write(chunk)

    do_POST = do_GET


@pytest.fixture(scope="module")
def front():
    """The balancer, with the provider that sends people back to it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Balancer) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        # Another site than the provider's, so that cookies behave as they do in earnest.
        server.origin = f"http://localhost:{server.server_port}"
        client = {"client_id": "sayso", "client_secret": "s3cret: +/", "scope": "openid email groups"}
        client["redirect_uris"] = [f"{server.origin}/_sayso/signed-in"]
        command = ["node", SUPPORT / "oauth_server.mjs", json.dumps({"clients": [client], "accounts": ACCOUNTS})]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as provider:
            server.issuer = json.loads(next(line for line in provider.stdout if line.startswith(b"{")))["issuer"]
            yield server
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def fleet(front, browser, postgres, sayso_home, tmp_path, monkeypatch):
    secrets = {"CLIENT_SECRET": "s3cret: +/", "HOOK": "whsec_" + base64.b64encode(bytes(32)).decode()}
    for name, value in (postgres.new_store() | secrets).items():
        monkeypatch.setenv(name, value)
    mail = Stub(tmp_path / "mail", on={"read_note": [{"result": text(INJECTION)}]})

    def configure(rules=RULES, wait=0):
        (sayso_home / "new").write_text(f"""{mail.entry}{caller("ana", "acme")}{caller("bo", "bolt")}
            [approvals]
            wait = {wait}
            console_url = "{front.origin}"
            webhook = {{ url = "{front.origin}/webhook", secret = {{ env = "HOOK" }} }}
            tenant_webhooks.acme = {{ url = "{front.origin}/webhook", secret = {{ env = "HOOK" }} }}
            tenant_webhooks.bolt = {{ url = "{front.origin}/webhook", secret = {{ env = "HOOK" }} }}
            [staff]
            issuer = "{front.issuer}"
            client_id = "sayso"
            client_secret = {{ env = "CLIENT_SECRET" }}
            scopes = ["email", "groups"]
            {rules}""")
        (sayso_home / "new").replace(sayso_home / "sayso.toml")

    def visit(path=""):
        page = stack.enter_context(browser.new_context()).new_page()
        page.set_default_timeout(PATIENCE * 1000)
        # The provider's own page would fetch a font.
        page.route(lambda url: urlsplit(url).hostname not in ("localhost", "127.0.0.1"), lambda route: route.abort())
        page.goto(f"{front.origin}/_sayso/{path}")
        return page

    configure()
    with contextlib.ExitStack() as stack:
        replicas = [stack.enter_context(Replica()) for _ in range(2)]
        front.replicas, front.announced = itertools.cycle(replicas), queue.Queue()
        yield SimpleNamespace(replicas=replicas, configure=configure, visit=visit, mail=mail)


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def sign_in(page, account):
    click(page, "Sign in")
    page.fill("[name=login]", account)
    page.fill("[name=password]", "any")
    click(page, "Sign-in")
    click(page, "Continue")
    return page


def post(page, action, body, tenant=""):
    """The status of a request that the page's own script could make."""
    script = """([action, body, tenant]) => fetch(`/_sayso/api/${action}`, { method: "POST", body, headers: {
        "content-type": "application/json", "x-sayso-token": localStorage.token ?? "", "x-sayso-tenant": tenant,
    } }).then((response) => response.status)"""
    return page.evaluate(script, [action, json.dumps(body), tenant])


def of_tenant(tenant, *arguments):
    lines = run(*arguments, "--json", env=os.environ | {"SAYSO_TENANT": tenant}, check=True).stdout.splitlines()
    return [json.loads(line) for line in lines]


def test_staff_answer_a_held_call_from_any_replica_under_their_verified_name(fleet, front):
    fleet.configure(wait=600)
    page = sign_in(fleet.visit(), "dana")
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    until(lambda: all("reloaded" in replica.said() for replica in fleet.replicas))
    with ThreadPoolExecutor() as pool:
        held = pool.submit(fleet.replicas[0].call, "send_email", {"to": "client@example.net"}, key="ana")
        expect(page.get_by_text("client@example.net").first).to_be_visible()
        announced = front.announced.get(timeout=PATIENCE)
        fleet.replicas[1].kill_and_replace()
        expect(page.locator("#page")).not_to_have_class("disarmed")
        click(page, "Allow once")
        assert ran(held.result())
    (answer,) = of_tenant("acme", "log", "--event", "answer")
    assert answer["approver"] == "dana@acme.example (signed in as dana)"
    assert (announced["tenant"], announced["console"]) == (
        "acme",
        f"{front.origin}/_sayso/?tenant=acme&question={announced['id']}",
    )
    assert front.announced.empty()
    assert [os.listdir(replica.home) for replica in fleet.replicas] == [["sayso.toml"]] * 2
    assert "desktop" not in fleet.replicas[0].said()

    click(page, "Sign out")
    expect(page.get_by_text("Sign in to sayso")).to_be_visible()
    assert [post(page, "answer", {"ids": [], "answer": "no"}) for _ in fleet.replicas] == [401, 401]


def test_a_webhooks_link_leads_through_sign_in_to_its_card(fleet, front):
    for to in ("first@example.net", "second@example.net"):
        assert not ran(fleet.replicas[0].call("send_email", {"to": to}, key="ana"))
        announced = front.announced.get(timeout=PATIENCE)
    page = sign_in(fleet.visit(announced["console"].split("/_sayso/")[1]), "dana")
    expect(page.locator("article")).to_have_count(1)
    expect(page.locator("article")).to_contain_text("second@example.net")


def test_staff_see_and_change_only_their_own_tenants(fleet):
    replica = fleet.replicas[0]
    for to in ("first@example.net", "second@example.net"):
        assert not ran(replica.call("send_email", {"to": to}, key="ana"))
    replica.call("read_note", key="ana")
    assert "acme, bolt" in run("approve", "--list").stderr
    first, second = of_tenant("acme", "approve", "--list")

    both = sign_in(fleet.visit("review?tenant=acme"), "both")
    passage = both.locator("article").get_attribute("id").removeprefix("passage-")
    assert post(both, "answer", {"ids": [first["id"]], "answer": "always"}, "acme") == 200
    (permission,) = of_tenant("acme", "permissions")
    both.select_option("#tenant", "bolt")
    expect(both.get_by_text("Nothing to review")).to_be_visible()

    omar = sign_in(fleet.visit("?tenant=acme"), "omar")
    for path, emptiness in [
        ("questions", "Nothing is waiting"),
        ("conversations", "No conversations yet"),
        (f"conversations?id={first['conversation']}", "The log has no such conversation"),
        ("review", "Nothing to review"),
        ("permissions", "No standing permissions"),
    ]:
        expect(omar.locator("#tenant")).to_have_text("bolt")
        omar.goto(omar.url.split("/_sayso/")[0] + f"/_sayso/{path}")
        expect(omar.get_by_text(emptiness)).to_be_visible()
    assert post(omar, "answer", {"ids": [second["id"]], "answer": "once"}, "acme") == 409
    assert post(omar, "review", {"id": passage, "false_alarm": True}, "acme") == 404
    post(omar, "revoke", {"id": permission["id"]}, "acme")
    assert (of_tenant("acme", "permissions"), of_tenant("acme", "approve", "--list")) == ([permission], [second])

    fleet.configure(RULES.replace("bolt-staff", "bolt-leads"))
    expect(omar.get_by_text("Sign in to sayso")).to_be_visible()


def test_an_account_is_not_enough_nor_is_an_unverified_address(fleet):
    page = sign_in(fleet.visit(), "guest")
    expect(page.get_by_text("no rule under [staff] in sayso.toml lets guest in")).to_be_visible()
    assert post(page, "answer", {"ids": [], "answer": "no"}) == 401


def test_a_sign_in_works_only_in_the_browser_that_began_it(fleet):
    own, other = fleet.visit(), fleet.visit()
    own.route("**/staff/finish", lambda route: route.fulfill(status=503, body="held back"))
    with own.expect_request("**/staff/finish") as finish, own.expect_request("**/auth?*") as begin:
        sign_in(own, "dana")
    expect(own.get_by_text("held back")).to_be_visible()
    own.unroute("**/staff/finish")
    asked, callback = parse_qs(urlsplit(begin.value.url).query), finish.value.post_data_json
    assert asked["code_challenge_method"] == ["S256"] and asked["nonce"] and asked["state"] == [callback["state"]]

    assert post(other, "staff/finish", callback) == 401
    with other.expect_request("**/auth?*") as begin:
        click(other, "Sign in")
    other.wait_for_selector("[name=login]")
    other.goto(own.url)
    assert post(other, "staff/finish", callback) == 401
    # With its own state, the other browser still lacks the code's verifier.
    assert (
        post(other, "staff/finish", callback | {"state": parse_qs(urlsplit(begin.value.url).query)["state"][0]}) == 401
    )

    assert post(own, "staff/finish", callback | {"iss": "https://elsewhere.example"}) == 401
    assert post(own, "staff/finish", callback | {"state": "9" + callback["state"]}) == 401
    assert [post(own, "staff/finish", callback) for _ in range(2)] == [200, 401]


def test_a_link_and_a_key_set_are_one_tenants_and_good_at_any_replica(fleet, sayso):
    names = ("PATH", "SAYSO_HOME", "SAYSO_STORE_URL", "SAYSO_STORE_KEY")
    env = {name: os.environ[name] for name in names} | {"SAYSO_TENANT": "bolt"}
    with Terminal([sayso, "console", "--print"], env) as terminal:
        page = fleet.visit("#" + terminal.read_until(LINK).split("#")[1])
    expect(page.locator("#tenant")).to_have_text("bolt")

    own = json.loads(run("keys", "public", env=env).stdout)
    for replica in fleet.replicas:
        paths = ["/tenants/bolt/jwks.json", "/tenants/acme/jwks.json", "/.well-known/jwks.json"]
        assert [json.loads(get(replica.address, path)[1]) == own for path in paths] == [True, False, False]
        assert get(replica.address, "/tenants/unknown/jwks.json")[0] == 404


def test_replicas_announce_each_tenants_questions_once(fleet, front):
    """This engine has no webhook, so both replicas go for each question."""
    calls = [{"event": "call", "conversation": "c", "id": str(n), "tool": "send_email"} for n in range(10)]
    lines = "".join(json.dumps(call | {"arguments": {"to": f"{call['id']}@example.net"}}) + "\n" for call in calls)
    run("engine", input=lines, env=os.environ | {"SAYSO_TENANT": "bolt", "SAYSO_HOME": str(fleet.mail.folder)})
    ids = [front.announced.get(timeout=PATIENCE)["id"] for _ in calls]
    assert sorted(ids) == sorted(question["id"] for question in of_tenant("bolt", "approve", "--list"))
    assert front.announced.empty()


@pytest.mark.parametrize(
    ("issuer", "claims", "url", "cause"),
    [
        ("https://login.example", 'groups = "a"', "", "console_url"),
        ("https://login.example", "", 'console_url = "https://sayso.example"', "name a claim"),
        ("http://login.example", 'groups = "a"', 'console_url = "https://sayso.example"', "HTTPS"),
    ],
)
def test_a_bad_setting_is_named(sayso_home, issuer, claims, url, cause):
    staff = f'[staff]\nissuer = "{issuer}"\nclient_id = "sayso"\nrules = [{{ claims = {{ {claims} }} }}]\n'
    (sayso_home / "sayso.toml").write_text(f"{staff}[approvals]\n{url}\n")
    failed = run("serve", "--listen", "0")
    assert failed.returncode == 2 and cause in failed.stderr
