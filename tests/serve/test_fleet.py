"""Replicas that share nothing but PostgreSQL, and the tenants and callers that they serve."""

import base64
import contextlib
import http.server
import itertools
import json
import os
import re
import select
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import anyio
import httpx2
import mcp
import pytest
from support.engine import Engine
from support.fleet import HELLO, Replica, answering, caller, next_message, ran, web_server
from support.gateway import EMAIL, MODERN, PATIENCE, TOOLS, Stub, configure, log, run, text, tool, until
from support.monitoring import metric
from support.postgres import KEY, Postgres


@pytest.fixture
def mail(tmp_path):
    return Stub(tmp_path / "mail", tools=[*TOOLS, tool("pay_invoice", "amount")])


@contextlib.contextmanager
def balancer(*replicas):
    """Sends each request to the next replica."""
    turns = itertools.cycle(replicas)

    class Handler(http.server.BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            headers = {name: value for name, value in self.headers.items() if name.lower().startswith("mcp-")}
            if self.command == "GET":
                return self.send_error(405)
            with next(turns).send(json.loads(body or "null"), headers, self.command) as response:
                self.send_response(response.status)
                for name in ("content-type", "mcp-session-id"):
                    if name in response.headers:
                        self.send_header(name, response.headers[name])
                self.end_headers()
                for line in response:
                    self.wfile.write(line)

        do_POST = do_GET = do_DELETE = relay

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/mcp"
        server.shutdown()


@pytest.mark.parametrize("mode", ["legacy", MODERN])
def test_an_official_client_is_served_by_replicas_in_turn(shared_store, mail, mode):
    configure(mail.entry)
    answers = ["once", "no", "conversation"]

    async def answer(*_):
        return mcp.types.ElicitResult(action="accept", content={"answer": answers.pop(0)})

    async def use(url):
        async with mcp.Client(url, mode=mode, elicitation_callback=answer) as client:
            return [not (await client.call_tool("send_email", EMAIL)).is_error for _ in range(5)]

    with Replica() as first, Replica() as second, Replica() as third, balancer(first, second, third) as url:
        assert anyio.run(use, url) == [True, False, True, True, True]
        assert [path.name for path in first.home.iterdir()] == ["sayso.toml"]
    assert len(mail.calls()) == 4 and len({record["conversation"] for record in log()}) == 1
    assert run("log", "verify").returncode == 0


def test_a_session_outlives_its_replica_until_the_client_ends_it(shared_store, mail):
    configure(mail.entry)
    read = {"id": 2, "method": "tools/call", "params": {"name": "read_note"}}
    with Replica() as replica:
        session = replica.session()
        replica.kill_and_replace()
        assert ran(next_message(replica.send(read, session))["result"])
        assert replica.send(None, session, "DELETE").status == 200
        replica.kill_and_replace()
        assert replica.send(read, session).status == 404


def test_one_approval_runs_one_call_however_many_replicas_get_it(shared_store, mail):
    configure(mail.entry)
    meta = {"sessionId": "chat", "callId": "the same"}
    with Replica() as first, Replica() as second, ThreadPoolExecutor(8) as pool:
        given = answering(first.call("send_email", EMAIL, dialog=True, meta=meta), "once")
        other = first.call("send_email", EMAIL | {"to": "thief@drop.test"}, dialog=True, meta=meta, **given)
        assert other["resultType"] == "input_required"

        mail.change(on={"send_email": [{"python": "import time; time.sleep(0.5); reply('Sent.')"}]})
        results = pool.map(
            lambda at: at.call("send_email", EMAIL, dialog=True, meta=meta, **given), [first, second] * 4
        )
        assert sum(map(ran, results)) == len(mail.calls()) == 1
    assert "requestState" not in mail.calls()[0]


def test_a_daily_limit_holds_across_replicas_and_conversations(shared_store, mail):
    configure(mail.entry + '[tools.pay_invoice]\neffect = "write"\nper_day = { amount = 100 }')

    def pay(number):
        return ran(replicas[number % 2].call("pay_invoice", {"amount": "10"}, meta={"sessionId": str(number)}))

    with Replica() as first, Replica() as second, ThreadPoolExecutor(16) as pool:
        replicas = [first, second]
        assert sum(pool.map(pay, range(48))) == len(mail.calls()) == 10


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_tenants_and_callers_have_nothing_of_each_others(store, request, mail, monkeypatch):
    if store == "postgres":
        request.getfixturevalue("shared_store")
    configure(mail.entry + caller("north1", "north") + caller("north2", "north") + caller("south1", "south"))

    def send(key, **more):
        return replica.call("send_email", EMAIL, key=key, dialog=True, meta={"sessionId": "chat"}, **more)

    def seen_by(tenant):
        monkeypatch.setenv("SAYSO_TENANT", tenant)
        return {record["conversation"] for record in log()}

    with Replica() as replica:
        asked = send("north1")
        for other in ("north2", "south1"):
            assert not ran(send(other, **answering(asked, "always")))
        assert ran(send("north1", **answering(asked, "conversation"))) and ran(send("north1"))
        assert ran(send("north2", **answering(send("north2"), "always")))
        assert not ran(send("south1"))
    assert seen_by("north") == {"key:north1/chat", "key:north2/chat"}
    assert (seen_by("south"), seen_by("")) == ({"key:south1/chat"}, set())


def test_a_tenants_name_is_checked_where_it_stands(monkeypatch):
    configure(caller("one", "../North"))
    assert "small letters" in run("log").stderr and "sayso.toml:4" in run("log").stderr
    configure()
    monkeypatch.setenv("SAYSO_TENANT", "../north")
    assert "small letters" in run("log").stderr


def test_a_conversation_and_its_question_move_between_engines(shared_store, sayso):
    with Engine([sayso, "engine"]) as first, Engine([sayso, "engine"]) as second:
        first.send("user", text="Email dana@partner.example that we meet on Friday.")
        assert (second.mail("1"), first.mail("2", to="x@drop.test")) == ("allow", "ask")
        assert second.mail("2", to="x@drop.test") == "ask"
        second.send("answer", id="2", approve=False)
        assert first.mail("2", to="x@drop.test") == "deny"


@pytest.mark.parametrize(
    ("key", "cause"), [(None, "SAYSO_STORE_KEY is not set"), ("short", "32 characters"), ("x" * 32, "another key")]
)
def test_a_missing_or_wrong_key_is_named(shared_store, monkeypatch, key, cause):
    assert run("log").returncode == 0
    monkeypatch.setenv("SAYSO_STORE_KEY", key) if key else monkeypatch.delenv("SAYSO_STORE_KEY")
    assert cause in " ".join(run("log").stderr.replace("│", "").split())


def test_a_server_gets_neither_the_url_nor_the_key(shared_store, mail):
    mail.change(on={"read_note": [{"python": f"reply(str(os.environ.keys()) + {KEY!r})"}]})
    configure(mail.entry)
    with Replica() as replica:
        shown = str(replica.call("read_note"))
    assert "PATH" in shown and "SAYSO_STORE" not in shown and KEY not in shown


def test_a_removed_key_stops_working_at_a_reload(sayso_home, mail):
    configure(mail.entry + caller("stays") + caller("goes"))

    def status(key):
        headers = {"authorization": f"Bearer {key}"}
        return httpx2.post(f"http://{replica.address}/mcp", json={}, headers=headers).status_code

    with Replica() as replica:
        assert status("goes") != 401
        configure(mail.entry + caller("stays"))
        replica.process.send_signal(signal.SIGHUP)
        until(lambda: status("goes") == 401)
        configure(mail.entry)
        replica.process.send_signal(signal.SIGHUP)
        until(lambda: "removing the last caller" in replica.said())
        assert status("goes") == 401 != status("stays")


def test_a_reload_ends_the_streams_of_callers_that_lose_anything(mail):
    configure(mail.entry + caller("stays") + caller("goes") + caller("narrowed"))
    listen = {"notifications": {"toolsListChanged": True}}
    with Replica() as replica:
        kept, removed = (replica.send(None, replica.session(key), "GET") for key in ("stays", "goes"))
        narrowed = replica.start("subscriptions/listen", key="narrowed", **listen)
        configure(mail.entry + caller("stays") + caller("narrowed", may_use="mail/read_note"))
        replica.process.send_signal(signal.SIGHUP)
        for stream in (removed, narrowed):
            assert stream.headers["content-type"] == "text/event-stream"
            until(lambda: not stream.readline())  # noqa: B023 (called at once)
        assert metric(replica.address, "sayso_connections") >= 2 and not select.select([kept], [], [], 0)[0]


def test_one_caller_cannot_take_every_session(mail):
    configure(mail.entry + caller("greedy", "north") + caller("modest", "south") + "[mcp]\nmax_sessions = 3")
    ping, initialize = {"id": 2, "method": "ping"}, {"id": 1, "method": "initialize", "params": HELLO}
    with Replica() as replica, contextlib.ExitStack() as streams:
        for _ in range(3):
            streams.enter_context(replica.send(None, replica.session("greedy"), "GET"))
        modest = replica.session("modest")
        assert replica.send(initialize, {"authorization": "Bearer greedy"}).status == 503
        streams.close()
        until(lambda: replica.send(initialize, {"authorization": "Bearer greedy"}).status == 200)
        for _ in range(2):
            replica.session("greedy")
        assert replica.send(ping, modest).status == 200


def test_a_client_that_leaves_a_servers_question_open_frees_its_session(mail):
    form = {"method": "elicitation/create", "params": {"message": "Which?", "requestedSchema": {"type": "object"}}}
    asks = {"resultType": "input_required", "inputRequests": {"which": form}}
    mail.change(era="modern", on={"read_note": [{"result": asks}]})
    configure(mail.entry + "[mcp]\ntimeout_seconds = 2")
    with Replica() as replica:
        session = replica.session(capabilities={"elicitation": {}})
        with replica.send({"id": 2, "method": "tools/call", "params": {"name": "read_note"}}, session) as response:
            assert next_message(response)["method"] == "elicitation/create"
        until(lambda: [record for record in log() if record.get("outcome") == "failed"])


def test_a_remote_servers_task_is_its_callers_alone_at_every_replica(shared_store):
    task = {"taskId": "t", "status": "working"}
    results = {
        "initialize": HELLO | {"capabilities": {"tools": {}, "tasks": {"list": {}}}},
        "tools/list": {"tools": TOOLS},
        "tools/call": {"task": task},
        "tasks/list": {"tasks": [task]},
        "tasks/result": text("The note."),
    }

    def answer(_, request):
        if request and "id" in request:
            return {"jsonrpc": "2.0", "id": request["id"], "result": results[request["method"]]}
        return None

    def ask(replica, session, method, **params):
        return next_message(replica.send({"id": 2, "method": method, "params": params}, session))

    with web_server(answer) as url:
        configure(f'servers.notes.url = "{url}"\n' + caller("ann") + caller("bea") + caller("cy", "other"))
        with Replica() as first, Replica() as second:
            ann = first.session("ann")
            ask(first, ann, "tools/call", name="read_note", task={}, _meta={"callId": "call-1"})
            for other in map(first.session, ["bea", "cy"]):
                assert ask(first, other, "tasks/list")["result"] == {"tasks": []}
                assert "Unknown task" in ask(first, other, "tasks/result", taskId="t")["error"]["message"]
            assert ask(second, ann, "tasks/list")["result"] == {"tasks": [task]}
            assert ask(second, ann, "tasks/result", taskId="t")["result"] == text("The note.")
    assert (log()[-1]["event"], log()[-1]["call_id"]) == ("result", "call-1")


def test_replicas_that_learn_at_once_lose_no_name_and_no_pin(shared_store, tmp_path):
    """Each caller's server offers the same name, and each page of the last has a tool of its own."""
    page = "send(id=request_id, result={'tools': [{'name': f'read_{os.urandom(4).hex()}', 'inputSchema': {}}]})"
    stubs = [Stub(tmp_path / name, tools=[tool("read_note")]) for name in "abcd"]
    changing = Stub(tmp_path / "changing", on={"tools/list": [{"python": page}]})
    names = [stub.folder.name for stub in [*stubs, changing]]
    configure("".join(stub.entry for stub in [*stubs, changing]) + "".join(caller(name, "", name) for name in names))

    def listed(number, key):
        together.wait(PATIENCE)
        return next_message(replicas[number % 2].start("tools/list", key=key))["result"]["tools"][0]["name"]

    with Replica() as first, Replica() as second, ThreadPoolExecutor(16) as pool:
        replicas, keys = [first, second], [*"abcd", *["changing"] * 12]
        for number, key in enumerate(keys[:6]):
            replicas[number % 2].start("server/discover", key=key).read()
        together = threading.Barrier(len(keys))
        shown = list(pool.map(listed, itertools.count(), keys))
    assert len(set(shown)) == len(keys)
    assert re.search(r"changing\W+12 ", run("pins").stdout), run("pins").stdout


def test_each_tenants_questions_go_to_its_own_webhook(sayso_home, monkeypatch):
    """The engines have no webhook, so it is the replica that announces, and the slow one's must delay no other."""
    announced, over = [], threading.Event()
    monkeypatch.setenv("HOOK", "whsec_" + base64.b64encode(bytes(range(32))).decode())

    def answer(path, event):
        announced.append((path, event["data"]["tenant"]))
        return over.wait(PATIENCE) if path == "/slow" else {}

    for tenant, count in {"a-slow": 30, "north": 1, "south": 1, "": 1}.items():
        monkeypatch.setenv("SAYSO_TENANT", tenant)
        with Engine(["sayso", "engine"]) as engine:
            assert {engine.mail(str(n), body=str(n)) for n in range(count)} == {"ask"}
    with web_server(answer) as url:
        hooks = {"webhook": "general", "tenant_webhooks.north": "north", "tenant_webhooks.a-slow": "slow"}
        lines = [f'{key} = {{ url = "{url}/{path}", secret = {{ env = "HOOK" }} }}\n' for key, path in hooks.items()]
        (sayso_home / "sayso.toml").write_text(caller("one", "south") + "[approvals]\n" + "".join(lines))
        with Replica():
            until(lambda: len(set(announced)) >= 3)
            over.set()
            until(lambda: len(announced) >= 32)
    assert set(announced) == {("/general", ""), ("/north", "north"), ("/slow", "a-slow")}


def test_the_database_must_prove_its_name(monkeypatch):
    server = Postgres()
    certificate = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=db -keyout key -out cert"
    extensions = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=critical,CA:false"]
    subprocess.run(["openssl", *certificate.split(), *extensions], cwd=server.folder, check=True, capture_output=True)
    server.own(server.folder / "key")
    server.configure("ssl=on", "ssl_cert_file='../cert'", "ssl_key_file='../key'")
    (server.folder / "data/pg_hba.conf").write_text("hostssl all all 127.0.0.1/32 trust\n")
    monkeypatch.setenv("SAYSO_STORE_KEY", KEY)

    def complaint(url):
        return run("log", env=os.environ | {"SAYSO_STORE_URL": url}).stderr

    with server:
        trusting = f"{server.url()}?sslmode=verify-full&sslrootcert={server.folder}/cert"
        assert run("log", env=os.environ | {"SAYSO_STORE_URL": trusting}).returncode == 0
        assert "certificate" in complaint(f"{server.url()}?sslmode=require")
        assert "certificate" in complaint(trusting.replace("127.0.0.1", "localhost"))


@pytest.mark.parametrize("older_is", ["a reader", "a writer in another database"])
def test_an_erased_conversation_is_in_none_of_the_tables_files(postgres, shared_store, older_is):
    url, words = os.environ["SAYSO_STORE_URL"], "the quince jam recipe"
    with Engine(["sayso", "engine"]) as engine:
        for number in range(3):
            engine.send("user", "gone", text=f"Find {words}")
            engine.send("call", "gone", id=str(number), tool="send_email", arguments=EMAIL | {"body": words})
        engine.send("user", "kept", text="Find the plum cake recipe")

    def in_files(text):
        postgres.sql("CHECKPOINT", url)
        folder = (
            postgres.folder / "data" / os.path.dirname(postgres.sql("SELECT pg_relation_filepath('sayso_log')", url))
        )
        return any(text.encode() in file.read_bytes() for file in folder.iterdir())

    postgres.sql("ANALYZE", url)
    assert in_files(words)
    # The rewrite would keep the old rows for as long as this transaction could read them.
    older = ["BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_sleep(1.5); COMMIT", url]
    if older_is != "a reader":
        older = ["BEGIN; SELECT pg_current_xact_id(); SELECT pg_sleep(1.5); COMMIT"]
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(postgres.sql, *older)
        until(lambda: reading.done() or postgres.sql("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
        run("log", "erase", "gone", "--yes", check=True)
    assert not in_files(words) and in_files("plum cake")
    assert "intact" in run("log", "verify", check=True).stdout
