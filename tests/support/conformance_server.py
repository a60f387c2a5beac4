"""A server with the tools, resources and prompts that the MCP conformance suite calls, on the official Python SDK.

Usage: conformance_server.py [stdio | http PORT | modern-http PORT | sse PORT]
"""

import base64
import sys
import warnings
from typing import Annotated

import anyio
import uvicorn
from mcp import MCPError, types
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field
from starlette.responses import JSONResponse

warnings.simplefilter("ignore")  # the suite covers deprecated features too
server = MCPServer("conformance", version="1", log_level="CRITICAL")

BYTES = b"\x89\xff\x00"
IMAGE = types.ImageContent(type="image", data=base64.b64encode(BYTES).decode(), mime_type="image/png")
QUESTION = {"messages": [{"role": "user", "content": {"type": "text", "text": "Name a colour."}}], "maxTokens": 9}
SAMPLE = {"method": "sampling/createMessage", "params": QUESTION}
ROOTS = {"method": "roots/list", "params": {}}


def tool(function):
    return server.tool(description="A fixture.", structured_output=False)(function)


def constant(name, content):
    server.add_tool(lambda: content, name=name, description="A fixture.", structured_output=False)


def embedded(uri):
    contents = types.TextResourceContents(uri=uri, mime_type="text/plain", text="Embedded.")
    return types.EmbeddedResource(type="resource", resource=contents)


def form(**fields):
    return {"type": "object", "properties": fields}


def elicit(field="name"):
    params = {"message": "Please answer.", "requestedSchema": form(**{field: {"type": "string"}})}
    return {"method": "elicitation/create", "params": params}


def needs(ctx, state=None, **requests):
    """Asks for `requests` until all are given."""
    if all(key in (ctx.input_responses or {}) for key in requests):
        return None
    return types.InputRequiredResult.model_validate({"inputRequests": requests, "requestState": state})


constant("test_simple_text", "Plain text.")
constant("test_image_content", IMAGE)
constant("test_audio_content", types.AudioContent(type="audio", data=IMAGE.data, mime_type="audio/wav"))
constant("test_embedded_resource", embedded("test://embedded"))
constant("test_multiple_content_types", ["Text.", IMAGE, embedded("test://mixed")])
constant("test_streaming_elicitation", "Done.")
constant("test_reconnection", "Done.")


@tool
async def test_tool_with_logging(ctx: Context):
    for step in ("started", "working", "done"):
        await ctx.info(step)
        await anyio.sleep(0.02)
    return "Logged."


@tool
async def test_logging_tool(ctx: Context):
    return await test_tool_with_logging(ctx)


@tool
async def test_tool_with_progress(ctx: Context):
    for done in (0, 50, 100):
        await ctx.report_progress(done, 100)
        await anyio.sleep(0.02)
    return "Done."


@tool
def test_error_handling():
    raise ToolError("This tool always fails.")


@tool
def test_header(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]):
    return region


@tool
async def test_sampling(prompt: str, ctx: Context):
    message = types.SamplingMessage(role="user", content=types.TextContent(type="text", text=prompt))
    return str(
        await ctx.session.create_message([message], max_tokens=9, related_request_id=ctx.request_context.request_id)
    )


async def ask(ctx, message, schema):
    return str(await ctx.session.elicit_form(message, schema, related_request_id=ctx.request_context.request_id))


@tool
async def test_elicitation(message: str, ctx: Context):
    return await ask(ctx, message, form(response={"type": "string"}))


