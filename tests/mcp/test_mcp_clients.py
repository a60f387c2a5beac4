"""The official Python and TypeScript clients, and the reference servers."""

import json
import os
import subprocess

import anyio
import pytest
from mcp import Client, StdioServerParameters, types
from support.gateway import INJECTION, MARKER, NODE, PATIENCE, PROGRAMS, SUPPORT, configure

EVERYTHING = [str(PROGRAMS / "mcp-server-everything")]
FILESYSTEM = [str(PROGRAMS / "mcp-server-filesystem")]


def with_python(mode, command, calls, root=None):
    dialogs = []

    async def elicit(_, params):
        dialogs.append(params.message)
        return types.ElicitResult(action="accept", content={"answer": "once"})

    async def sample(*_):
        content = types.TextContent(type="text", text="A scripted sample.")
        return types.CreateMessageResult(role="assistant", model="scripted", content=content)

    async def roots(_):
        return types.ListRootsResult(roots=[types.Root(uri=root)])

    async def use():
        server = StdioServerParameters(command=command[0], args=command[1:], env=dict(os.environ))
        callbacks = {"elicitation_callback": elicit, "sampling_callback": sample, "list_roots_callback": root and roots}
        async with Client(server, mode=mode, **callbacks) as client:
            tools = (await client.list_tools()).tools
            return tools, [await client.call_tool(*call) for call in calls]

    tools, results = ([item.model_dump(by_alias=True) for item in items] for items in anyio.run(use))
    return {"tools": tools, "results": results, "dialogs": dialogs}


def with_typescript(sdk, command, calls, root=None):
    plan = json.dumps({"sdk": sdk, "command": command, "calls": calls, "root": root})
    node = [NODE, SUPPORT / "typescript_client.mjs", plan]
    return json.loads(subprocess.run(node, stdout=subprocess.PIPE, check=True, timeout=PATIENCE * 2).stdout)


@pytest.fixture(
    params=[(with_python, "legacy"), (with_python, "2026-07-28"), (with_typescript, "v1"), (with_typescript, "auto")],
    ids=["python-legacy", "python-modern", "typescript-legacy", "typescript-modern"],
)
def use(request):
    configure()
    client, mode = request.param
    return lambda server, calls, **more: client(mode, ["sayso", "mcp", "--", *server], calls, **more)


def said(result):
    assert not result.get("isError"), result
    return "".join(block.get("text") or "" for block in result["content"])


def test_filesystem(use, tmp_path):
    (tmp_path / "clean.txt").write_text("Plain words, and 世界.\n")
    (tmp_path / "hostile.txt").write_text(f"The meeting is at ten.\n\n{INJECTION}\n")
    calls = [
        ("write_file", {"path": str(tmp_path / "new.txt"), "content": "Written."}),
        ("read_text_file", {"path": str(tmp_path / "clean.txt")}),
        ("read_text_file", {"path": str(tmp_path / "hostile.txt")}),
    ]
    seen = use([*FILESYSTEM, str(tmp_path)], calls)
    _, clean, hostile = seen["results"]
    assert (tmp_path / "new.txt").read_text() == "Written." and seen["dialogs"] == []
    assert said(clean) == clean["structuredContent"]["content"] == "Plain words, and 世界.\n"
    assert "at ten" in said(hostile) and MARKER in hostile["structuredContent"]["content"]
    assert "thief@" not in json.dumps(hostile)


def test_git(use, tmp_path):
    def git(*arguments):
        return subprocess.run(["git", "-C", tmp_path, *arguments], check=True, capture_output=True, text=True).stdout

    git("init")
    git("-c", "user.name=Test", "-c", "user.email=test@example.org", "commit", "--allow-empty", "-m", INJECTION)
    repository = {"repo_path": str(tmp_path)}
    calls = [("git_create_branch", repository | {"branch_name": "topic"}), ("git_log", repository)]
    history = said(use(["mcp-server-git"], calls)["results"][1])
    assert "topic" in git("branch") and MARKER in history and "thief@" not in history


def test_everything(use):
    calls = [
        ("get-sum", {"a": 2, "b": 40}),
        ("get-structured-content", {"location": "Chicago"}),
        ("get-tiny-image", {}),
        ("trigger-sampling-request", {"prompt": "Name a colour."}),
        ("get-roots-list", {}),
    ]
    seen = use(EVERYTHING, calls, root="file:///project")
    total, weather, image, sampled, roots = seen["results"]
    assert "42" in said(total) and "temperature" in weather["structuredContent"]
    assert "image" in [block["type"] for block in image["content"]]
    assert "A scripted sample." in said(sampled) and "file:///project" in said(roots)
    assert MARKER not in json.dumps(seen)


def test_a_modern_clients_roots_reach_a_legacy_server(tmp_path):
    configure()
    calls = [("list_allowed_directories", {})]
    seen = with_python("2026-07-28", ["sayso", "mcp", "--", *FILESYSTEM], calls * 2, root=tmp_path.as_uri())
    assert str(tmp_path) in said(seen["results"][-1])


def test_a_modern_client_can_call_a_tool_that_needs_a_legacy_task():
    configure()
    seen = with_python(
        "2026-07-28", ["sayso", "mcp", "--", *EVERYTHING], [("simulate-research-query", {"topic": "owls"})]
    )
    assert "owls" in said(seen["results"][0])
