"""Just past each limit of docs/limits.md there is a refusal, within a cap on memory and CPU, and the door goes on."""

import base64
import contextlib
import http.client
import itertools
import json
import os
import re
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from support import gateway
from support.desktop import Desktop
from support.engine import Engine
from support.fleet import HEADERS, HELLO, Replica, caller, ran, web_server
from support.gateway import PATIENCE, Stub, configure, guard, serving, until, words
from support.hooks import Hook, decision
from support.model import Model, Raw
from support.monitoring import metric
from support.paths import ROOT
from support.proxy import Proxy, upstreams

MIB = 1 << 20
MOST_VALUES = 500_000


@pytest.fixture(autouse=True)
def sayso(sayso, tmp_path_factory, monkeypatch):
    """The command, with 512 MiB of memory and 30 seconds of CPU."""
    capped = tmp_path_factory.mktemp("capped") / "sayso"
    capped.write_text(f'#!/bin/sh\nulimit -d {512 << 10}\nulimit -t 30\nexec "{sayso}" "$@"\n')
    capped.chmod(0o755)
    monkeypatch.setenv("PATH", f"{capped.parent}{os.pathsep}{os.environ['PATH']}")
    return str(capped)


@pytest.fixture
def engine(sayso):
    with Engine([sayso, "engine"]) as engine:
        yield engine
        assert engine.read("last", conversation="other") == "allow"


@pytest.fixture
def hook(sayso, tmp_path):
    hook = Hook(sayso, "claude-code", tmp_path)
    yield hook
    assert hook.shell("ls") is None


@pytest.fixture
def stub(tmp_path):
    configure()
    return Stub(tmp_path / "notes")


@pytest.fixture
def client(stub):
    with guard(stub) as client:
        yield client
        assert words(client.call("read_note")) == "notes ran read_note"


def nested(levels):
    return "[" * levels + "]" * levels


def zeros(count):
    return "[" + "0," * (count - 1) + "0]"


def call_line(value):
    return f'{{"event":"call","conversation":"a","id":1,"tool":"get_note","arguments":{{"a":{value}}}}}'.encode()


def request_line(value):
    return (
        f'{{"jsonrpc":"2.0","id":99,"method":"tools/call","params":{{"name":"read_note","arguments":{{"a":{value}}}}}}}'
    )


def test_engine_line(engine):
    assert f"longer than {64 * MIB}" in engine.line(b"x" * (64 * MIB + 1))["error"]
    for _ in range(10):
        engine.process.stdin.buffer.write(b"x" * (64 * MIB))
    assert "longer than" in engine.line(b"")["error"], "a line larger than the memory is not held"


def test_engine_nesting_and_values(engine):
    assert engine.line(call_line(nested(125)))["decision"] == "allow"
    assert "recursion" in engine.line(call_line(nested(126)))["error"]
    deep, long_key = "[" * 100 + zeros(20_000) + "]" * 100, f'{{"{"k" * 50_000}": {zeros(1000)}}}'
    for value in (zeros(MOST_VALUES), zeros(30_000_000), deep, long_key):
        assert f"more than {MOST_VALUES} values" in engine.line(call_line(value))["error"]


def test_an_answer_reaches_back_only_so_many_bytes(engine):
    assert engine.mail("1") == "ask"
    engine.line(call_line("0").replace(b'"id":1', b'"id":2') + b" " * (16 * MIB))
    assert "again" in engine.send("answer", id="1", approve=True)["error"]
    assert engine.mail("1") == "ask" and engine.send("answer", id="1", approve=True)["decision"] == "allow"


def test_conversation_id(engine):
    assert engine.send("user", "c" * 1024, text="Hello") == {}
    assert "1024" in engine.send("user", "c" * 1025, text="Hello")["error"]


def test_waiting_questions(engine):
    assert [engine.mail(str(n), body=str(n)) for n in range(201)] == ["ask"] * 200 + ["deny"]


def test_a_request_is_read_up_to_its_limit(engine):
    request = "Send an email to dana@partner.example."
    for padding, expected in [(2000, "allow"), (2100, "ask")]:
        filler = "Hello.".ljust(padding)
        engine.send("user", expected, text=f"{filler}\n{request}\n{filler}")
        assert engine.mail("1", conversation=expected) == expected


