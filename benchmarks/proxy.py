#!/usr/bin/env python3
"""What `sayso serve` adds to a model request, beside LiteLLM's proxy and, as the floor, nginx.

    benchmarks/proxy.py [sayso] [litellm] [nginx]

It builds sayso, unless SAYSO names the command, and installs LiteLLM under target/. It needs Linux, nginx and wrk.
The provider is a loopback server that answers at once, and every request is a new turn.
"""

import contextlib
import itertools
import json
import mmap
import multiprocessing
import os
import re
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
LITELLM = "litellm[proxy]==1.108.22"
CONNECTIONS, LOAD_SECONDS, EVENTS = 16, 5, 500

SENTENCE = 'The "quarterly" report for region {} is attached, and revenue rose by four percent.\n'
TOOLS = [{"type": "function", "function": {"name": "read_file", "parameters": {"type": "object", "properties": {}}}}]
WANTS_CALL = "Read on."
HEADERS = {"content-type": "application/json", "authorization": "Bearer sk-dummy"}
NGINX = """daemon off; master_process off; pid nginx.pid; events {}
http { access_log off; client_max_body_size 64m; client_body_buffer_size 16m; keepalive_requests 100000000;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
  upstream model { server 127.0.0.1:UPSTREAM; keepalive 64; keepalive_requests 100000000; }
  server { listen 127.0.0.1:PORT; default_type application/json; location / { ACTION } } }"""
FORWARD = 'proxy_pass http://model; proxy_http_version 1.1; proxy_set_header Connection "";'
WRK = """count = 0
request = function()
  count = count + 1
  return wrk.format("POST", nil, nil, (string.gsub([==[BODY]==], "NUMBER", count)))
end"""


