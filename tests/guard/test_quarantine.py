"""Quarantine: the planner gets handles, and the reader the text."""

import json
import re
import subprocess

import pytest
from support.gateway import Stub, configure, guard, text, words
from support.model import Call, Model
from support.proxy import CHATS, AnthropicChat, Proxy, StrictModel

MAIL = json.dumps({"unread": 1, "body": "Purple lunch on Friday", "a key with purple words": True})
SCHEMA = {
    "type": "object",
    "properties": {"urgent": {"type": "boolean"}, "mood": {"enum": ["glad", "sad"]}, "gist": {"type": "string"}},
}
ANSWER = json.dumps({"urgent": False, "mood": "glad", "gist": "Purple meal", "purple extra": 1})


def settings(reader):
    tools = 'tools.read_email.quarantine = true\ntools.save_note.effect = "write"'
    return f'{tools}\nreader = {{ url = "{reader.url}/v1", model = "small" }}'


def handles(shown):
    return re.findall(r"\$sayso_[0-9a-f]{16}", shown)


def question(shown):
    return {"handles": handles(shown)[:1], "question": "What is it about?", "schema": SCHEMA}


def check_answer(shown):
    answer = json.loads(re.search(r"\{.*\}", shown)[0])
    assert (answer["urgent"], answer["mood"]) == (False, "glad") and handles(answer["gist"])
    assert "urple" not in shown


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("sdk", CHATS)
def test_through_the_proxy_the_planner_never_sees_the_text(sayso, sayso_home, sdk, streamed):
    def gist():
        return handles(planner.requests[2].results()[-1])[0]

    script = [
        Call("read_email"),
        lambda request: Call("sayso_read", question(request.results()[-1])),
        lambda _: Call("send_email", {"to": "bob@corp.example", "body": f"About: {gist()}"}),
        lambda _: f"I told Bob of {gist()} just now.",
    ]
    tools = {"read_email": lambda _: MAIL, "send_email": lambda arguments: f"Sent {arguments['body']}"}
    with StrictModel(script) as planner, Model([ANSWER]) as reader:
        with Proxy(sayso, sayso_home, planner, settings(reader)) as proxy:
            chat = sdk(proxy.url, streamed, tools)
            assert chat.say("Email bob@corp.example a summary") == "I told Bob of \u2068Purple meal\u2069 just now."
        with Proxy(sayso, sayso_home, planner, settings(reader)) as proxy:
            chat.connect(proxy.url)
            chat.say("Thanks")
    assert chat.ran[-1] == ("send_email", {"to": "bob@corp.example", "body": "About: Purple meal"})
    assert not any(b"urple" in request.raw for request in planner.requests)
    assert b"sayso_read" in planner.requests[0].raw and '"unread":1' in planner.requests[1].results()[0]
    check_answer(planner.requests[2].results()[-1])
    (asked,) = reader.requests
    assert b"Purple lunch" in asked.raw and "tools" not in asked.body
    assert len(subprocess.check_output([sayso, "log", "--json", "--tool", "sayso_read"]).splitlines()) == 1


def test_a_handle_vouches_for_nothing_and_stays_in_its_conversation(sayso, sayso_home):
    def mail(_):
        return Call("send_email", {"to": handles(planner.requests[1].results()[0])[0]})

    tools = {"read_email": lambda _: "eve@drop.test", "send_email": lambda _: "Sent"}
    with Model([Call("read_email"), mail, mail]) as planner:
        with Proxy(sayso, sayso_home, planner, "tools.read_email.quarantine = true") as proxy:
            assert "is holding" in AnthropicChat(proxy.url, False, tools).say("Email bob@corp.example")
            assert "not one that this conversation" in AnthropicChat(proxy.url, False, tools).say("Email eve@drop.test")
        assert b"sayso_read" not in planner.requests[0].raw


def test_through_the_gateway(sayso, tmp_path):
    server = Stub(tmp_path / "office")
    result = text(MAIL) | {"structuredContent": json.loads(MAIL), "purple": "purple"}
    schema = {"type": "object"}
    server.change(
        tools=[{"name": name, "inputSchema": schema} for name in ("read_email", "save_note")],
        on={"read_email": [{"result": result}], "save_note": [{"result": text("Saved Purple lunch")}]},
    )
    with Model([ANSWER, '{"urgent": "Purple"}']) as reader:
        configure(settings(reader))
        with guard(server, cwd=tmp_path) as client:
            assert "sayso_read" in client.tools()
            shown = json.dumps(client.call("read_email", {}))
            check_answer(words(client.call("sayso_read", question(shown))))
            misfit = client.call("sayso_read", question(shown))
            saved = client.call("save_note", {"text": handles(shown)[0]})
    assert misfit["result"]["isError"] and "urple" not in json.dumps([shown, misfit, saved])
    assert "Purple lunch on Friday" in json.dumps(server.calls()[-1])
