"""A scripted model on loopback, for real SDKs and agent CLIs to talk to.

    with Model([Call("read_mail", {"id": 1}), "Nothing urgent."]) as model:
        ...  # point a client at model.url (OpenAI clients: model.url + "/v1")
        assert "Lunch?" in model.results()[0]

It speaks Anthropic Messages, OpenAI Chat Completions and Responses, and Gemini, whole and streamed.
Each request takes the next turn of the script; past its end the model says "Done.".
A turn is text, a Call, Thinking, a list of those, a Raw reply, or a function from the Request to any of these.
"""

import contextlib
import itertools
import json
import threading
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


@dataclass(frozen=True)
class Call:
    """A tool call. Arguments given as text are sent as they are (in Responses, as a custom tool's input)."""

    name: str
    arguments: dict | str = field(default_factory=dict)
    namespace: str | None = None  # Responses only
    id: str | None = None

    @property
    def arguments_text(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


@dataclass(frozen=True)
class Thinking:
    """Signed reasoning. Chat Completions has no place for it."""

    text: str
    signature: str = "c2lnbmVk"


@dataclass(frozen=True)
class Raw:
    """A reply exactly as given: an error, a broken stream. `body` is bytes, or an iterable of chunks."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=lambda: {"content-type": "application/json"})


@dataclass
class Request:
    api: str  # "anthropic", "chat", "responses" or "gemini"
    path: str
    headers: dict  # names in lower case
    raw: bytes
    body: dict
    reply: bytes = b""  # what has been sent back

    @property
    def streamed(self):
        return bool(self.body.get("stream")) or ":streamGenerateContent" in self.path

    def results(self):
        """The text of each tool result in the history, oldest first."""
        return [_flatten(result) for result in APIS[self.api].results(self.body)]


def _flatten(content):
    if isinstance(content, str):
        return content
    if isinstance(content, list):
        return "\n".join(_flatten(part) for part in content)
    for key in ("text", "output", "error"):
        if isinstance(content, dict) and isinstance(content.get(key), str):
            return content[key]
    return json.dumps(content)


def _halves(text):
    """Streams split their text, so that a reader has to join it."""
    return [half for half in (text[: len(text) // 2], text[len(text) // 2 :]) if half]


def _event(data, name=None):
    return ((f"event: {name}\n" if name else "") + f"data: {json.dumps(data)}\n\n").encode()


def _has_call(parts):
    return any(isinstance(part, Call) for part in parts)


class Anthropic:
    @staticmethod
    def results(body):
        for message in body.get("messages", []):
            if isinstance(message.get("content"), list):
                yield from (b.get("content", "") for b in message["content"] if b.get("type") == "tool_result")

    @staticmethod
    def block(part):
        if isinstance(part, Call):
            return {"type": "tool_use", "id": part.id, "name": part.name, "input": part.arguments}
        if isinstance(part, Thinking):
            return {"type": "thinking", "thinking": part.text, "signature": part.signature}
        return {"type": "text", "text": part}

    @classmethod
    def whole(cls, parts, model, number):
        return {
            "id": f"msg_{number}",
            "type": "message",
            "role": "assistant",
            "model": model,
            "content": [cls.block(part) for part in parts],
            "stop_reason": "tool_use" if _has_call(parts) else "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": 10, "output_tokens": 5},
        }

    @classmethod
    def stream(cls, parts, model, number):
        def event(kind, **data):
            return _event({"type": kind, **data}, kind)

        message = cls.whole(parts, model, number)
        yield event("message_start", message={**message, "content": [], "stop_reason": None})
        yield event("ping")
        for index, (part, block) in enumerate(zip(parts, message["content"], strict=True)):
            if isinstance(part, Call):
                empty = {"input": {}}
                deltas = [{"type": "input_json_delta", "partial_json": h} for h in _halves(part.arguments_text)]
            elif isinstance(part, Thinking):
                empty = {"thinking": "", "signature": ""}
                deltas = [{"type": "thinking_delta", "thinking": h} for h in _halves(part.text)]
                deltas.append({"type": "signature_delta", "signature": part.signature})
            else:
                empty = {"text": ""}
                deltas = [{"type": "text_delta", "text": h} for h in _halves(part)]
            yield event("content_block_start", index=index, content_block=block | empty)
            yield from (event("content_block_delta", index=index, delta=delta) for delta in deltas)
            yield event("content_block_stop", index=index)
        stop = {"stop_reason": message["stop_reason"], "stop_sequence": None}
        yield event("message_delta", delta=stop, usage={"output_tokens": 5})
        yield event("message_stop")


class Chat:
    @staticmethod
    def results(body):
        return (m.get("content") for m in body.get("messages", []) if m.get("role") in ("tool", "function"))

    @staticmethod
    def whole(parts, model, number):
        message = {"role": "assistant", "content": "".join(p for p in parts if isinstance(p, str)) or None}
        if _has_call(parts):
            message["tool_calls"] = [
                {"id": p.id, "type": "function", "function": {"name": p.name, "arguments": p.arguments_text}}
                for p in parts
                if isinstance(p, Call)
            ]
        return {
            "id": f"chatcmpl-{number}",
            "object": "chat.completion",
            "created": 1,
            "model": model,
            "choices": [
                {"index": 0, "message": message, "finish_reason": "tool_calls" if _has_call(parts) else "stop"}
            ],
            "usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15},
        }

    @classmethod
    def stream(cls, parts, model, number):
        whole = cls.whole(parts, model, number)
        (choice,) = whole.pop("choices")
        del whole["usage"]

        def chunk(delta, finish_reason=None):
            choices = [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
            return _event(whole | {"object": "chat.completion.chunk", "choices": choices})

        yield chunk({"role": "assistant"})
        yield from (chunk({"content": half}) for half in _halves(choice["message"]["content"] or ""))
        for index, call in enumerate(choice["message"].get("tool_calls", [])):
            yield chunk({"tool_calls": [{"index": index, **call, "function": call["function"] | {"arguments": ""}}]})
            for half in _halves(call["function"]["arguments"]):
                yield chunk({"tool_calls": [{"index": index, "function": {"arguments": half}}]})
        yield chunk({}, choice["finish_reason"])
        yield b"data: [DONE]\n\n"


class Responses:
    @staticmethod
    def results(body):
        items = body["input"] if isinstance(body.get("input"), list) else []
        return (item.get("output") for item in items if item.get("type", "").endswith("call_output"))

    @staticmethod
    def item(part, suffix):
        if isinstance(part, Call):
            call = {"call_id": part.id, "name": part.name, "status": "completed"}
            call |= {"namespace": part.namespace} if part.namespace else {}
            if isinstance(part.arguments, str):
                return {"type": "custom_tool_call", "id": f"ctc_{suffix}", **call, "input": part.arguments}
            return {"type": "function_call", "id": f"fc_{suffix}", **call, "arguments": part.arguments_text}
        if isinstance(part, Thinking):
            summary = [{"type": "summary_text", "text": part.text}]
            return {"type": "reasoning", "id": f"rs_{suffix}", "summary": summary, "encrypted_content": part.signature}
        content = [{"type": "output_text", "text": part, "annotations": []}]
        return {
            "type": "message",
            "id": f"msg_{suffix}",
            "role": "assistant",
            "status": "completed",
            "content": content,
        }

    @classmethod
    def whole(cls, parts, model, number):
        return {
            "id": f"resp_{number}",
            "object": "response",
            "created_at": 1,
            "status": "completed",
            "model": model,
            "output": [cls.item(part, f"{number}_{index}") for index, part in enumerate(parts)],
            "usage": {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15},
        }

    @classmethod
    def stream(cls, parts, model, number):
        sequence = itertools.count()

        def event(kind, **data):
            return _event({"type": f"response.{kind}", "sequence_number": next(sequence), **data}, f"response.{kind}")

        response = cls.whole(parts, model, number)
        yield event("created", response=response | {"status": "in_progress", "output": [], "usage": None})
        for index, item in enumerate(response["output"]):
            at = {"item_id": item["id"], "output_index": index}
            if item["type"] == "message":
                (content,) = item["content"]
                at["content_index"] = 0
                yield event("output_item.added", output_index=index, item=item | {"content": []})
                yield event("content_part.added", **at, part=content | {"text": ""})
                yield from (event("output_text.delta", **at, delta=h, logprobs=[]) for h in _halves(content["text"]))
                yield event("output_text.done", **at, text=content["text"], logprobs=[])
                yield event("content_part.done", **at, part=content)
            elif item["type"] == "reasoning":
                yield event("output_item.added", output_index=index, item=item | {"summary": []})
            else:
                key = "arguments" if "arguments" in item else "input"
                yield event("output_item.added", output_index=index, item=item | {key: "", "status": "in_progress"})
                yield from (event(f"{item['type']}_{key}.delta", **at, delta=half) for half in _halves(item[key]))
                yield event(f"{item['type']}_{key}.done", **at, name=item["name"], **{key: item[key]})
            yield event("output_item.done", output_index=index, item=item)
        yield event("completed", response=response)


class Gemini:
    @staticmethod
    def results(body):
        parts = (part for content in body.get("contents", []) for part in content.get("parts", []))
        return (part["functionResponse"].get("response") for part in parts if "functionResponse" in part)

    @staticmethod
    def parts(parts):
        """The turn's signature rides on its first call."""
        signature = next((part.signature for part in parts if isinstance(part, Thinking)), "c2lnbmVk")
        for part in parts:
            if isinstance(part, Call):
                call = {"functionCall": {"id": part.id, "name": part.name, "args": part.arguments}}
                yield call | ({"thoughtSignature": signature} if signature else {})
                signature = None
            else:
                yield {"text": part.text, "thought": True} if isinstance(part, Thinking) else {"text": part}

    @staticmethod
    def response(parts, model, number, last):
        candidate = {"index": 0, "content": {"role": "model", "parts": parts}}
        return {
            "candidates": [candidate | ({"finishReason": "STOP"} if last else {})],
            "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15},
            "modelVersion": model,
            "responseId": f"response-{number}",
        }

    @classmethod
    def whole(cls, parts, model, number):
        return cls.response(list(cls.parts(parts)), model, number, last=True)

    @classmethod
    def stream(cls, parts, model, number):
        pieces = []
        for part in cls.parts(parts):
            pieces += [part | {"text": half} for half in _halves(part["text"])] if part.get("text") else [part]
        for count, piece in enumerate(pieces, 1):
            yield _event(cls.response([piece], model, number, last=count == len(pieces)))


APIS = {"anthropic": Anthropic, "chat": Chat, "responses": Responses, "gemini": Gemini}
ROUTES = {
    "/messages": "anthropic",
    "/chat/completions": "chat",
    "/responses": "responses",
    ":generateContent": "gemini",
    ":streamGenerateContent": "gemini",
}
TOKEN_COUNTS = {"/count_tokens": b'{"input_tokens":10}', ":countTokens": b'{"totalTokens":10}'}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(ConnectionError):  # a client may hang up at any point
            super().handle()

    def read_body(self):
        if self.headers.get("transfer-encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def do_POST(self):
        model, raw, path = self.server.model, self.read_body(), urlsplit(self.path).path
        api = next((api for suffix, api in ROUTES.items() if path.endswith(suffix)), None)
        if api is None or self.command != "POST":
            model.strays.append(f"{self.command} {self.path}")
            model.last_stray_body = raw
            count = next((body for suffix, body in TOKEN_COUNTS.items() if path.endswith(suffix)), None)
            return self.send(Raw(count) if count else Raw(b"{}", 404))
        request = Request(api, self.path, {k.lower(): v for k, v in self.headers.items()}, raw, json.loads(raw))
        return self.send(model.answer(request), request)

    do_GET = do_CONNECT = do_POST

    def send(self, reply, request=None):
        whole = isinstance(reply.body, bytes)
        framing = {"content-length": len(reply.body)} if whole else {"transfer-encoding": "chunked"}
        self.send_response(reply.status)
        for name, value in (reply.headers | framing).items():
            self.send_header(name, str(value))
        self.end_headers()
        for chunk in [reply.body] if whole else reply.body:
            if request:
                request.reply += chunk
            self.wfile.write(chunk if whole else b"%x\r\n%s\r\n" % (len(chunk), chunk))
        if not whole:
            self.wfile.write(b"0\r\n\r\n")


class Model:
    """`requests` holds each request for a turn; `strays`, the method and path of anything else."""

    def __init__(self, script=()):
        self.script = list(script)
        self.requests = []
        self.strays, self.last_stray_body = [], b""
        self._lock = threading.Lock()
        self._call_numbers = itertools.count(1)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def results(self):
        """The tool results that the latest request showed the model."""
        return self.requests[-1].results()

    def answer(self, request):
        with self._lock:
            self.requests.append(request)
            number = len(self.requests)
            turn = self.script.pop(0) if self.script else "Done."
        if callable(turn):
            turn = turn(request)
        if isinstance(turn, Raw):
            return turn
        parts = [self._with_id(part) for part in (turn if isinstance(turn, list) else [turn])]
        api, name = APIS[request.api], request.body.get("model", "scripted")
        if request.streamed:
            return Raw(api.stream(parts, name, number), headers={"content-type": "text/event-stream"})
        return Raw(json.dumps(api.whole(parts, name, number)).encode())

    def _with_id(self, part):
        if isinstance(part, Call) and part.id is None:
            return replace(part, id=f"call_{next(self._call_numbers):04}")
        return part
