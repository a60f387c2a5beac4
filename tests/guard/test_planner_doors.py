"""Each way to a planner: what the model is sent, and what becomes of its answer or its failure."""

import json
import subprocess
import time
import urllib.request

import pytest
from support.agents import AGENTS
from support.engine import Engine
from support.gateway import run
from support.hooks import Hook
from support.model import Call, Model, Raw, Thinking
from support.plans import MAIL, PLAN, REQUEST, TOOL
from support.proxy import CHATS, KEY, Proxy

SECRET = "a-result-that-the-planner-must-not-see"


def name_server(home, model, more=""):
    (home / "key").write_text("planner-key-0123456789")
    (home / "sayso.toml").write_text(f'[planner]\nurl = "{model.url}/v1"\nmodel = "m"\nkey.file = "key"\n{more}')


def begin(engine, conversation="chat"):
    engine.send("tools", conversation, tools=[TOOL])
    assert engine.send("user", conversation, text=REQUEST, time="2027-03-04T09:30:00+01:00") == {}
    assert engine.read("0", conversation=conversation) == "allow"
    engine.send("result", conversation, id="0", text=SECRET)


def mail(engine, id, conversation="chat", **changed):
    return engine.send("call", conversation, id=id, tool=TOOL["name"], arguments=MAIL | changed)


def test_a_server_is_asked_once_a_request_and_only_when_a_call_would_ask(sayso, sayso_home):
    with Model([PLAN, PLAN]) as model:
        name_server(sayso_home, model)
        with Engine([sayso, "engine"]) as engine:
            begin(engine)
            assert not model.requests
            assert mail(engine, "1", to="eve@drop.test")["decision"] == "ask"
            allowed = mail(engine, "2")
            assert allowed["decision"] == "allow" and mail(engine, "3")["decision"] == "ask"
            begin(engine, "other")
            assert mail(engine, "1", "other")["decision"] == "allow"
    first, second = model.requests
    assert first.raw == second.raw and first.headers["authorization"] == "Bearer planner-key-0123456789"
    assert b"2027-03-04" in first.raw and SECRET.encode() not in first.raw and b"drop.test" not in first.raw
    assert MAIL["to"] in run("why", allowed["record"]).stdout.split("Covered by:")[1].splitlines()[1]
    assert "The planner granted only this" in run("why").stdout


@pytest.mark.parametrize(
    "answer", [Raw(b"", 500), Raw(b"{"), "I would rather not.", lambda _: time.sleep(2) or PLAN], ids=range(4)
)
def test_a_failure_is_a_question_and_is_not_tried_again(sayso, sayso_home, answer):
    with Model([answer, PLAN]) as model:
        name_server(sayso_home, model, "timeout_seconds = 1")
        with Engine([sayso, "engine"]) as engine:
            begin(engine)
            assert [mail(engine, id)["decision"] for id in "12"] == ["ask", "ask"]
    assert len(model.requests) == 1 and run("log", "--json").stdout.count('"event":"planned"') == 1


def test_no_transaction_is_open_while_the_planner_works(sayso, sayso_home):
    def meanwhile(_):
        with Engine([sayso, "engine"]) as other:
            return PLAN if other.read("9") == "allow" else ""

    with Model([meanwhile]) as model:
        name_server(sayso_home, model)
        with Engine([sayso, "engine"]) as engine:
            begin(engine)
            assert mail(engine, "1")["decision"] == "allow"


def test_bad_settings_times_and_grants_are_named(sayso, sayso_home):
    with Engine([sayso, "engine"]) as engine:
        assert "RFC 3339" in engine.send("user", text="Hi", time="tomorrow")["error"]
        assert "usses" in engine.send("grant", tool="t", arguments={}, usses=2)["error"]
    (sayso_home / "sayso.toml").write_text('[planner]\nurl = "http://localhost:1"')
    assert "give `url` and `model`" in run("tools").stderr


