"""What `sayso serve` adds to a model request, beside LiteLLM's proxy and, as the floor, nginx.

    python benchmarks/proxy.py --sayso target/release/sayso [--litellm PATH] [--nginx PATH]

The provider is a loopback server that answers at once. Every request is a new turn: the small one has new words, and
the large one adds a call and its result to a 1 MB history. Linux only, since CPU time comes from /proc.
"""

import argparse
import contextlib
import itertools
import json
import multiprocessing
import os
import re
import socket
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SENTENCE = 'The "quarterly" report for region {} is attached, and revenue rose by four percent.\n'
TOOLS = [{"type": "function", "function": {"name": "read_file", "parameters": {"type": "object", "properties": {}}}}]
CHOICE = {"index": 0, "message": {"role": "assistant", "content": "Revenue rose."}, "finish_reason": "stop"}
USAGE = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
REPLY = {"id": "1", "object": "chat.completion", "created": 1, "model": "m", "choices": [CHOICE], "usage": USAGE}
CONNECTIONS = 8
NGINX = """daemon off; master_process off; pid nginx.pid; events {}
http { access_log off; client_max_body_size 64m; client_body_buffer_size 16m; keepalive_requests 1000000;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
  upstream model { server 127.0.0.1:UPSTREAM; keepalive 16; keepalive_requests 1000000; }
  server { listen 127.0.0.1:PORT;
    location / { proxy_pass http://model; proxy_http_version 1.1; proxy_set_header Connection ""; } } }"""


def message(first_line: str, body: bytes) -> bytes:
    return f"{first_line}\r\ncontent-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n".encode() + body


def receive(connection: socket.socket, buffer: bytearray) -> bytes:
    """Reads one message, and gives its head."""
    count = connection.recv_into(buffer)
    if not count:
        raise ConnectionError
    head = bytes(buffer[: buffer.index(b"\r\n\r\n", 0, count) + 4])
    length = re.search(rb"(?i)content-length: (\d+)", head)
    while length and count < len(head) + int(length[1]):
        count += connection.recv_into(buffer)
    return head


def provide(listener: socket.socket) -> None:
    reply = message("HTTP/1.1 200 OK", json.dumps(REPLY).encode())

    def serve(connection: socket.socket) -> None:
        buffer = bytearray(1 << 20)
        with connection, contextlib.suppress(ConnectionError):
            while receive(connection, buffer):
                connection.sendall(reply)

    while True:
        threading.Thread(target=serve, args=(listener.accept()[0],), daemon=True).start()


def bodies(history_bytes: int) -> Iterator[bytes]:
    """Without a history, requests of 1 KB."""
    start = json.dumps({"model": "m", "tools": TOOLS, "messages": [{"role": "user", "content": "TEXT"}]})[:-2]
    history = start.replace("TEXT", "Summarise the reports.")
    for number in itertools.count():
        if not history_bytes:
            yield (start.replace('"TEXT"', json.dumps(SENTENCE.format(number) * 10)) + "]}").encode()
            continue
        call_id = f"call_{history_bytes}_{number:016}"
        call = {"id": call_id, "type": "function", "function": {"name": "read_file", "arguments": "{}"}}
        history += ", " + json.dumps({"role": "assistant", "tool_calls": [call]})
        text = SENTENCE.format(number) * (48 if len(history) < history_bytes else 12)
        history += ", " + json.dumps({"role": "tool", "tool_call_id": call_id, "content": text})
        if len(history) >= history_bytes:
            yield (history + "]}").encode()


def exchange(port: int, path: str, requests: Iterator[bytes]) -> list[float]:
    """The milliseconds that each request takes on one connection."""
    times, buffer = [], bytearray(1 << 16)
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for body in requests:
            request = message(f"POST {path} HTTP/1.1\r\nhost: 127.0.0.1\r\nauthorization: Bearer sk-dummy", body)
            start = time.perf_counter()
            connection.sendall(request)
            head = receive(connection, buffer)
            times.append((time.perf_counter() - start) * 1000)
            assert head.startswith(b"HTTP/1.1 200"), head
    return times


def cpu_seconds(process: int) -> float:
    fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure(port: int, path: str, process: int, count: int) -> list[float]:
    sizes = [(0, count), (1_000_000, 50), (10_000_000, 12)]
    times = [exchange(port, path, itertools.islice(bodies(size), turns)) for size, turns in sizes]
    requests = list(itertools.islice(bodies(0), count, 2 * count))
    start, cpu = time.perf_counter(), cpu_seconds(process)
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        list(pool.map(lambda _: exchange(port, path, iter(requests)), range(CONNECTIONS)))
    total = CONNECTIONS * count
    load = [total / (time.perf_counter() - start), 1000 * (cpu_seconds(process) - cpu) / total]
    return [*(statistics.median(turns) for turns in times), times[1][0], *load]


@contextlib.contextmanager
def running(command: list[str], port: int, folder: Path) -> Iterator[int]:
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "SAYSO_HOME": str(folder)}
    env["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with contextlib.suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            yield process.pid
        finally:
            process.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("sayso", "litellm", "nginx"):
        parser.add_argument(f"--{name}", metavar="PATH")
    given = parser.parse_args()
    listener = socket.create_server(("127.0.0.1", 0))
    upstream = listener.getsockname()[1]
    provider = multiprocessing.Process(target=provide, args=(listener,), daemon=True)
    provider.start()
    path, base = "/v1/chat/completions", f"http://127.0.0.1:{upstream}/v1"
    direct = measure(upstream, path, provider.pid or 0, 2000)
    print("Added ms (median) | 1 KB | 1 MB | 10 MB | 1 MB, first sight | Requests/s | CPU ms a request")

    for name, program in vars(given).items():
        if not program:
            continue
        with socket.create_server(("127.0.0.1", 0)) as spare:
            port = spare.getsockname()[1]
        with tempfile.TemporaryDirectory() as temporary:
            config = Path(temporary, "config")
            model = {"model_name": "m", "litellm_params": {"model": "openai/m", "api_base": base, "api_key": "dummy"}}
            nginx = NGINX.replace("UPSTREAM", str(upstream)).replace("PORT", str(port))
            settings = {"model_list": [model], "general_settings": {"master_key": "sk-dummy"}}
            config.write_text(nginx if name == "nginx" else json.dumps(settings))
            arguments = {
                "sayso": ["serve", "--listen", str(port), "--upstream", f"openai={base}"],
                "litellm": ["--config", str(config), "--host", "127.0.0.1", "--port", str(port)],
                "nginx": ["-p", temporary, "-c", str(config), "-e", "stderr"],
            }[name]
            with running([program, *arguments], port, Path(temporary)) as process:
                prefix, count = "/openai" if name == "sayso" else "", 100 if name == "litellm" else 2000
                *times, rate, cpu = measure(port, prefix + path, process, count)
        added = [f"{own - floor:.2f}" for own, floor in zip(times, direct, strict=False)]
        print(name, *added, f"{rate:.0f}", f"{cpu:.3f}", sep=" | ", flush=True)


if __name__ == "__main__":
    main()
