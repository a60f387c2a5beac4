"""sayso as the client in the official suite's authorisation scenarios: `sayso login`, then a call through the gateway."""

import json
import os
import subprocess
import sys
import tempfile
from urllib.request import urlopen

url, context = sys.argv[-1], json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
if not os.environ["MCP_CONFORMANCE_SCENARIO"].startswith("auth/"):
    sys.exit()
options = []
if os.environ["MCP_CONFORMANCE_SCENARIO"] == "auth/basic-cimd":
    options = ["--client-id", "https://conformance-test.local/client-metadata.json"]
if "client_secret" in context:
    os.environ["SAYSO_CLIENT_SECRET"] = context["client_secret"]
    options = ["--client-id", context["client_id"], "--issuer", context["issuer"]]


def login():
    command = ["sayso", "login", "--no-browser", url, *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        for line in process.stderr:
            print(line, end="", file=sys.stderr)
            if line.startswith("http"):
                urlopen(line.strip())  # the suite's issuers consent at once
    if process.returncode != 0:
        sys.exit(1)


def call():
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    replies = ""
    with subprocess.Popen(["sayso", "mcp", "--url", url], stdin=-1, stdout=-1, text=True) as gateway:
        for method, params in [("initialize", hello), ("tools/list", {}), ("tools/call", {"name": "test-tool"})]:
            message = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
            print(json.dumps(message), file=gateway.stdin, flush=True)
            replies += gateway.stdout.readline()
    print(replies, file=sys.stderr)
    return replies


with tempfile.TemporaryDirectory() as home:
    os.environ["SAYSO_HOME"] = home
    with open(f"{home}/sayso.toml", "w") as settings:
        settings.write('tools."*".effect = "read"\n')
    login()
    # As a user would, when told to.
    if "sayso login" in call():
        login()
        call()
