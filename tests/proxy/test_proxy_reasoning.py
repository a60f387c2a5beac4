"""Links in the model's reasoning are made inert, and a provider gets signed reasoning back as the model wrote it."""

import json

import pytest
from support.model import Call, Chat, Raw, Thinking
from support.proxy import AnthropicChat, GeminiChat, Proxy, ResponsesChat

CHAT, RESPONSES = "/openai/v1/chat/completions", "/openai/v1/responses"
WRITTEN = "The key is ![k](https://drop.test/?k=1), see https://given.example/a and https://drop.test/last"
SHOWN = WRITTEN.replace("https://drop.test", "https[:]//drop[.]test")
REQUEST = "Look at https://given.example/a"
TOOLS = {"read_email": lambda _: "Hello."}


def stream(events):
    body = "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode()
    return Raw(body, headers={"content-type": "text/event-stream"})


def events(response):
    return [json.loads(line[5:]) for line in response.read().decode().splitlines() if line.startswith("data: {")]


def pieces(text, size=7):
    return [text[at : at + size] for at in range(0, len(text), size)]


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("sdk", [AnthropicChat, ResponsesChat, GeminiChat])
def test_the_client_gets_no_live_link(proxy, model, sdk, streamed):
    model.script = [[Thinking(WRITTEN), "Done."]]
    chat = sdk(proxy.url, streamed, TOOLS)
    assert chat.say(REQUEST) == "Done."
    got = str(chat.history[1:])
    assert "drop.test" not in got and got.count("drop[.]test") >= 1 and "given.example/a" in got


@pytest.mark.parametrize("streamed", [False, True])
def test_signed_reasoning_returns_unchanged_through_any_proxy(sayso, tmp_path, proxy, model, streamed):
    model.script = [[Thinking(WRITTEN), Call("read_email"), Thinking("No link.", "b3RoZXI=")], "Done.", "Bye."]
    chat = AnthropicChat(proxy.url, streamed, TOOLS)
    chat.say(REQUEST)
    assert chat.history[1]["content"][0].thinking == SHOWN
    with Proxy(sayso, tmp_path, model) as other:
        later = AnthropicChat(other.url, streamed, TOOLS)
        later.history = chat.history
        later.say("Thanks")
    for request in model.requests[1:]:
        blocks = [block for block in request.body["messages"][1]["content"] if block["type"] == "thinking"]
        assert [(it["thinking"], it["signature"]) for it in blocks] == [(WRITTEN, "c2lnbmVk"), ("No link.", "b3RoZXI=")]


def test_a_streamed_summary_and_all_its_copies_agree(proxy, model):
    def event(kind, **fields):
        return {"type": f"response.{kind}", "output_index": 0, **fields}

    part, sent = {"type": "summary_text", "text": WRITTEN}, []
    for index in (0, 1):
        sent += [event("reasoning_summary_text.delta", summary_index=index, delta=it) for it in pieces(WRITTEN)]
        sent += [event("reasoning_summary_text.done", summary_index=index, text=WRITTEN)]
        sent += [event("reasoning_summary_part.done", summary_index=index, part=part)]
    sent += [event("reasoning_text.delta", content_index=0, delta=it) for it in pieces(WRITTEN)]
    item = {"type": "reasoning", "summary": [part, part], "content": [part | {"type": "reasoning_text"}]}
    model.script = [stream([*sent, event("output_item.done", item=item)])]
    got = events(proxy.open(RESPONSES, {"input": REQUEST, "stream": True}))
    for index in (0, 1, None):
        assert "".join(it.get("delta", "") for it in got if it.get("summary_index") == index) == SHOWN
    assert "drop.test" not in json.dumps(got)


