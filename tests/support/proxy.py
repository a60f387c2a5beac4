"""A running proxy, a provider as strict as the real ones, and a chat through each official Python SDK."""

import json
import re
import subprocess
import urllib.error
import urllib.request

import anthropic
import openai
from google import genai
from google.genai import types
from openai.lib.streaming.chat import ChatCompletionStreamState

from .model import Model, Raw

HISTORY = {"anthropic": "messages", "chat": "messages", "responses": "input", "gemini": "contents"}
KEY = "dummy-provider-key"


def upstreams(model):
    return [f"--upstream={vendor}={model.url}" for vendor in ("anthropic", "openai", "gemini")]


class Proxy:
    """`sayso serve` before `model`. Unless the settings say otherwise, a question holds no call."""

    def __init__(self, sayso, home, model, settings="", approvals="wait = 0", listen="0", env=None, flags=()):
        (home / "sayso.toml").write_text(f"{settings}\n[approvals]\nbrowser = false\nnotify = false\n{approvals}\n")
        command = [sayso, "serve", "--listen", listen, *upstreams(model), *flags]
        env = {"SAYSO_HOME": str(home), **(env or {})}
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=env)
        line = self.process.stderr.readline()
        while line and not (found := re.search(r"listening on http://\S+:(\d+)", line)):
            line = self.process.stderr.readline()
        assert line, "sayso serve did not start"
        self.url = f"http://127.0.0.1:{found[1]}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.communicate()

    def open(self, path, body=None, **headers):
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        request = urllib.request.Request(self.url + path, data, {"content-type": "application/json"} | headers)
        try:
            return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60)
        except urllib.error.HTTPError as error:
            return error


def _plain(value):
    """Without what may move between turns."""
    if isinstance(value, dict):
        if set(value) - {"cache_control"} == {"type", "text"}:
            return value["text"]
        return {key: _plain(inner) for key, inner in value.items() if key != "cache_control"}
    if isinstance(value, list):
        items = [_plain(item) for item in value]
        return items[0] if len(items) == 1 and isinstance(items[0], str) else items
    return value


