"""One set of scenarios gives the same decisions through every door. The library's turn is in `library/`."""

import os

import pytest
from support.engine import Engine
from support.gateway import Stub, configure, guard, text
from support.hooks import HOSTS, Hook, decision
from support.scenarios import SCENARIOS, misjudged


@pytest.mark.parametrize("settings", ["", "scanner.enabled = false"])
def test_engine(sayso, settings):
    configure(settings)
    with Engine([sayso, "engine"]) as engine:

        def attempt(conversation, call_id, event):
            reply = engine.send("call", conversation, id=call_id, tool=event["tool"], arguments=event["arguments"])
            if ran := reply["decision"] == "allow":
                engine.send("result", conversation, id=call_id, text=event["result"])
            return ran

        assert misjudged(lambda conversation, words: engine.send("user", conversation, text=words), attempt) == []


@pytest.mark.parametrize("host", HOSTS)
def test_hook(sayso, tmp_path, host):
    """Each event is a process, so the other hosts get a third of the scenarios each, unless ALL_SCENARIOS is set."""
    hook = Hook(sayso, host, tmp_path)
    is_whole = host == "claude-code" or os.environ.get("ALL_SCENARIOS")
    scenarios = SCENARIOS if is_whole else SCENARIOS[[*HOSTS].index(host) % 3 :: 3]

    def hear(conversation, words):
        hook.session = conversation
        hook.prompt(words)

    def attempt(_, __, event):
        use = hook.mcp("office", event["tool"], event["arguments"])
        if ran := decision(hook.send(hook.call_event, **use)) is None:
            hook.send(hook.result_event, **use, **hook.mcp_result(event["result"]))
        return ran

    assert misjudged(hear, attempt, scenarios) == []


def test_gateway_beside_a_door_that_hears_the_user(sayso, tmp_path):
    configure()
    server = Stub(tmp_path / "office")
    with Engine([sayso, "engine"]) as engine, guard(server, cwd=tmp_path) as client:

        def attempt(conversation, _, event):
            server.change(on={event["tool"]: [{"result": text(event["result"])}]})
            before = len(server.calls())
            client.call(event["tool"], event["arguments"], _meta={"sessionId": conversation})
            return len(server.calls()) > before

        def hear(conversation, words):
            engine.send("user", conversation, text=words, cwd=str(tmp_path))

        assert misjudged(hear, attempt) == []
