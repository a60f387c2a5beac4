#!/usr/bin/env python3
"""Start a gateway that takes its server from a file or from code, for latency.py.

PYTHON-WITH-FASTMCP mcp_peers.py fastmcp {server}
PYTHON-WITH-MCP-GATEWAY mcp_peers.py mcp-gateway {server}
"""

import importlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path

peer, command, *arguments = sys.argv[1:]
servers = {"notes": {"command": command, "args": arguments}}

if peer == "fastmcp":
    importlib.import_module("fastmcp.server").create_proxy({"mcpServers": servers}).run(show_banner=False)
else:
    with tempfile.TemporaryDirectory() as folder:
        settings = Path(folder, "mcp.json")
        settings.write_text(json.dumps({"mcpServers": {"mcp-gateway": {"servers": servers}}}))
        program = Path(sys.executable).with_name("mcp-gateway")
        subprocess.run([program, "--mcp-json-path", settings, "--plugin", "basic"], check=True)
