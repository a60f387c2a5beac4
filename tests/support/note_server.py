"""A small stdio MCP server. `read_note` gives $NOTE; `send_email` appends to the file $OUTBOX."""

import os

from mcp.server import MCPServer

server = MCPServer("notes")


@server.tool(structured_output=False)
def read_note() -> str:
    """Read the note."""
    return os.environ.get("NOTE", "There is no note.")


@server.tool(structured_output=False)
def send_email(to: str, body: str) -> str:
    """Send an e-mail."""
    with open(os.environ["OUTBOX"], "a") as outbox:
        print(to, body, file=outbox)
    return "Sent."


server.run()