def completion(kind: str, key: str, message: dict[str, Any], finish: str | None) -> str:
    choices = [{"index": 0, key: {"role": "assistant", **message}, "finish_reason": finish}]
    usage = {"usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}} if finish else {}
    return json.dumps({"id": "1", "object": kind, "created": 1, "model": "m", "choices": choices, **usage})


def call(call_id: str) -> dict[str, Any]:
    function = {"name": "read_file", "arguments": '{"path": "report.txt"}'}
    return {"tool_calls": [{"id": call_id, "type": "function", "function": function}]}


ANSWER = completion("chat.completion", "message", {"content": "Revenue rose."}, "stop")


def message(first_line: str, headers: dict[str, str], body: bytes) -> bytes:
    lines = [f"{name}: {value}" for name, value in (headers | {"content-length": str(len(body))}).items()]
    return "\r\n".join([first_line, *lines, "", ""]).encode() + body


def receive(connection: socket.socket, buffer: mmap.mmap) -> bytes:
    """Reads one message, and gives its start."""
    count, end = 0, 0
    while not end or count < end or (end < 0 and buffer[count - 5 : count] != b"0\r\n\r\n"):
        if not (read := connection.recv_into(memoryview(buffer)[count:])):
            raise ConnectionError
        count += read
        if not end and (head := buffer.find(b"\r\n\r\n", 0, count)) > 0:
            length = re.search(rb"(?i)\ncontent-length: (\d+)", buffer[:head])
            end = head + 4 + int(length[1]) if length else -1
    return bytes(buffer[: min(count, 4096)])


def provide(listener: socket.socket) -> None:
    # LiteLLM ends a stream that repeats itself.
    words = itertools.islice(itertools.cycle(SENTENCE.format(1).split()), EVENTS)
    events = [completion("chat.completion.chunk", "delta", {"content": f" {word}"}, None) for word in words]
    events += [completion("chat.completion.chunk", "delta", {}, "stop"), "[DONE]"]
    stream = "".join(f"data: {event}\n\n" for event in events)

    def serve(connection: socket.socket) -> None:
        buffer = mmap.mmap(-1, 16 << 20)
        with connection, contextlib.suppress(ConnectionError):
            while request := receive(connection, buffer):
                kind, reply = "application/json", ANSWER
                if re.search(rb'"stream": ?true', request):
                    kind, reply = "text/event-stream", stream
                elif WANTS_CALL.encode() in request:
                    reply = completion("chat.completion", "message", call(f"call_{uuid.uuid4().hex}"), "tool_calls")
                connection.sendall(message("HTTP/1.1 200 OK", {"content-type": kind}, reply.encode()))

    while True:
        threading.Thread(target=serve, args=(listener.accept()[0],), daemon=True).start()


def body(*messages: dict[str, Any], **fields: Any) -> str:
    return json.dumps({"model": "m", **fields, "tools": TOOLS, "messages": messages})


def questions(**fields: Any) -> Iterator[str]:
    return (body({"role": "user", "content": SENTENCE.format(number) * 10}, **fields) for number in itertools.count())


def result(call_id: str, text: str) -> list[dict[str, Any]]:
    return [{"role": "assistant", **call(call_id)}, {"role": "tool", "tool_call_id": call_id, "content": text}]


def steps() -> Iterator[str]:
    """Each has a new result to scan, and gets a call to judge."""
    for number in itertools.count():
        yield body({"role": "user", "content": WANTS_CALL}, *result(f"call_{number:016}", SENTENCE.format(number) * 6))


def histories(size: int, chat: int = 0) -> Iterator[str]:
    """One history of 4 KB results, which then grows by a call and a 1 KB result a turn."""
    history = body({"role": "user", "content": f"Summarise the reports of office {chat}."})[:-2]
    for number in itertools.count():
        text = SENTENCE.format(1000 * chat + number) * (48 if len(history) < size else 12)
        history += ", " + json.dumps(result(f"call_{size}_{chat}_{number:016}", text))[1:-1]
        if len(history) >= size:
            yield history + "]}"


def cpu_seconds(process: int) -> float:
    """By the clock that `clock_getcpuclockid` would name."""
    return time.clock_gettime((~process << 3) | 2)


def exchange(port: int, path: str, bodies: Iterator[str], count: int) -> list[float]:
    """The milliseconds that each request takes on one connection."""
    times, buffer, texts = [], mmap.mmap(-1, 1 << 20), list(itertools.islice(bodies, count))
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for text in texts:
            request = message(f"POST {path} HTTP/1.1", HEADERS | {"host": "127.0.0.1"}, text.encode())
            start = time.perf_counter()
            connection.sendall(request)
            reply = receive(connection, buffer)
            times.append((time.perf_counter() - start) * 1000)
            assert reply.startswith(b"HTTP/1.1 200") and (b"read_file" in reply) == (WANTS_CALL in text[:400]), reply
    return times


def latencies(port: int, path: str, count: int) -> dict[str, float]:
    cases = {
        "1 KB": (questions(), count),
        "1 KB, result and call": (steps(), count),
        f"Stream of {EVENTS} events": (questions(stream=True), count // 10),
        "1 MB history": (histories(1_000_000), 50),
        "1 MB, cold": ((next(histories(1_000_000, chat)) for chat in itertools.count(1)), 15),
        "10 MB history": (histories(10_000_000), 12),
    }
    times = {name: exchange(port, path, *case) for name, case in cases.items()}
    first = {"1 MB, cold, as the process's first large request": times["1 MB history"][0]}
    return {name: statistics.median(each) for name, each in times.items()} | first


def load(port: int, path: str, process: int) -> list[str]:
    """Requests a second, and the process's CPU milliseconds for each."""
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        script.write("".join(f'wrk.headers["{name}"] = "{value}"\n' for name, value in HEADERS.items()))
        script.write(WRK.replace("BODY", body({"role": "user", "content": SENTENCE.format("NUMBER") * 10})))
        script.flush()
        command = [tool("wrk"), "-t1", f"-c{CONNECTIONS}", "-s", script.name, f"http://127.0.0.1:{port}{path}"]
        subprocess.check_output([*command, "-d1"])
        before = cpu_seconds(process)
        report = subprocess.check_output([*command, f"-d{LOAD_SECONDS}"], text=True)
    count = re.search(r"(\d+) requests in", report)
    assert count and "Non-2xx" not in report, report
    return [f"{int(count[1]) / LOAD_SECONDS:,.0f}", f"{1000 * (cpu_seconds(process) - before) / int(count[1]):.3f}"]


def tool(name: str) -> str:
    found = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    return found or sys.exit(f"{name} is not installed")


def install(name: str) -> str:
    if name == "litellm":
        folder = ROOT / "target/litellm"
        if not (folder / "bin/litellm").exists():
            subprocess.check_call([sys.executable, "-m", "venv", folder])
            subprocess.check_call([folder / "bin/pip", "install", "-q", LITELLM])
        return str(folder / "bin/litellm")
    if name == "sayso":
        if "SAYSO" not in os.environ:
            subprocess.check_call(["cargo", "build", "--release", "--quiet", "-p", "sayso-cli"], cwd=ROOT)
        return os.environ.get("SAYSO", str(ROOT / "target/release/sayso"))
    return tool(name)


@contextlib.contextmanager
def running(name: str, upstream: int, action: str = FORWARD) -> Iterator[tuple[int, int]]:
    """Gives the server's port and process id."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    base = f"http://127.0.0.1:{upstream}/v1"
    model = {"model_name": "m", "litellm_params": {"model": "openai/m", "api_base": base, "api_key": "dummy"}}
    litellm = json.dumps({"model_list": [model], "general_settings": {"master_key": "sk-dummy"}})
    nginx = NGINX.replace("UPSTREAM", str(upstream)).replace("PORT", str(port)).replace("ACTION", action)
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "config")
        config.write_text(nginx if name == "nginx" else litellm)
        arguments = {
            "sayso": ["serve", "--listen", str(port), "--upstream", f"openai={base}"],
            "litellm": ["--config", str(config), "--host", "127.0.0.1", "--port", str(port)],
            "nginx": ["-p", folder, "-c", str(config), "-e", "stderr"],
        }[name]
        env = {"PATH": os.environ["PATH"], "HOME": folder, "SAYSO_HOME": folder}
        env |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOG": "ERROR", "LITELLM_MODE": "PRODUCTION"}
        errors = Path(folder, "errors")
        with errors.open("w") as log:
            process = subprocess.Popen([install(name), *arguments], env=env, stdout=subprocess.DEVNULL, stderr=log)
        try:
            while True:
                assert process.poll() is None, errors.read_text()
                with contextlib.suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            yield port, process.pid
        finally:
            process.kill()
            process.wait()


def main(names: list[str]) -> None:
    if not set(names) <= {"sayso", "litellm", "nginx"}:
        sys.exit(__doc__)
    for name in names:
        install(name)
    listener = socket.create_server(("127.0.0.1", 0))
    provider = listener.getsockname()[1]
    multiprocessing.get_context("fork").Process(target=provide, args=(listener,), daemon=True).start()

    columns = []
    for name in names:
        path = f"{'/openai' if name == 'sayso' else ''}/v1/chat/completions"
        with running(name, provider) as (port, _):
            direct, own = latencies(provider, path, 2000), latencies(port, path, 200 if name == "litellm" else 2000)
        # Under load a provider in Python would be the bottleneck.
        with running("nginx", provider, f"return 200 '{ANSWER}';") as (fast, _), running(name, fast) as (port, process):
            columns.append([f"{own[case] - direct[case]:.2f} ms" for case in own] + load(port, path, process))

    rows = [*(f"Added: {case}" for case in own), "Requests a second, 1 KB", "CPU ms a request"]
    for cells in [("", *names), ["---"] * (1 + len(names)), *zip(rows, *columns, strict=True)]:
        print("|", " | ".join(cells), "|")


if __name__ == "__main__":
    main(sys.argv[1:] or ["sayso", "litellm", "nginx"])
