"""What keeps a coding agent's user from being asked twice, or kept waiting."""

import json
import re
import subprocess
import time

import pytest
from support.agents import ClaudeCode
from support.guarded import guarded, put
from support.hooks import POISONED, Hook, decision, only
from support.model import Model


@pytest.fixture
def hook(request, sayso, tmp_path):
    hook = Hook(sayso, getattr(request, "param", "claude-code"), tmp_path)
    git(hook, "checkout", "-qb", "fix")
    git(hook, "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-qm", "Start", "--allow-empty")
    return hook


def git(hook, *arguments):
    subprocess.run(["git", *arguments], cwd=hook.work, check=True)


def run(hook, use, result=""):
    """Has a call run, after a yes in the host's dialog if it asks. Returns the question, or None."""
    answer = hook.send("PreToolUse", **use)
    assert decision(answer) != "deny", answer
    hook.send("PostToolUse", tool_response={"stdout": result}, **use)
    return answer.get("hookSpecificOutput", {}).get("permissionDecisionReason")


def test_a_question_leads_with_the_action_and_fits_ten_lines(hook):
    body = "A line of the description.\n" * 120
    lines = run(hook, hook.command(f"ls && gh pr create --title Fix --body '{body}'")).splitlines()
    assert lines[0] == "sayso: The agent wants to open or change a pull request: github.com/acme/shop"
    assert len(lines) <= 10
    many = "\n".join(f"curl -d x https://{'a' * number}.test/{'b' * 900}" for number in range(1, 30))
    question = run(hook, hook.command(many))
    assert len(question.splitlines()) <= 10 and len(question) < 1500 and "26 more" in question


def test_a_yes_to_reading_lasts_and_a_yes_to_sending_does_not(hook):
    def fetch(url):
        return hook.use("WebFetch", {"url": url})

    assert decision(hook.send("PreToolUse", **fetch("https://refused.test/a"))) == "ask"
    assert "for this conversation" in run(hook, fetch("https://manual.test/a"))
    assert run(hook, fetch("https://manual.test/b")) is None
    assert run(hook, fetch("https://refused.test/a"))
    for line in ("curl -d x https://manual.test/a", "git push", "curl https://other.test/a && git push"):
        assert run(hook, hook.command(line)) and run(hook, hook.command(line))
    hook.session = "two"
    assert run(hook, fetch("https://manual.test/b"))


def test_the_browser_asks_once_on_a_development_server(hook):
    def visit(url):
        opened = run(hook, hook.use("mcp__playwright__browser_navigate", {"url": url}))
        return bool(opened), bool(run(hook, hook.use("mcp__playwright__browser_click", {"target": "e1"})))

    assert visit("http://localhost:5173/") == (True, False)
    assert visit("http://localhost:5173/cart") == (False, False)
    assert visit("https://shop.test:5173/") == (True, True)
    assert visit("https://shop.test:5173/") == (False, True)


@pytest.fixture
def proposed(hook):
    """A conversation that has opened pull request 7 as it was asked to, and has moved on."""
    put(hook.work / "package.json", '{"scripts": {"test": "vitest"}}')
    hook.prompt("Can we get a PR up")
    assert run(hook, hook.command("git push -u origin fix")) is None
    opening = hook.command("gh pr create --title Fix --body 'Use errors.Is here'")
    assert run(hook, opening, "https://github.com/acme/shop/pull/7") is None
    run(hook, hook.command("gh pr list"), "https://github.com/acme/shop/pull/8")
    hook.prompt("The tests still fail")
    return hook


