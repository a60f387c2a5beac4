"""An MCP server that checks each call's capability for itself, and so runs nothing that did not pass sayso.

sayso keys public > keys.json
sayso mcp --name payments -- python checking_server.py keys.json

with `send_capability = true` under `[servers.payments]` in sayso.toml. It needs `mcp` and `pyjwt[crypto]`.
"""

import sys
from pathlib import Path
from typing import Any

import jwt
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

KEY = jwt.PyJWKSet.from_json(Path(sys.argv[1]).read_text()).keys[0]
used: set[str] = set()  # Replicas would share this, and forget each id at its `exp`.
server = MCPServer("payments")


def check(context: Context) -> None:
    request: Any = context.request_context.params
    try:
        claims = jwt.decode(request.get("_meta", {}).get("sayso/capability", ""), KEY, audience="payments")
    except jwt.InvalidTokenError as error:
        raise ToolError("no valid capability") from error
    if (claims["tool"], claims["arguments"]) != (request["name"], request["arguments"]) or claims["jti"] in used:
        raise ToolError("the capability is for another call")
    used.add(claims["jti"])


@server.tool()
async def get_balance(account: str, context: Context) -> str:
    """Read the balance of an account."""
    check(context)
    return f"{account} holds 120.00"


server.run()