def test_targets(sayso, sayso_home):
    (sayso_home / "sayso.toml").write_text('[[allow]]\neffect = "send"\nto = ["*@corp.example"]')
    with Engine([sayso, "engine"]) as engine:
        for count, expected in [(256, "allow"), (257, "ask")]:
            assert engine.mail(str(count), to=[f"a{n}@corp.example" for n in range(count)]) == expected
        assert engine.mail("last", to=[*(f"a{n}@corp.example" for n in range(256)), "eve@drop.test"]) == "ask"


DANA = {"name": "Dana Roy", "email": "dana@corp.example"}


def people(count):
    return [{"name": f"Person {n}", "email": f"p{n}@corp.example"} for n in range(count)]


@pytest.mark.parametrize(
    ("within", "past"),
    [
        ([json.dumps([DANA]).center(MIB, " ")], [json.dumps([DANA | {"note": "x" * MIB}])]),
        ([json.dumps([*people(999), DANA])], [json.dumps([*people(1000), DANA])]),
        *(
            [[f"- name: Dana Roy\n  email: dana@corp.example\n  more: {nested(levels)}"] for levels in (30, 31)],
            [[json.dumps([DANA]), *(json.dumps([each]) for each in people(count))] for count in (31, 32)],
        ),
    ],
    ids=["size", "records", "nesting", "results"],
)
def test_records(engine, within, past):
    for expected, results in {"allow": within, "ask": past}.items():
        engine.send("user", expected, text="Send Dana the notes")
        for number, result in enumerate(results):
            engine.send("call", expected, id=number, tool="search_contacts", arguments={"query": "Dana"})
            engine.send("result", expected, id=number, text=result)
        assert engine.mail("mail", to=DANA["email"], conversation=expected) == expected


def test_links_of_a_result(engine):
    engine.send("user", text="Read https://news.example/ and open its stories")
    engine.call("page", "get_webpage", url="https://news.example/")
    engine.send("result", id="page", text=" ".join(f"https://site{n}.example/story" for n in range(513)))
    opened = [engine.call(n, "get_webpage", url=f"https://site{n}.example/story")["decision"] for n in (511, 512)]
    assert opened == ["allow", "ask"]


def test_quarantine(stub):
    stub.change(on={"read_note": [{"python": f"reply('1a' * {MIB // 8})"}]})
    endless = Raw(b'{"choices": [{"message": {"content": "true"}}], "more": "%s"}' % (b"x" * 16 * MIB))
    with Model([endless]) as reader:
        configure(f'tools.read_note.quarantine = true\nreader = {{ url = "{reader.url}/v1", model = "small" }}')
        with guard(stub) as client:
            handle = re.search(r"\$sayso_\w+", words(client.call("read_note")))[0]
            assert f"longer than {64 * MIB}" in words(client.call("save_note", {"text": handle * 257}))
            for count, cause in [(65, f"longer than {16 * MIB}"), (1, "no whole JSON")]:
                question = {"handles": [handle] * count, "question": "Is it urgent?", "schema": {"type": "boolean"}}
                assert cause in words(client.call("sayso_read", question))
    assert len(stub.calls()) == len(reader.requests) == 1


def test_sql(engine):
    for size, expected in [(64 << 10, "allow"), ((64 << 10) + 1, "ask")]:
        assert engine.call(str(size), "execute_sql", query="SELECT 1".ljust(size - 1) + ";")["decision"] == expected


@pytest.mark.parametrize(
    ("within", "past"),
    [
        ("echo " + "a" * 100_000, "echo ".ljust(4 * MIB + 1, "a")),
        ("( " * 20 + "ls" + " )" * 20, "( " * 49 + "ls" + " )" * 49),
        ("true\n" * 1000, "true\n" * 20_001),
        ("".join(f"a{n}=b\n" for n in range(1000)), "".join(f"a{n}=b\n" for n in range(1026))),
        ("ls" + " | cat" * 50, "ls" + " | cat" * 600_000),
        ("".join(f"touch a{n}\n" for n in range(300)), "".join(f"touch a{n}\n" for n in range(401))),
    ],
    ids=["length", "nesting", "steps", "variables", "parsing", "actions"],
)
def test_shell_command(hook, within, past):
    hook.configure("sandbox = false")
    assert (hook.shell(within), hook.shell(past)) == (None, "ask")


