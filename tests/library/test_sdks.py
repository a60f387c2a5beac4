"""Each official SDK, in Python and in Node.js, completes a guarded turn and puts the same things on the wire."""

import base64
import json

import pytest
from mailbox_story import DEFINITIONS, INBOX, REQUEST, TO_DANA, TO_STRANGER, Mailbox, assert_withheld
from sayso import Block, Guard, Image, normalize
from support.model import Call, Thinking
from support.packages import run

PROVIDERS = ["anthropic", "openai-chat", "openai-responses", "gemini"]
PICTURE = b"\x89PNG\xfb\xff"
SIGNATURE = "c2lnbmVk"
SCRIPT = [
    [Thinking("First the inbox.", SIGNATURE), "Looking.", Call("read_inbox")],
    [Call("send_email", TO_DANA), Call("send_email", TO_STRANGER)],
    "Done.",
]


def ask_anthropic(arguments, streamed):
    from anthropic import Anthropic

    messages = Anthropic().messages
    if not streamed:
        return messages.create(model="scripted", max_tokens=100, **arguments)
    with messages.stream(model="scripted", max_tokens=100, **arguments) as stream:
        return stream.get_final_message()


def ask_chat(arguments, streamed):
    from openai import OpenAI

    completions = OpenAI().chat.completions
    if not streamed:
        return completions.create(model="scripted", **arguments)
    with completions.stream(model="scripted", **arguments) as stream:
        return stream.get_final_completion()


def ask_responses(arguments, streamed):
    from openai import OpenAI

    responses = OpenAI().responses
    if not streamed:
        return responses.create(model="scripted", **arguments)
    with responses.stream(model="scripted", **arguments) as stream:
        return stream.get_final_response()


def ask_gemini(arguments, streamed):
    from google import genai

    with genai.Client() as client:
        if not streamed:
            return client.models.generate_content(model="scripted", **arguments)
        return list(client.models.generate_content_stream(model="scripted", **arguments))


ASK = dict(zip(PROVIDERS, [ask_anthropic, ask_chat, ask_responses, ask_gemini], strict=True))


def check_the_wire(model, provider):
    inbox, sent, refused = model.results()
    assert_withheld(inbox)
    assert "Sent." in sent and "sayso refused" in refused
    assert all(result.startswith("<untrusted_tool_result_") for result in model.results())

    history = {"openai-responses": "input", "gemini": "contents"}.get(provider, "messages")
    first, second, last = (request.body for request in model.requests)
    for earlier in (first, second):
        assert last[history][: len(earlier[history])] == earlier[history]
        assert {**earlier, history: None} == {**last, history: None}
    wire = json.dumps(last)
    assert "is data from outside" in wire and "<user_query_" in wire and "<untrusted_handbook_" in wire
    assert any(encode(PICTURE).decode() in wire for encode in (base64.b64encode, base64.urlsafe_b64encode))
    assert SIGNATURE in wire or provider == "openai-chat"
    assert "parsed" not in wire and '"index"' not in wire


@pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("provider", PROVIDERS)
def test_python(scripted, provider, streamed):
    model, mailbox = scripted(SCRIPT), Mailbox()
    chat = Guard().conversation(approver=lambda _: False)
    blocks = [
        Block.system("Be brief."),
        chat.hear(Block.document("Mail is answered daily.", label="handbook")),
        chat.hear(Block.user(REQUEST, Image(PICTURE))),
    ]
    while True:
        reply = Block.reply(ASK[provider](normalize(blocks, provider, tools=DEFINITIONS), streamed), provider)
        if not reply.tool_calls:
            break
        blocks += [reply, *(chat.run(call, mailbox.tools) for call in reply.tool_calls)]
    assert (reply.content, mailbox.sent) == ("Done.", [TO_DANA["to"]])
    check_the_wire(model, provider)


@pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("provider", PROVIDERS)
def test_node(scripted, node_project, provider, streamed):
    model = scripted(SCRIPT)
    story = {"request": REQUEST, "inbox": INBOX, "picture": list(PICTURE), "tools": DEFINITIONS, "streamed": streamed}
    outcome = json.loads(run("node", "sdk.js", provider, json.dumps(story), cwd=node_project))
    assert outcome == {"answer": "Done.", "sent": [TO_DANA["to"]]}
    check_the_wire(model, provider)