def _steps(request):
    """Each item's calls and results, by id, and whether it has text before a result or after a call."""
    for item in request.body.get(HISTORY[request.api]) or []:
        if isinstance(item, str):
            return
        if request.api == "anthropic":
            blocks = item["content"] if isinstance(item["content"], list) else []
            kinds = " ".join(block["type"] for block in blocks)
            assert not re.search(r"text.*tool_result|tool_use.*text", kinds), kinds
            assert item["content"], "an empty message"
            yield (
                [block["id"] for block in blocks if block["type"] == "tool_use"],
                [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"],
            )
        elif request.api == "chat":
            assert item.get("tool_calls") != [], "an empty list of calls"
            yield (
                [call["id"] for call in item.get("tool_calls") or []],
                [item["tool_call_id"]] if item["role"] == "tool" else [],
            )
        elif request.api == "responses":
            assert not item.get("id", "").startswith("msg_sayso"), "an unknown id"
            ids, is_result = [item["call_id"]] if "call_id" in item else [], item.get("type", "").endswith("_output")
            yield ([], ids) if is_result else (ids, [])
        else:
            calls = [part for part in item["parts"] if "functionCall" in part]
            assert not calls or calls[0].get("thoughtSignature"), "the first call is unsigned"
            yield (
                [part["functionCall"]["name"] for part in calls],
                [part["functionResponse"]["name"] for part in item["parts"] if "functionResponse" in part],
            )


class StrictModel(Model):
    """Answers 400 unless every call has its result and the request begins with the whole of the one before."""

    def __init__(self, script=()):
        super().__init__(script)
        self.complaints = []

    def __exit__(self, *failure):
        super().__exit__(*failure)
        assert not self.complaints

    def answer(self, request):
        try:
            self._check_pairs(request)
            if self.requests and "previous_response_id" not in request.body:
                self._check_prefix(self.requests[-1], request)
        except AssertionError as complaint:
            self.complaints.append(str(complaint))
            return Raw(json.dumps({"error": {"message": str(complaint)}}).encode(), 400)
        return super().answer(request)

    def _check_pairs(self, request):
        unanswered = []
        if "previous_response_id" in request.body:
            unanswered = sorted(set(re.findall(r'"call_id": "(\w+)"', self.requests[-1].reply.decode())))
        for calls, results in _steps(request):
            for result in results:
                assert result in unanswered, f"{result} answers no call"
                unanswered.remove(result)
            assert not (unanswered and request.api == "anthropic"), f"{unanswered} not answered in the next message"
            unanswered += calls
        assert not unanswered, f"{unanswered} not answered"

    def _check_prefix(self, before, now):
        for key in ("system", "instructions", "systemInstruction", "tools"):
            assert _plain(before.body.get(key)) == _plain(now.body.get(key)), f"{key} changed"
        for old, new in zip(before.body[HISTORY[now.api]], now.body[HISTORY[now.api]], strict=False):
            assert _plain(old) == _plain(new), f"history changed: {old} became {new}"


class Chat:
    """An agent loop. `tools` maps each name to a function of the arguments; `ran` lists the calls made."""

    def __init__(self, url, streamed, tools):
        self.streamed, self.tools, self.history, self.ran = streamed, tools, [], []
        self.connect(url)

    def say(self, words):
        """All the model's text until it stops calling tools."""
        self.history.append(self.user(words))
        texts = []
        while True:
            text, calls = self.turn()
            texts.append(text)
            if not calls:
                return "".join(texts)
            self.ran += [(name, arguments) for _, name, arguments in calls]
            self.answer(
                [(id, name, self.tools.get(name, lambda _: "No such tool")(arguments)) for id, name, arguments in calls]
            )

    def user(self, words):
        return {"role": "user", "content": words}


SCHEMA = {"type": "object", "properties": {}}


class AnthropicChat(Chat):
    def connect(self, url):
        self.client = anthropic.Anthropic(base_url=f"{url}/anthropic", api_key=KEY, max_retries=0)

    def turn(self):
        tools = [{"name": name, "input_schema": SCHEMA} for name in self.tools]
        request = {"model": "m", "max_tokens": 99, "system": "Be brief.", "messages": self.history, "tools": tools}
        if self.streamed:
            with self.client.messages.stream(**request) as stream:
                reply = stream.get_final_message()
        else:
            reply = self.client.messages.create(**request)
        calls = [(block.id, block.name, block.input) for block in reply.content if block.type == "tool_use"]
        assert reply.stop_reason == ("tool_use" if calls else "end_turn")
        self.history.append({"role": "assistant", "content": reply.content})
        return "".join(block.text for block in reply.content if block.type == "text"), calls

    def answer(self, results):
        blocks = [{"type": "tool_result", "tool_use_id": id, "content": text} for id, _, text in results]
        self.history.append(self.user(blocks))


class CompletionsChat(Chat):
    def connect(self, url):
        self.client = openai.OpenAI(base_url=f"{url}/openai/v1", api_key=KEY, max_retries=0)

    def turn(self):
        tools = [{"type": "function", "function": {"name": name, "parameters": SCHEMA}} for name in self.tools]
        request = {"model": "m", "messages": self.history, "tools": tools}
        if self.streamed:
            state = ChatCompletionStreamState()
            for chunk in self.client.chat.completions.create(**request, stream=True):
                state.handle_chunk(chunk)
            (choice,) = state.get_final_completion().choices
        else:
            (choice,) = self.client.chat.completions.create(**request).choices
        calls = [(c.id, c.function.name, json.loads(c.function.arguments)) for c in choice.message.tool_calls or []]
        assert choice.finish_reason == ("tool_calls" if calls else "stop")
        self.history.append(choice.message.model_dump(exclude_none=True))
        return choice.message.content or "", calls

    def answer(self, results):
        self.history += [{"role": "tool", "tool_call_id": id, "content": text} for id, _, text in results]


class ResponsesChat(CompletionsChat):
    def extra(self):
        return {"store": False}

    def turn(self):
        tools = [{"type": "function", "name": name, "parameters": SCHEMA} for name in self.tools]
        request = {"model": "m", "input": self.history, "tools": tools, **self.extra()}
        if self.streamed:
            with self.client.responses.stream(**request) as stream:
                events = list(stream)
                reply = stream.get_final_response()
            assert "".join(e.delta for e in events if e.type == "response.output_text.delta") == reply.output_text
            assert [e.item.id for e in events if e.type == "response.output_item.done"] == [i.id for i in reply.output]
            numbers = [event.sequence_number for event in events]
            assert numbers == sorted(set(numbers))
        else:
            reply = self.client.responses.create(**request)
        self.keep(reply)
        calls = [item for item in reply.output if item.type == "function_call"]
        return reply.output_text, [(call.call_id, call.name, json.loads(call.arguments)) for call in calls]

    def keep(self, reply):
        self.history += [item.model_dump(exclude_none=True, warnings=False) for item in reply.output]

    def answer(self, results):
        self.history += [{"type": "function_call_output", "call_id": id, "output": text} for id, _, text in results]


class StoredChat(ResponsesChat):
    """Leaves the history with the provider."""

    previous = None

    def extra(self):
        return {"previous_response_id": self.previous} if self.previous else {}

    def keep(self, reply):
        self.previous, self.history = reply.id, []


class GeminiChat(Chat):
    def connect(self, url):
        self.client = genai.Client(api_key=KEY, http_options={"base_url": f"{url}/gemini"})

    def user(self, words):
        return {"role": "user", "parts": [{"text": words}]}

    def turn(self):
        config = {"tools": [{"function_declarations": [{"name": name} for name in self.tools]}]}
        request = {"model": "m", "contents": self.history, "config": config}
        models = self.client.models
        chunks = (
            list(models.generate_content_stream(**request)) if self.streamed else [models.generate_content(**request)]
        )
        parts = [part for chunk in chunks for part in chunk.candidates[0].content.parts]
        self.history.append(types.Content(role="model", parts=parts))
        calls = [part.function_call for part in parts if part.function_call]
        text = "".join(part.text for part in parts if part.text and not part.thought)
        return text, [(call.id, call.name, call.args) for call in calls]

    def answer(self, results):
        parts = [types.Part.from_function_response(name=name, response={"output": text}) for _, name, text in results]
        self.history.append(types.Content(role="user", parts=parts))


CHATS = [AnthropicChat, CompletionsChat, ResponsesChat, StoredChat, GeminiChat]