@tool
async def test_elicitation_sep1034_defaults(ctx: Context):
    schema = form(
        name={"type": "string", "default": "John Doe"},
        age={"type": "integer", "default": 30},
        score={"type": "number", "default": 95.5},
        status={"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
        verified={"type": "boolean", "default": True},
    )
    return await ask(ctx, "Check these.", schema)


@tool
async def test_elicitation_sep1330_enums(ctx: Context):
    plain = {"type": "string", "enum": ["option1", "option2", "option3"]}
    titled = [{"const": f"value{number}", "title": f"Value {number}"} for number in (1, 2, 3)]
    schema = form(
        untitledSingle=plain,
        titledSingle={"type": "string", "oneOf": titled},
        legacyEnum={"type": "string", "enum": ["opt1", "opt2", "opt3"], "enumNames": ["One", "Two", "Three"]},
        untitledMulti={"type": "array", "items": plain},
        titledMulti={"type": "array", "items": {"anyOf": titled}},
    )
    return await ask(ctx, "Choose.", schema)


@tool
def test_missing_capability(ctx: Context):
    if ctx.client_capabilities.sampling is None:
        raise MCPError(-32021, "Sampling is needed.", {"requiredCapabilities": {"sampling": {}}})
    return "Done."


@tool
async def test_trigger_tool_change(ctx: Context):
    await ctx.notify_tools_changed()
    return "Changed."


@tool
async def test_trigger_prompt_change(ctx: Context):
    await ctx.notify_prompts_changed()
    return "Changed."


@tool
async def test_trigger_resource_change(ctx: Context):
    await ctx.notify_resource_updated("test://watched-resource")
    return "Changed."


def asking(name, state=None, **requests):
    def handle(ctx: Context):
        return needs(ctx, state, **requests) or f"state-ok: {ctx.input_responses}"

    handle.__name__ = f"test_input_required_result_{name}"
    tool(handle)


asking("elicitation", user_name=elicit())
asking("sampling", capital_question=SAMPLE)
asking("list_roots", client_roots=ROOTS)
asking("request_state", "one", confirm=elicit("ok"))
asking("tampered_state", "one", confirm=elicit("ok"))
asking("multiple_inputs", "one", user_name=elicit(), greeting=SAMPLE, client_roots=ROOTS)
asking("capabilities", "one", greeting=SAMPLE)


@tool
def test_input_required_result_multi_round(ctx: Context):
    first = ctx.request_state != "two" and needs(ctx, "one", step1=elicit())
    return first or needs(ctx, "two", step2=elicit("color")) or "Done."


@server.resource("test://static-text", mime_type="text/plain", description="Text.")
@server.resource("test://watched-resource", name="watched", mime_type="text/plain", description="Text.")
def text():
    return "Static text."


@server.resource("test://static-binary", mime_type="image/png", description="Bytes.")
def binary():
    return BYTES


@server.resource("test://template/{id}/data", mime_type="text/plain", description="A template.")
def data(id: str):
    return f"Data of {id}."


prompt = server.prompt(description="A fixture.")


@prompt
def test_simple_prompt():
    return "A prompt."


@prompt
def test_prompt_with_arguments(arg1: str, arg2: str):
    return f"{arg1} and {arg2}"


@prompt
def test_prompt_with_embedded_resource(resourceUri: str):
    return {"role": "user", "content": embedded(resourceUri)}


@prompt
def test_prompt_with_image():
    return {"role": "user", "content": IMAGE}


@prompt
def test_input_required_result_prompt(ctx: Context):
    return needs(ctx, user_context=elicit("context")) or "A prompt."


@server.completion()
async def complete(ref, argument, context):
    return types.Completion(values=["paris"])


async def agree(ctx, params):
    return types.EmptyResult()


for method in ("logging/setLevel", "resources/subscribe", "resources/unsubscribe"):
    server._lowlevel_server.add_request_handler(method, types.RequestParams, agree)


def without_legacy(app):
    async def serve(scope, receive, send):
        if scope["type"] == "http" and (b"mcp-protocol-version", b"2026-07-28") not in scope["headers"]:
            error = {"jsonrpc": "2.0", "id": None, "error": {"code": -32020, "message": "Only 2026-07-28."}}
            return await JSONResponse(error, 400)(scope, receive, send)
        await app(scope, receive, send)

    return serve


if sys.argv[1:] in ([], ["stdio"]):
    server.run()
else:
    app = server.sse_app() if sys.argv[1] == "sse" else server.streamable_http_app()
    app = without_legacy(app) if sys.argv[1] == "modern-http" else app
    uvicorn.run(app, port=int(sys.argv[2]), log_level="critical", timeout_graceful_shutdown=0)