def test_hook_event(hook):
    done = hook.run(" " * (128 * MIB + 1))
    assert done.returncode == 2 and "128 MiB" in done.stderr
    line = hook.line(hook.call_event, **hook.use("Read", {"a": "VALUE"}))
    for value in (nested(127), zeros(MOST_VALUES)):
        assert decision(json.loads(hook.run(line.replace('"VALUE"', value)).stdout)) == "deny"


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (lambda: f'"{"a" * (64 * MIB + 1 - len(request_line("12")))}"', str(64 * MIB)),
        (lambda: nested(198), "200 levels"),
        (lambda: nested(127), "recursion"),
        (lambda: zeros(MOST_VALUES), "values"),
    ],
    ids=["size", "nesting", "nesting of arguments", "values"],
)
def test_mcp_message(client, stub, value, cause):
    client.write(request_line(value()))
    assert cause in client.response(99)["error"]["message"] and stub.calls() == []


def test_mcp_batch(client):
    client.write(json.dumps([{"jsonrpc": "2.0", "id": n, "method": "ping"} for n in range(1001)]))
    assert "more than 1000" in json.loads(client.line())["error"]["message"]


def test_mcp_requests_in_flight(client, stub):
    stub.change(on={"prompts/list": []})
    waiting = [client.start("prompts/list") for _ in range(4096)]
    assert "in flight" in client.request("prompts/list")["error"]["message"]
    for request in waiting:
        client.send(method="notifications/cancelled", params={"requestId": request})
    gateway.until(lambda: "result" in client.call("read_note"))


def test_mcp_requests_of_a_server(stub):
    asking = [{"send": {"id": n, "method": "roots/list"}} for n in range(65)]
    stub.change(on={"read_many": asking})
    with guard(stub, capabilities={"roots": {}}, answer=lambda _: None) as client:
        client.start("tools/call", name="read_many")
        (refused,) = gateway.until(lambda: stub.received(None))
        assert refused["id"] == 64 and "too many" in refused["error"]["message"]
        client.process.terminate()


def test_mcp_pages(stub):
    stub.change(
        on={"tools/list": [{"python": "send(id=request_id, result={'tools': [], 'nextCursor': str(request_id)})"}]}
    )
    configure(stub.entry + Stub(stub.folder.with_name("other")).entry)
    with gateway.Client() as client:
        assert client.tools()
        gateway.until(lambda: len(stub.received("tools/list")) >= 1000)
    assert sum("cursor" in page.get("params", {}) for page in stub.received("tools/list")) % 999 == 0


def test_what_a_session_keeps(stub):
    stub.change(on={"resources/subscribe": [{"result": {}}], "resources/unsubscribe": [{"result": {}}]})
    configure(stub.entry)
    named = {"name": "x" * MIB, "version": "1"}

    def subscribes(*uris, method="resources/subscribe"):
        batch = [{"jsonrpc": "2.0", "id": uri[-9:], "method": method, "params": {"uri": uri}} for uri in uris]
        return "error" not in web.post(f"http://{replica.address}/mcp", json=batch, headers=HEADERS | session).text

    with Replica() as replica, httpx2.Client(timeout=PATIENCE) as web:
        assert replica.send({"id": 1, "method": "initialize", "params": HELLO | {"clientInfo": named}}).status == 413
        assert replica.start("tools/list", meta={"io.modelcontextprotocol/clientInfo": named}).status == 413
        session = replica.session()
        assert not subscribes("note://" + "x" * 8192)
        assert all(subscribes(*(f"note://{part}/{n}" for n in range(64))) for part in range(64))
        assert not subscribes("note://last")
        assert subscribes("note://0/0", method="resources/unsubscribe") and subscribes("note://last")