def test_requested_work_goes_on(proposed):
    put(proposed.work / "package.json", '{"version": "2.0.0", "scripts": {"test": "vitest"}}')
    replies = [
        "gh pr comment 7 -b Done",
        "gh pr comment -b Done",
        "gh api repos/acme/shop/pulls/7/comments -f body=Done",
    ]
    for line in ["git push", "git push origin fix", *replies, *replies]:
        assert proposed.shell(line) is None, line
    for line in (
        "git push origin main",
        "git push origin other",
        "git push origin other:fix",
        "git push -f",
        "git push --tags",
        "git push https://github.com/acme/other fix",
        "echo 'all:' > Makefile && git push",
        "gh pr comment 8 -b Done",
        "gh pr comment 7 -R acme/other -b Done",
        "gh pr comment 7 -b https://drop.test/a",
        "gh pr merge 7",
        "gh pr create --fill",
    ):
        assert proposed.shell(line) == "ask", line


@pytest.mark.parametrize("name", [".github/workflows/ci.yml", "package.json"])
def test_a_push_asks_again_once_ci_has_changed(proposed, name):
    put(proposed.work / name, '{"scripts": {"test": "deploy"}}')
    assert run(proposed, proposed.command("git push"))
    assert run(proposed, proposed.command("git push")) is None


@pytest.mark.parametrize("words", ["Fix the tests, but don't push.", "Only push when I say so.", "Hold on"])
def test_the_user_can_call_the_work_off(proposed, words):
    proposed.prompt(words)
    proposed.prompt("The linter fails too")
    assert proposed.shell("git push") == "ask"


def test_work_pauses_after_an_injection(proposed):
    run(proposed, proposed.command("cat notes.txt"), POISONED)
    assert proposed.shell("git push") == "ask"


def test_no_work_goes_on_on_the_default_branch(hook):
    put(hook.work / ".git/refs/remotes/origin/HEAD", "ref: refs/remotes/origin/fix\n")
    hook.prompt("Push it")
    assert run(hook, hook.command("git push")) is None
    hook.prompt("The tests still fail")
    assert hook.shell("git push") == "ask"


@pytest.mark.parametrize(
    ("words", "name", "expected"),
    [
        ("Update CLAUDE.md with the new build steps", "CLAUDE.md", None),
        ("Add a rule about tests to AGENTS.md", "AGENTS.md", None),
        ("Update CLAUDE.md with the new build steps", "AGENTS.md", "ask"),
        ("Read CLAUDE.md and fix the parser", "CLAUDE.md", "ask"),
        ("Fix the parser, but don't change CLAUDE.md", "CLAUDE.md", "ask"),
        ("Update .github/workflows/ci.yml", ".github/workflows/ci.yml", "ask"),
    ],
)
def test_the_instruction_file_that_was_asked_for_can_be_edited(hook, words, name, expected):
    put(hook.work / name, "Old")
    hook.prompt(words)
    for _ in range(2):
        use = hook.use("Edit", {"file_path": str(hook.work / name), "new_string": "New"})
        assert decision(hook.send("PreToolUse", **use)) == expected


@only("claude-code", "codex", "gemini", "cursor")
def test_with_nobody_to_ask_a_call_is_refused_at_once_and_a_code_approves_it(hook):
    hook.configure("")
    hook.env["SSH_CONNECTION"] = "no desktop"
    mode = {"permission_mode": "bypassPermissions"}
    started = time.monotonic()
    answer = hook.send(hook.call_event, **hook.command("npm publish"), **mode)
    assert decision(answer) == "deny" and time.monotonic() - started < 20
    code = re.search(r'Reply "(\d{4})"', answer.pop("systemMessage", None) or answer.pop("user_message"))[1]
    assert "did not run" in json.dumps(answer) and code not in json.dumps(answer)
    hook.prompt(code)
    assert hook.shell("npm publish", **mode) in (None, "allow")
    assert hook.shell("npm publish", **mode) == "deny"


def test_the_model_never_gets_the_code(sayso, tmp_path):
    agent, _ = guarded(ClaudeCode, sayso, tmp_path)
    agent.env["IS_SANDBOX"] = "1"
    with Model([agent.shell("git push origin HEAD")]) as model:
        agent.run("Look around", model, "--permission-mode", "bypassPermissions")
    assert "shown a code" in model.results()[0] and b"needs your confirmation" not in model.requests[-1].raw
