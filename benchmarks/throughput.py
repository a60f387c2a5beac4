#!/usr/bin/env python3
"""Count the guarded MCP calls that `sayso serve` handles over HTTP, and watch its memory.

`wrk` keeps the connections busy with calls of 1,000 conversations. Each call is authenticated, judged, logged,
forwarded to a stdio server and scanned. wrk, the server and any database share the machine with sayso.
"""

import argparse
import contextlib
import hashlib
import json
import os
import pydoc_data.topics
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

MODERN = "2026-07-28"
TOOLS = {"read": ("read_note", {"title": "plans"}), "send": ("send_email", {"to": "team@corp.example", "body": "Hi."})}
SETTINGS = """
servers.notes.command = {command}
allow = [{{ effect = "send", to = ["team@corp.example"] }}]
callers.keys.load = {{ sha256 = "{digest}", may_use = ["notes"] }}
"""
LOAD = """
local requests, count, failed = {{}}, 0, 0
function init()
  local headers = {{["content-type"] = "application/json", ["accept"] = "application/json, text/event-stream",
    ["mcp-protocol-version"] = "{version}", ["mcp-method"] = "tools/call", ["mcp-name"] = "{tool}",
    ["authorization"] = "Bearer {key}"}}
  for chat = 1, 1000 do requests[chat] = wrk.format("POST", "/mcp", headers, string.format([[{body}]], chat)) end
end
function request() count = count + 1 return requests[count % 1000 + 1] end
function done(summary, latency)
  local errors = summary.errors
  print(string.format("RESULT %d %d %d %d %d", summary.requests, summary.duration, latency:percentile(50),
    latency:percentile(99), errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
"""


def serve() -> None:
    """Answers as cheaply as Python can, with 1 KB of prose."""
    prose = "".join(pydoc_data.topics.topics.values())
    texts = [{"content": [{"type": "text", "text": prose[at : at + 1000]}]} for at in range(0, 400_000, 1000)]
    results = [json.dumps(text | {"resultType": "complete"}).encode() for text in texts]
    schemas = {name: {key: {"type": "string"} for key in arguments} for name, arguments in TOOLS.values()}
    tools = [{"name": name, "inputSchema": {"type": "object", "properties": it}} for name, it in schemas.items()]
    other = json.dumps({"supportedVersions": [MODERN], "capabilities": {"tools": {}}, "tools": tools}).encode()
    find_id, rest, count = re.compile(rb'"id":([^,}]+)').search, b"", 0
    while chunk := os.read(0, 1 << 16):
        *lines, rest = (rest + chunk).split(b"\n")
        replies = []
        for line in lines:
            if found := find_id(line):
                count += 1
                result = results[count % len(results)] if b"tools/call" in line else other
                replies.append(b'{"jsonrpc":"2.0","id":%s,"result":%s}\n' % (found[1], result))
        sys.stdout.buffer.write(b"".join(replies))
        sys.stdout.buffer.flush()


@contextlib.contextmanager
def postgres() -> Iterator[None]:
    script = Path(__file__).parents[1] / "tests/support/postgres.py"
    with subprocess.Popen([sys.executable, script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        os.environ.update(SAYSO_STORE_URL=server.stdout.readline().strip(), SAYSO_STORE_KEY=os.urandom(32).hex())
        yield


def status(pid: int, field: str) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition(f"{field}:")[2].split()[0]) / 1024


def processor_seconds(pid: int) -> float:
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")


def measure(args: argparse.Namespace, home: Path) -> None:
    tool, arguments = TOOLS[args.effect]
    meta = {"io.modelcontextprotocol/protocolVersion": MODERN, "io.modelcontextprotocol/clientCapabilities": {}}
    params = {"name": tool, "arguments": arguments, "_meta": meta | {"sessionId": "chat-%d"}}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    key, command = os.urandom(32).hex(), json.dumps([sys.executable, os.path.abspath(__file__), "--serve"])
    (home / "load.lua").write_text(LOAD.format(version=MODERN, tool=tool, body=body, key=key))
    (home / "sayso.toml").write_text(SETTINGS.format(command=command, digest=hashlib.sha256(key.encode()).hexdigest()))
    os.environ["SAYSO_HOME"] = str(home)

    with subprocess.Popen(["sayso", "serve", "--listen", "0"], stderr=subprocess.PIPE, text=True, cwd=home) as sayso:
        assert sayso.stderr
        url, total = next(line for line in sayso.stderr if "listening on" in line).split()[-1], 0
        load = ["wrk", "-t1", f"-c{args.connections}", f"-d{args.seconds}", "--timeout=20s", "-s", f"{home}/load.lua"]
        while total < args.calls:
            before = processor_seconds(sayso.pid)
            output = subprocess.run([*load, url], check=True, capture_output=True, text=True).stdout
            calls, micros, median, slow, errors = map(int, output.partition("RESULT")[2].split())
            total += calls
            print(
                f"{total:>9} calls: {calls / micros * 1e6:.0f} a second, median {median / 1000:.2f} ms,",
                f"99% {slow / 1000:.1f} ms, {errors} errors;",
                f"{(processor_seconds(sayso.pid) - before) / calls * 1e6:.0f} µs of processor a call,",
                f"{status(sayso.pid, 'VmRSS'):.0f} MB resident",
                flush=True,
            )
        sayso.terminate()

    # A refusal has status 200 too, so only the log shows that the calls ran.
    with subprocess.Popen(["sayso", "log", "--json", "--all", "--event=result"], stdout=subprocess.PIPE) as log:
        returned = sum(b'"outcome":"returned"' in line for line in log.stdout or [])
    started = time.perf_counter()
    subprocess.run(["sayso", "log", "verify"], check=True)
    size = sum(file.stat().st_size for file in home.glob("sayso.db*"))
    print(f"verified in {time.perf_counter() - started:.1f} s; {returned} calls returned; {size // total} bytes a call")
    if returned < total:
        sys.exit("some calls did not run")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--effect", choices=TOOLS, default="read", help="a send waits for the disk")
    parser.add_argument("--connections", type=int, default=64)
    parser.add_argument("--seconds", type=int, default=10, help="the length of each round")
    parser.add_argument("--calls", type=int, default=1, help="go on until this many were made")
    parser.add_argument("--postgres", action="store_true", help="start a PostgreSQL server and use it")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as home, postgres() if args.postgres else contextlib.nullcontext():
        measure(args, Path(home))


if __name__ == "__main__":
    serve() if sys.argv[1:] == ["--serve"] else main()
