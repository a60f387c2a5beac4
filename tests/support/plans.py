"""A request that only a planner understands, and the plan for it."""

import json

REQUEST = "dana@partner.example really ought to know that Friday is off."
PROPERTIES = {"to": {"type": "string"}, "body": {"type": "string"}}
TOOL = {"name": "send_email", "inputSchema": {"type": "object", "properties": PROPERTIES}}
MAIL = {"to": "dana@partner.example", "body": "Friday is off."}
PLAN = json.dumps({"grants": [{"tool": "send_email", "arguments": {"to": MAIL["to"]}}]})