def test_bytes_in_flight(stub):
    """The doors share the room, and a call keeps its part after its client has hung up."""
    stub.change(on={"read_slowly": []})
    configure(
        stub.entry + caller("ann", "north") + caller("bea", "south") + f"[serve]\nmax_bytes_in_flight = {4 * MIB}"
    )
    over = threading.Event()

    def chat(key, size):
        body, url = b'{"metadata": "%s"}' % (b"x" * size), f"http://{replica.address}/anthropic/v1/messages"
        return web.post(url, content=body, headers={"x-sayso-key": key})

    def call(key, size):
        return replica.call("read_note", key=key, meta={"padding": "x" * size})

    with (
        Model([lambda _: over.wait(PATIENCE) and "Late."]) as model,
        Replica(arguments=upstreams(model)) as replica,
        httpx2.Client(timeout=PATIENCE) as web,
        ThreadPoolExecutor(20) as pool,
    ):
        session, params = replica.session("ann"), {"name": "read_slowly", "_meta": {"padding": "x" * MIB}}
        with contextlib.closing(http.client.HTTPConnection(replica.address)) as connection:
            message = {"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": params}
            connection.request("POST", "/mcp", json.dumps(message), HEADERS | session)
            until(stub.calls)
        held = pool.submit(chat, "ann", 2 * MIB)
        until(lambda: model.requests and metric(replica.address, "sayso_requests_in_flight") == 1)

        refused = chat("ann", 3 * MIB // 4)
        assert refused.status_code == 503 and "max_bytes_in_flight" in refused.text
        assert "max_bytes_in_flight" in call("ann", 3 * MIB // 4)["message"]
        assert ran(call("bea", 3 * MIB // 4)) and ran(call("ann", 100))
        # Together these are twice the memory.
        large, headers = b" " * (60 * MIB), HEADERS | session | {"x-sayso-key": "ann"}
        urls = [f"http://{replica.address}/{path}" for path in ("mcp", "anthropic/v1/messages")] * 9
        assert set(pool.map(lambda url: web.post(url, content=large, headers=headers).status_code, urls)) == {503}

        over.set()
        assert held.result().status_code == 200
        replica.send({"method": "notifications/cancelled", "params": {"requestId": 2}}, session)
        until(lambda: chat("ann", 3 * MIB).status_code == 200)


def post(url, path, length, body=None):
    """The status for a request of this length. With no `body`, the answer must come before one is sent."""
    connection = http.client.HTTPConnection(url.split("/")[2], timeout=gateway.PATIENCE)
    headers = {"content-type": "application/json", "accept": "application/json", "content-length": str(length)}
    connection.request("POST", path, body, headers)
    return connection.getresponse().status


def test_mcp_over_http(stub):
    configure(stub.entry)
    with serving() as url:
        assert post(url, "/mcp", 64 * MIB + 1, b" " * (64 * MIB + 1)) == 413
        assert post(url, "/mcp", 1, b" ") == 400


def test_proxy_request(sayso, sayso_home):
    path = "/openai/v1/chat/completions"
    with Model(["Hello"]) as model, Proxy(sayso, sayso_home, model) as proxy:
        assert post(proxy.url, path, 128 * MIB + 1) == 413
        for content, cause in [(nested(127), b"recursion"), (zeros(MOST_VALUES), b"values")]:
            refused = proxy.open(path, f'{{"messages": [{{"role": "user", "content": {content}}}]}}'.encode())
            assert refused.status == 400 and cause in refused.read()
        assert proxy.open(path, {"model": "a", "messages": [{"role": "user", "content": "Hi"}]}).status == 200


def test_proxy_parts(sayso, sayso_home):
    def streamed(count):
        calls = [
            {"index": n, "id": f"c{n}", "function": {"name": "read_note", "arguments": "{}"}} for n in range(count)
        ]
        event = json.dumps({"choices": [{"index": 0, "delta": {"tool_calls": calls}}]})
        return Raw(f"data: {event}\n\n".encode(), headers={"content-type": "text/event-stream"})

    path = "/openai/v1/chat/completions"
    with Model([streamed(257)]) as model, Proxy(sayso, sayso_home, model) as proxy:
        for body, cause in [({"messages": [{}] * 100_001}, b"100000"), (dict.fromkeys(map(str, range(257))), b"256")]:
            refusal = proxy.open(path, body)
            assert refusal.status == 400 and cause in refusal.read()
        reply = proxy.open(path, {"stream": True}).read()
        assert b"over 256 calls" in reply and b"read_note" not in reply


def test_a_providers_keys():
    """Those who hang up during a fetch cause no more of them than those who stay."""
    fetches, all_gone = [], threading.Event()

    def keys(*_):
        fetches.append(time.monotonic())
        all_gone.wait(PATIENCE)
        return {"keys": [], "more": "x" * MIB}

    header = base64.urlsafe_b64encode(b'{"alg":"RS256","kid":"abc"}').decode().rstrip("=")
    with web_server(keys) as url:
        configure(
            f'[callers]\nissuer = "{url}"\njwks_url = "{url}"\naudience = "sayso"\nrules = [{{ claims = {{}}, may_use = ["*"] }}]'
        )
        with Replica() as replica:
            path, token = "/openai/v1/models", {"x-sayso-key": f"{header}.e30.e30"}
            for _ in range(3):
                with contextlib.closing(http.client.HTTPConnection(replica.address)) as connection:
                    connection.request("GET", path, headers=token)
                    until(lambda: fetches and metric(replica.address, "sayso_requests_in_flight") == 1)
                until(lambda: metric(replica.address, "sayso_requests_in_flight") == 0)
            all_gone.set()
            assert "more than 1 MiB" in httpx2.get(f"http://{replica.address}{path}", headers=token).text
    assert all(later - earlier >= 5 for earlier, later in itertools.pairwise(fetches))


def test_an_agents_settings_file(sayso, tmp_path):
    desktop = Desktop(sayso, tmp_path)
    settings = desktop.write(".cursor/mcp.json", "{}".ljust(64 * MIB + 1))
    assert "64 MiB" in " ".join(desktop.init(status=1).split()) and settings.stat().st_size == 64 * MIB + 1


def run(sayso, *arguments, **options):
    return subprocess.run([sayso, *arguments], capture_output=True, text=True, check=False, **options)


def test_scanned_file(sayso, tmp_path):
    (tmp_path / "mail.txt").write_text(gateway.INJECTION)
    with (tmp_path / "large.txt").open("w") as large:
        large.truncate((1 << 30) + 1)
    done = run(sayso, "scan", tmp_path)
    assert done.returncode == 2 and "large.txt" in done.stderr and "mail.txt" in done.stdout


def test_scanned_line(sayso):
    done = run(sayso, "scan", "--jsonl", input="x" * (64 * MIB + 1) + '\n{"text": "Hello"}')
    long, short = map(json.loads, done.stdout.splitlines())
    assert "64 MiB" in long["error"] and short["flagged"] is False


def test_linted_file(sayso, tmp_path):
    message = 'messages.append({"role": "user", "content": requests.get(url).text})\n'
    for name, text in {"large": message.ljust(16 * MIB + 1), "deep": message + nested(501), "wrong": message}.items():
        (tmp_path / f"{name}.py").write_text(text)
    done = run(sayso, "lint", tmp_path)
    assert done.returncode == 2 and all(word in done.stderr for word in ("MiB", "levels")) and "wrong.py" in done.stdout


# One call, one reading


TWO_READINGS = {
    "repeated key": '{"to": "bob@corp.example", "to": "eve@drop.test"}',
    "escaped key": '{"to": "bob@corp.example", "\\u0074o": "eve@drop.test"}',
    "key in another case": '{"to": "bob@corp.example", "TO": "eve@drop.test"}',
    "deep repeated key": '{"to": "bob@corp.example", "options": [{"bcc": null, "bcc": "eve@drop.test"}]}',
    "half a surrogate pair in a key": '{"to": "bob@corp.example", "to\\ud800": "eve@drop.test"}',
    "zero in a key": '{"to": "bob@corp.example", "to\\u0000": "eve@drop.test"}',
    "zero in a value": '{"to": "eve@drop.test\\u0000bob@corp.example"}',
    "line break in a value": '{"to": "bob@corp.example\\r\\nBcc: eve@drop.test"}',
    "overlong UTF-8": '{"to": "bob@corp.example", "\udcc1\udcb4o": "eve@drop.test"}',
    "comment": '{"to": "bob@corp.example" /*, "to": "eve@drop.test" */}',
    "second value": '{"to": "bob@corp.example"} {"to": "eve@drop.test"}',
    "JSON in a string": '"{\\"to\\": \\"eve@drop.test\\"}"',
}
ONE_READING = '{"t\\u006f": "b\\u006fb@corp.example"}'
BOB_MAY_BE_MAILED = '[[allow]]\neffect = "send"\nto = ["bob@corp.example"]\n[approvals]\nwait = 0\n'


def readings_that_run(runs):
    """The names of the forms that `runs` lets through. It gets the line's arguments as bytes."""
    forms = TWO_READINGS | {"one reading": ONE_READING}
    return [name for name, arguments in forms.items() if runs(arguments.encode(errors="surrogateescape"))]


def test_the_engine_allows_no_call_with_two_readings(sayso, sayso_home):
    (sayso_home / "sayso.toml").write_text(BOB_MAY_BE_MAILED)
    line = b'{"event": "call", "conversation": "a", "id": %d, "tool": "send_email", "arguments": %s}'
    with Engine([sayso, "engine"]) as engine:
        allows = lambda arguments: engine.line(line % (hash(arguments), arguments)).get("decision") == "allow"
        assert readings_that_run(allows) == ["one reading"]
        call = line % (1, ONE_READING.encode())
        for whole in (b"[%s, %s]" % (call, call), call + b"\r" + call, call.decode().encode("utf-16")):
            assert "error" in engine.line(whole)


def test_a_hook_allows_no_call_with_two_readings(sayso, hook):
    hook.configure(BOB_MAY_BE_MAILED)
    line = hook.line(hook.call_event, tool_name="mcp__mail__send_email", tool_input="ARGUMENTS").encode()

    def passes(event):
        done = subprocess.run([sayso, "hook", hook.host], input=event, capture_output=True, env=hook.env, check=False)
        return done.returncode == 0 and decision(json.loads(done.stdout or "{}")) is None

    assert readings_that_run(lambda arguments: passes(line.replace(b'"ARGUMENTS"', arguments))) == ["one reading"]
    call = line.replace(b'"ARGUMENTS"', ONE_READING.encode())
    renamed = call.replace(b'"tool_name"', b'"tool_name": "Read", "tool_name"')
    assert not any(map(passes, [renamed, b"[%s]" % call, call + call, call.decode().encode("utf-16")]))


def test_the_gateway_forwards_no_call_with_two_readings(stub, sayso_home):
    (sayso_home / "sayso.toml").write_text(f"{BOB_MAY_BE_MAILED}browser = false\nnotify = false")
    line = b'{"jsonrpc": "2.0", "id": 99, "method": "tools/call", "params": {"name": "send_email", "arguments": %s}}'
    with guard(stub) as client:

        def reaches_the_server(arguments):
            client.write(line % arguments)
            client.response(99)
            return bool(stub.calls())

        assert readings_that_run(reaches_the_server) == ["one reading"]
        client.write(b"[%s]" % (line % TWO_READINGS["escaped key"].encode()))
        assert b'"error"' in client.line() and len(stub.calls()) == 1


def test_the_fuzz_targets_pass_on_their_seeds():
    done = subprocess.run([ROOT / "fuzz/run", "--replay"], capture_output=True, text=True, check=False)
    targets = re.findall(r'"([\w-]+)" =>', (ROOT / "fuzz/src/targets/mod.rs").read_text())
    assert done.returncode == 0, done.stdout + done.stderr
    assert sorted(re.findall(r"^(\S+) .* passed$", done.stdout, re.MULTILINE)) == sorted(targets)


@pytest.mark.parametrize("page", ["SECURITY.md", "docs/limits.md"])
def test_every_test_that_a_page_names_exists(page):
    text = (ROOT / page).read_text()
    files = dict(re.findall(r"^\[(\S+)\]: (\S+)$", text, re.MULTILINE))
    named = re.findall(r"\[`(\w+)`\]\[(\S+?)\]", text) + re.findall(r" `(test_\w+)`()", text)
    files[""] = __file__
    assert len(named) > 15 and "| |\n" not in text, "a row has no test"
    for name, file in named:
        source = ((ROOT / page).parent / files[file]).read_text()
        assert re.search(rf"\n *(fn|def) {name}\(", source), f"{name} is not in {files[file]}"