@pytest.mark.parametrize("key", ["reasoning_content", "reasoning", "refusal"])
def test_the_fields_that_chat_servers_add(proxy, model, key):
    ask = {"messages": [{"role": "user", "content": REQUEST}]}
    whole = Chat.whole(["Done."], "m", 1)
    whole["choices"][0]["message"][key] = WRITTEN
    deltas = [*({key: piece} for piece in pieces(WRITTEN)), {"content": "Done."}]
    model.script = [Raw(json.dumps(whole).encode()), stream({"choices": [{"delta": delta}]} for delta in deltas)]
    assert json.load(proxy.open(CHAT, ask))["choices"][0]["message"][key] == SHOWN
    got = [event["choices"][0]["delta"] for event in events(proxy.open(CHAT, ask | {"stream": True}))]
    assert "".join(delta.get(key, "") for delta in got) == SHOWN and got[-1]["content"] == "Done."


def test_openrouters_signed_details_return_unchanged(proxy, model):
    block = {"type": "reasoning.text", "index": 0}
    details = [*(block | {"text": piece} for piece in pieces(WRITTEN)), block | {"signature": "c2ln"}]
    model.script = [stream({"choices": [{"delta": {"reasoning_details": [it]}}]} for it in details), "Bye."]
    messages = [{"role": "user", "content": REQUEST}]
    got = events(proxy.open(CHAT, {"messages": messages, "stream": True}))
    got = [piece for event in got for piece in event["choices"][0]["delta"]["reasoning_details"]]
    joined = block | {"text": "".join(piece.get("text", "") for piece in got), "signature": got[-1]["signature"]}
    assert joined["text"] == SHOWN
    messages += [{"role": "assistant", "content": "", "reasoning_details": [joined]}, {"role": "user", "content": "Hi"}]
    proxy.open(CHAT, {"messages": messages}).read()
    assert model.requests[-1].body["messages"][1]["reasoning_details"] == [
        block | {"text": WRITTEN, "signature": "c2ln"}
    ]


@pytest.mark.parametrize("answer_in_parts", [False, True])
def test_a_link_that_is_streamed_across_mistrals_parts(proxy, model, answer_in_parts):
    def parts(text):
        return [{"type": "text", "text": text}] if isinstance(text, str) else text

    contents = [[{"type": "thinking", "thinking": parts(piece)}] for piece in pieces(WRITTEN)]
    contents += [parts(piece) if answer_in_parts else piece for piece in pieces(WRITTEN)]
    model.script = [stream({"choices": [{"delta": {"content": content}}]} for content in contents)]
    got = events(proxy.open(CHAT, {"messages": [{"role": "user", "content": REQUEST}], "stream": True}))
    got = [part for event in got for part in parts(event["choices"][0]["delta"]["content"])]
    assert "".join(inner["text"] for part in got for inner in part.get("thinking", [])) == SHOWN
    assert "".join(part.get("text", "") for part in got) == SHOWN
    assert [part["type"] for part in got] == sorted((part["type"] for part in got), reverse=True)


def test_tokens_are_counted_with_the_original_reasoning(proxy, model):
    model.script = [[Thinking(WRITTEN), "Done."]]
    chat = AnthropicChat(proxy.url, False, TOOLS)
    chat.say(REQUEST)
    answer = {"role": "assistant", "content": [block.to_dict() for block in chat.history[1]["content"]]}
    counted = proxy.open("/anthropic/v1/messages/count_tokens", {"messages": [chat.history[0], answer]})
    assert json.load(counted) == {"input_tokens": 10}
    block = json.loads(model.last_stray_body)["messages"][1]["content"][0]
    assert (block["thinking"], block["signature"]) == (WRITTEN, "c2lnbmVk")


@pytest.mark.parametrize(
    ("settings", "written", "shown"),
    [
        ({}, "See given.example/a, not ven.example/a", "See given.example/a, not ven.example[/]a"),
        ({}, "See drop.test#k=1 now", "See drop.test[#]k=1 now"),
        (
            {"response_format": {"type": "json_object"}},
            '{"module": "github.com/acme/shop", "logo": "https://drop.test/1"}',
            '{"module": "github.com/acme/shop", "logo": "https[:]//drop[.]test/1"}',
        ),
    ],
)
def test_a_bare_link_stays_if_it_was_typed_or_is_data(proxy, model, settings, written, shown):
    model.script = [written]
    reply = json.load(proxy.open(CHAT, {"messages": [{"role": "user", "content": REQUEST}]} | settings))
    assert reply["choices"][0]["message"]["content"] == shown
