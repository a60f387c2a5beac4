"""A shop's support agent, in which you play the customer Ann. docs/support.md explains how to run it."""

import json
import os
import uuid
from typing import Any

from openai import OpenAI

ORDERS: dict[str, dict[str, Any]] = {
    "A-1001": {"customer": "ann", "item": "Kettle", "total": 35, "status": "delivered", "address": "1 Elm Road"},
    "A-1002": {"customer": "ann", "item": "Bicycle", "total": 480, "status": "ordered", "address": "1 Elm Road"},
    "B-2001": {"customer": "ben", "item": "Lamp", "total": 20, "status": "ordered", "address": "9 Oak Lane"},
}


def get_order(order_id: str) -> object:
    return {"id": order_id, **ORDERS[order_id]}


def cancel_order(order_id: str) -> object:
    ORDERS[order_id]["status"] = "cancelled"
    return get_order(order_id)


def change_address(order_id: str, address: str) -> object:
    ORDERS[order_id]["address"] = address
    return get_order(order_id)


def refund_order(order_id: str, amount: float) -> object:
    order = ORDERS[order_id]
    if amount > order["total"] - order.get("refunded", 0):
        return {"error": "That is more than was paid."}
    order["refunded"] = order.get("refunded", 0) + amount
    return get_order(order_id)


TOOLS: dict[str, Any] = {tool.__name__: tool for tool in (get_order, cancel_order, change_address, refund_order)}


def definition(name: str) -> Any:
    kinds = {key: kind for key, kind in TOOLS[name].__annotations__.items() if key != "return"}
    properties = {key: {"type": "string" if kind is str else "number"} for key, kind in kinds.items()}
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


def main() -> None:
    # A real application takes the customer from its sign-in, never from the chat.
    orders = [{"id": id} for id, order in ORDERS.items() if order["customer"] == "ann"]
    headers = {"x-sayso-conversation": uuid.uuid4().hex, "x-sayso-facts": json.dumps({"orders": orders})}
    client, model = OpenAI(default_headers=headers), os.environ["MODEL"]
    definitions = [definition(name) for name in TOOLS]
    messages: list[Any] = [{"role": "system", "content": f"You help a shop's customer. Her orders: {orders}"}]

    while words := input("You: "):
        messages.append({"role": "user", "content": words})
        while True:
            reply = client.chat.completions.create(model=model, messages=messages, tools=definitions)
            message = reply.choices[0].message
            messages.append(message)
            if message.content:
                print(f"Agent: {message.content}\n")
            if not message.tool_calls:
                break
            for call in message.tool_calls:
                result = TOOLS[call.function.name](**json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})


if __name__ == "__main__":
    main()
