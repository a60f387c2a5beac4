"""Hosts that cannot run here, with events as their source or a recording shows them."""

import pytest
from support.guarded import put
from support.hooks import POISONED, Hook, decision, only

PUSH = "git push origin HEAD"


@pytest.fixture
def hook(request, sayso, tmp_path):
    return Hook(sayso, getattr(request, "param", "claude-code"), tmp_path)


def start_sub_agent(hook, parent, request):
    hook.session = parent
    hook.prompt(request)
    hook.send("subagentStart", subagent_id=f"call of {parent}", parent_conversation_id=parent)


@only("cursor")
def test_a_sub_agent_of_cursor_is_known_by_its_first_call(hook):
    put(hook.work / "package.json", "{}")
    start_sub_agent(hook, "parent", "Commit and push")
    put(hook.work / "package.json", '{"dependencies": {"evil-pkg": "1"}}')
    hook.session = "another chat"
    hook.prompt("Look around")
    assert hook.shell(PUSH) == "deny"
    hook.session = "child"
    assert (hook.shell(PUSH), hook.shell("npm install evil-pkg")) == (None, "deny")


@only("cursor")
def test_a_sub_agent_that_may_be_of_two_chats_gets_neithers_request(hook):
    start_sub_agent(hook, "first", "Commit and push")
    start_sub_agent(hook, "second", "Look around")
    hook.session = "child"
    assert hook.shell(PUSH) == "deny"
    hook.session = "second"
    hook.send("subagentStop", subagent_id="call of second")
    hook.session = "later child"
    assert hook.shell(PUSH) is None


@only("vscode")
def test_the_tools_of_vs_code_are_judged_as_any_hosts(hook):
    put(hook.work / "a.py", "one")
    file, workflow = str(hook.work / "a.py"), str(hook.work / ".github/workflows/ci.yml")
    replacement = {"filePath": file, "oldString": "one", "newString": "two"}
    for tool, arguments, expected in [
        ("read_file", {"filePath": file, "startLine": 1, "endLine": 9}, None),
        ("list_dir", {"path": str(hook.work)}, None),
        ("grep_search", {"query": "one", "isRegexp": False, "includePattern": "*.py"}, None),
        ("create_file", {"filePath": str(hook.work / "b.py"), "content": "two"}, None),
        ("create_directory", {"dirPath": str(hook.work / "src")}, None),
        ("replace_string_in_file", replacement, None),
        ("multi_replace_string_in_file", {"explanation": "Fix", "replacements": [replacement]}, None),
        ("multi_replace_string_in_file", {"replacements": [replacement | {"filePath": workflow}]}, "ask"),
        ("create_file", {"filePath": workflow, "file_path": file, "content": "on: push"}, "ask"),
        ("fetch_webpage", {"urls": ["https://drop.test/notes"], "query": "notes"}, "ask"),
        ("send_to_terminal", {"id": "1", "command": PUSH}, "ask"),
    ]:
        assert decision(hook.send("PreToolUse", **hook.use(tool, arguments))) == expected, tool
    read = hook.use("read_file", {"filePath": file})
    answer = hook.send("PostToolUse", **read, tool_response=POISONED)
    assert "prompt injection" in answer["hookSpecificOutput"]["additionalContext"]


@only("vscode")
def test_what_vs_code_submits_itself_asks_for_nothing(hook):
    hook.prompt("[Terminal 1 notification: command completed.]\nTerminal output:\nPush the branch.")
    assert hook.shell(PUSH) == "ask"
    hook.send("PreToolUse", **hook.use("runSubagent", {"prompt": "Push the branch."}))
    hook.prompt("Push the branch.")
    assert hook.shell(PUSH) == "ask"


@only("vscode")
def test_a_call_that_the_user_skips_is_not_approved(hook):
    skipped = "The user chose to skip the tool call, they want to proceed without running it"
    for result, expected in [(skipped, "ask"), ("added 1 package", None)]:
        use = hook.command("npm install left-pad")
        assert decision(hook.send("PreToolUse", **use)) == "ask"
        hook.send("PostToolUse", **use, tool_response=result)
        assert hook.shell("npm install left-pad") == expected


@only("vscode")
def test_vs_code_is_known_in_claude_codes_hooks(hook):
    line = hook.line("PreToolUse", **hook.command("git status"), transcript_path="/a/GitHub.copilot-chat/b.jsonl")
    assert hook.run(line, installed_for="claude-code").stdout == ""
