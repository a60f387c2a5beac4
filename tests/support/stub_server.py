"""A stdio MCP server that does what no SDK would let it. Its argument is a folder.

It reads `script.json` there for each request, and appends each line that it gets to `received`.

The script has `era`, `tools`, `instructions`, `capabilities`, and `on`: the steps for a tool's name or a method.
A step is one of {"raw": line with $ID}, {"send": message}, {"ask": request}, {"result": ..}, {"error": ..},
{"python": statements} and {"round": steps}, which are taken in place of all others once the request has a state.
"""

# ruff: noqa: S102

import json
import os
import sys
import threading
from pathlib import Path

folder = Path(sys.argv[1])
writing, answers = threading.Lock(), {}


def write(line):
    with writing:
        sys.stdout.buffer.write(line.encode(errors="surrogateescape") + b"\n")
        sys.stdout.buffer.flush()


def send(**message):
    write(json.dumps({"jsonrpc": "2.0", **message}))


def text(words):
    return {"content": [{"type": "text", "text": words}]}


def usual(script, method, params):
    greeting = {"capabilities": script.get("capabilities", {"tools": {"listChanged": True}})}
    greeting |= {"instructions": script["instructions"]} if "instructions" in script else {}
    era = script.get("era", "legacy")
    if (method, era) == ("initialize", "legacy"):
        info = {"name": "stub", "version": "1"}
        return {"result": {"protocolVersion": params["protocolVersion"], "serverInfo": info, **greeting}}
    if (method, era) == ("server/discover", "modern"):
        return {"result": {"supportedVersions": ["2026-07-28"], **greeting}}
    if era == "modern" and "io.modelcontextprotocol/clientCapabilities" not in params.get("_meta", {}):
        return {"error": {"code": -32602, "message": "_meta is missing"}}
    if method == "tools/list":
        return {"result": {"tools": script.get("tools", [])}}
    if method == "tools/call":
        return {"result": text(f"{folder.name} ran {params['name']}")}
    return {"error": {"code": -32601, "message": "Method not found"}}


def handle(request):
    script = json.loads((folder / "script.json").read_text())
    method, params, on = request["method"], request.get("params", {}), script.get("on", {})
    steps = on.get(params.get("name"), on.get(method, [usual(script, method, params)]))
    if "requestState" in params or "cursor" in params:
        steps = next((step["round"] for step in steps if "round" in step), steps)
    for step in steps:
        if "raw" in step:
            write(step["raw"].replace("$ID", json.dumps(request["id"])))
        elif "send" in step:
            send(**step["send"])
        elif "ask" in step:
            answered = answers[step["ask"]["id"]] = threading.Event()
            send(**step["ask"])
            answered.wait()
        elif "python" in step:
            names = {"request_id": request["id"], "reply": lambda words: send(id=request["id"], result=text(words))}
            exec(step["python"], globals(), names)
        elif "round" not in step:
            send(id=request["id"], **step)


exec(json.loads((folder / "script.json").read_text()).get("at_start", ""))
for line in sys.stdin.buffer:
    with open(folder / "received", "ab") as received:
        received.write(line)
    message = json.loads(line)
    if "method" not in message:
        answers.get(message["id"], threading.Event()).set()
    elif "id" in message:
        threading.Thread(target=handle, args=[message], daemon=True).start()
os._exit(0)