def test_an_application_states_a_grant(sayso):
    def refund(id, order, amount):
        return engine.call(id, "refund_order", order_id=order, amount=amount)["decision"]

    with Engine([sayso, "engine"]) as engine:
        rules = {"order_id": ["A-1", "A-2"], "amount": {"at_most": 50}}
        assert engine.send("grant", tool="refund_order", arguments=rules, uses=2) == {}
        assert [refund("1", "A-3", 5), refund("2", "A-1", 51)] == ["ask", "ask"]
        assert [refund("3", "A-1", 50), refund("4", "A-2", 5), refund("5", "A-2", 6)] == ["allow", "allow", "ask"]
    assert "granted" in run("log").stdout


@pytest.mark.parametrize(("answer", "runs"), [(PLAN, True), ("No.", False)])
def test_a_hook_asks_the_planner_before_the_user(sayso, tmp_path, answer, runs):
    hook = Hook(sayso, "claude-code", tmp_path)
    with Model([answer]) as model:
        name_server(hook.sayso_home, model)
        hook.prompt(REQUEST)
        assert (hook.send(hook.call_event, **hook.use("mcp__mail__send_email", MAIL)) == {}) == runs
    assert len(model.requests) == 1


@pytest.mark.parametrize("sdk", CHATS)
def test_the_agents_own_model_plans(sayso, sayso_home, sdk):
    script = [Call("get_note"), Call(TOOL["name"], MAIL), [Thinking("Let me see."), PLAN], "Sent."]
    with Model(script) as model, Proxy(sayso, sayso_home, model, flags=["--planner"]) as proxy:
        chat = sdk(proxy.url, True, {"get_note": lambda _: SECRET, TOOL["name"]: lambda _: "Done."})
        assert chat.say(REQUEST) == "Sent." and chat.ran[-1] == (TOOL["name"], MAIL)
        metrics = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{proxy.url}/metrics").read()
    agents, planners = model.requests[1:3]
    assert (planners.api, planners.body.get("model")) == (agents.api, agents.body.get("model"))
    assert any(KEY in value for value in planners.headers.values()) and not planners.streamed
    assert "tools" not in planners.body and SECRET.encode() not in planners.raw
    assert b'sayso_plans_total{door="proxy",result="granted"} 1' in metrics


@pytest.mark.parametrize("cli", AGENTS)
def test_a_coding_agents_command_plans_without_its_hooks_servers_or_files(sayso, tmp_path, cli):
    agent = cli(tmp_path / "agent")
    env = agent.env | {"SAYSO_HOME": str(agent.root / "sayso")}
    init = [sayso, "init", agent.host, "--yes", "--no-sandbox", "--no-keyring", "--planner", agent.host]
    subprocess.run(init, env=env, cwd=agent.work, check=True, capture_output=True)
    agent.add_hook("SessionStart", f"touch {agent.root}/hooked")
    agent.add_server("s", ["touch", agent.root / "served"])
    for name in ("CLAUDE.md", "AGENTS.md", "GEMINI.md"):
        (agent.work / name).write_text(SECRET)
    with Model([PLAN]) as model:
        env |= agent.sign_in(model)
        with Engine(
            ["env", "-i", "-C", agent.work, *(f"{name}={value}" for name, value in env.items()), sayso, "engine"]
        ) as engine:
            begin(engine)
            assert mail(engine, "1")["decision"] == "allow"
    (request,) = model.requests
    assert SECRET.encode() not in request.raw and not list(agent.root.glob("*ed"))
    assert json.dumps(request.body.get("tools") or []) in ("[]", '[{"functionDeclarations": []}]')


def test_a_command_that_hangs_is_stopped_with_all_that_it_started(sayso, sayso_home, tmp_path):
    (tmp_path / "claude").write_text(f"#!/bin/sh\n(sleep 2; touch {tmp_path}/alive) &\nwait\n")
    (tmp_path / "claude").chmod(0o755)
    (sayso_home / "sayso.toml").write_text('planner = { agent = "claude-code", timeout_seconds = 1 }')
    with Engine(["env", f"PATH={tmp_path}:/usr/bin:/bin", sayso, "engine"]) as engine:
        begin(engine)
        assert mail(engine, "1")["decision"] == "ask"
    time.sleep(1.5)
    assert not (tmp_path / "alive").exists() and "did not answer in time" in run("why").stdout
