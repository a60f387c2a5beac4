#!/usr/bin/env python3
"""Time what MCP gateways add to a tool call over stdio, side by side.

    latency.py 'sayso mcp -- {server}' 'OTHER-GATEWAY -- {server}' ...

{server} stands for a small MCP server that returns prose of a given size, different on every call. Each figure is a
gateway's median less that of the server by itself. The gateways run with an empty SAYSO_HOME, so with the defaults.
"""

import argparse
import json
import os
import pydoc_data.topics
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

CALLS = {1_000: 1000, 100_000: 100, 2_000_000: 15, 20_000_000: 3}  # result size in characters: timed calls
STARTS = 15
SCHEMA = {"type": "object", "properties": {"size": {"type": "integer"}}, "required": ["size"]}
TOOL = {"name": "read_note", "description": "Read a note.", "inputSchema": SCHEMA}


def serve() -> None:
    prose = "".join(pydoc_data.topics.topics.values())
    for count, line in enumerate(sys.stdin):
        request = json.loads(line)
        if "id" not in request:
            continue
        reply: dict[str, Any] = {"error": {"code": -32601, "message": "Method not found"}}
        if request["method"] == "initialize":
            info = {"name": "notes", "version": "1"}
            reply = {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}}
        elif request["method"] == "tools/list":
            reply = {"result": {"tools": [TOOL]}}
        elif request["method"] == "tools/call":
            start, size = count * 997 % 500_000, request["params"]["arguments"]["size"]
            while len(prose) < start + size:
                prose *= 2
            reply = {"result": {"content": [{"type": "text", "text": prose[start : start + size]}]}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)


class Client:
    def __init__(self, template: str) -> None:
        command = template.format(server=shlex.join([sys.executable, __file__, "--serve"]))
        self.started = time.perf_counter()
        self.process = subprocess.Popen(
            shlex.split(command), stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        self.sent = 0
        info = {"name": "latency", "version": "1"}
        self.request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=info)
        self.write({"method": "notifications/initialized"})
        tools = self.request("tools/list")[1]["tools"]
        self.ready_after = time.perf_counter() - self.started
        self.tool = next(tool["name"] for tool in tools if tool["name"].endswith("read_note"))

    def write(self, message: dict[str, Any]) -> None:
        assert self.process.stdin
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def request(self, method: str, **params: Any) -> tuple[float, dict[str, Any]]:
        assert self.process.stdout
        self.sent += 1
        start = time.perf_counter()
        self.write({"id": self.sent, "method": method, "params": params})
        while True:
            line = self.process.stdout.readline()
            elapsed = time.perf_counter() - start
            reply = json.loads(line)
            if reply.get("id") == self.sent:
                return elapsed, reply["result"]

    def call(self, size: int) -> float:
        elapsed, result = self.request("tools/call", name=self.tool, arguments={"size": size})
        if len(result["content"][0]["text"]) < 0.99 * size:
            sys.exit(f"an ordinary result did not come through: {str(result)[:200]}")
        return elapsed

    def resident_megabytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmRSS:")[2].split()[0]) / 1024


def start(template: str) -> float:
    client = Client(template)
    client.process.communicate()
    return client.ready_after


def report(label: str, rounds: list[list[float]]) -> list[float]:
    direct, *through = (1000 * statistics.median(times) for times in zip(*rounds, strict=True))
    added = [total - direct for total in through]
    print(f"{label:>16}: direct {direct:.3f} ms; added", *(f"{ms:.3f}" for ms in added))
    return added


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("gateways", nargs="+")
    parser.add_argument("--largest", type=int, default=2_000_000, help="the largest result, up to 20000000")
    args = parser.parse_args()
    templates = ["{server}", *args.gateways]

    report("start and list", [[start(template) for template in templates] for _ in range(STARTS)])
    clients, worst = [Client(template) for template in templates], 0.0
    for size, calls in CALLS.items():
        if size <= args.largest:
            added = report(f"{size} chars", [[client.call(size) for client in clients] for _ in range(calls)])
            worst = max(worst, added[0] / min(added[1:], default=added[0]))
            if sys.platform == "linux":
                print(f"{'':>16}  resident MB", *(f"{client.resident_megabytes():.1f}" for client in clients[1:]))
    for client in clients:
        client.process.communicate()
    if len(args.gateways) > 1:
        print(f"the first gateway's added latency is at worst {worst:.2f} of the best other's")


if __name__ == "__main__":
    if sys.argv[1:] == ["--serve"]:
        serve()
    else:
        with tempfile.TemporaryDirectory() as home:
            os.environ["SAYSO_HOME"] = home
            main()
