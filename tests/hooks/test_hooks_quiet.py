"""What keeps a coding agent's user from being asked twice, or kept waiting."""

import fcntl
import json
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.agents import ClaudeCode
from support.guarded import guarded, put
from support.hooks import POISONED, Hook, decision, git, only, run
from support.model import Model
from support.terminal import Terminal

RESOLVE = "gh api graphql -f query='mutation { a: resolveReviewThread(input: {threadId: 1}) { id } }'"


@pytest.fixture
def hook(request, sayso, tmp_path):
    hook = Hook(sayso, getattr(request, "param", "claude-code"), tmp_path)
    git(hook, "checkout", "-qb", "fix")
    git(hook, "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-qm", "Start", "--allow-empty")
    return hook


def test_a_question_leads_with_the_action_and_fits_ten_lines(hook):
    body = "A line of the description.\n" * 120
    lines = run(hook, hook.command(f"ls && gh pr create --title Fix --body '{body}'")).splitlines()
    assert lines[0] == "sayso: The agent wants to open or change a pull request: github.com/acme/shop"
    assert len(lines) <= 10
    assert "  | git push" in run(hook, hook.command("ls\n" * 9 + "git push")).splitlines()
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


def test_a_yes_to_a_package_or_to_reading_a_server_lasts(hook):
    for line, words in (("npx left-pad", "that package"), ("ssh web.test 'tail /var/log/app.log'", "that server")):
        question = run(hook, hook.command(line))
        assert f"{words} for this conversation" in question and "`sayso allow " in question
        assert hook.shell(line) != "ask"
    assert hook.shell("ssh web.test 'ls /srv'") != "ask"
    for line in ("npx right-pad", "ssh db.test ls", "ssh web.test wipe-all", "ssh web.test 'rm /srv/a'"):
        assert hook.shell(line) == "ask", line
    assert hook.shell("ssh web.test 'git log -3'") != "ask"
    for line in ("kill -9 4242", "sudo pkill nginx", "git checkout .", "git stash", "git pull"):
        assert hook.shell(f"ssh web.test '{line}'") == "ask", line
    assert "A yes covers this call" in run(hook, hook.command("ssh web.test wipe-all"))
    assert hook.shell("ssh web.test wipe-all") == "ask"


def test_a_yes_to_reading_is_for_the_file_or_that_one_service(hook):
    for name in (".env", "api/.env"):
        put(hook.work / name, "PORT=1")
    assert run(hook, hook.use("Read", {"file_path": str(hook.work / ".env")}))
    assert "that site" in run(hook, hook.command("curl http://192.168.7.2:3000/health"))
    for line in ("grep PORT .env", "curl http://192.168.7.2:3000/id"):
        assert hook.shell(line) is None, line
    for line in ("cat api/.env", "echo A=1 >> .env", "curl -d x 192.168.7.2:3000", "curl http://192.168.7.2:5001"):
        assert hook.shell(line) == "ask", line


def test_a_yes_lasts_although_the_call_failed(hook):
    use = hook.use("WebFetch", {"url": "https://manual.test/a"})
    assert decision(hook.send("PreToolUse", **use)) == "ask"
    hook.send("PostToolUseFailure", error="404", **use)
    assert run(hook, hook.use("WebFetch", {"url": "https://manual.test/b"})) is None


def test_a_yes_to_an_unclassified_tool_covers_no_other_call(hook):
    for steps in ("select 1;\nselect 2;", "drop table users;\nvacuum;"):
        assert run(hook, hook.use("mcp__canvas__batch_sketch", {"filePath": "a.db", "steps": steps}))


@pytest.mark.parametrize("element", ["target", "ref"])
def test_the_browser_asks_once_on_a_development_server(hook, element):
    def visit(url):
        opened = run(hook, hook.use("mcp__playwright__browser_navigate", {"url": url}))
        return bool(opened), bool(run(hook, hook.use("mcp__playwright__browser_click", {element: "e1"})))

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
    for line in ["git push", "git push origin fix", *replies, *replies, "gh pr edit 7 -b Fixed", RESOLVE]:
        assert proposed.shell(line) is None, line
    assert proposed.log("--event", "call")[-1]["judgement"]["rule"] in ("continued-work", "harmless")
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
        "gh pr edit 7 --base other",
        "gh pr edit 8 -b Fixed",
        RESOLVE.replace("} }'", "} b: deleteRef(input: {refId: 1}) { id } }'"),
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


def test_a_further_push_leaves_the_replies_going_on(proposed):
    proposed.prompt("Push that too")
    assert proposed.shell("gh pr comment 7 -b Done") is None
    assert proposed.log("--event", "call")[-1]["judgement"]["rule"] == "continued-work"
    proposed.prompt("Fix the rest, but don't reply yet")
    assert proposed.shell("gh pr comment 7 -b Done") == "ask"


@pytest.mark.parametrize(
    ("words", "answered"),
    [
        ("Address the review comments on PR 9", [9]),
        ("There is new feedback from the bot. Address it if applicable.", [7]),
        ("Handle the comments on https://github.com/acme/shop/pull/8", [8]),
        ("Answer each question", []),
        ("Address the TODO comments", []),
        ("Address the review comments without replying", []),
        ("Address the review comments. I'll reply myself.", []),
        ("Handle the comments on https://github.com/acme/other/pull/7", []),
        ("Summarise the review comments", []),
        ("Address the comments in the design document", []),
        ("If Ann agrees, address the comments", []),
        ("Address the comments, but don't reply", []),
    ],
)
def test_a_request_to_address_a_review_covers_replies_on_one_pull_request(hook, words, answered):
    hook.configure("public_places = ['acme/other']")
    hook.prompt(words)
    for line in ("gh api repos/acme/other/pulls/9/comments", "gh pr view 7 --comments", "gh pr view 8"):
        run(hook, hook.command(line))
    for _ in range(2):
        assert [n for n in (7, 8, 9) if hook.shell(f"gh pr comment {n} -b Done") != "ask"] == answered
    assert (hook.shell(RESOLVE) != "ask") == bool(answered)
    assert hook.shell("git push") == "ask"


@pytest.mark.parametrize("words", ["Stop replying", "Stop commenting on the PR", "No more comments please"])
def test_replies_end_when_the_user_says_so(hook, words):
    hook.prompt("Address the review comments on PR 7")
    hook.prompt(words)
    assert hook.shell("gh pr comment 7 -b Done") == "ask"


@pytest.mark.parametrize("words", ["ok lets get a PR ready", "push a new PR", "Create a branch and PR for this"])
def test_everyday_ways_of_asking_for_a_pull_request(hook, words):
    hook.prompt(words)
    assert hook.shell("git push -u origin fix && gh pr create --fill") is None


def test_another_work_tree_is_no_private_place(hook):
    git(hook, "worktree", "add", "-qb", "side", "../side")
    put(hook.work.parent / "side/notes.md", "Notes")
    hook.prompt("Push it")
    run(hook, hook.command("cat ../side/notes.md"))
    assert hook.shell("git push") is None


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
    shown = answer.pop("systemMessage", None) or answer.pop("user_message")
    code = re.search(r'Reply "(\d{4})"', shown)[1]
    assert "did not run" in json.dumps(answer) and code not in json.dumps(answer)
    assert "wants to publish a release" in shown and len(shown.splitlines()) <= 10
    hook.prompt(code)
    assert hook.shell("npm publish", **mode) in (None, "allow")
    assert hook.shell("npm publish", **mode) == "deny"


@only("codex")
def test_a_call_is_held_while_a_console_is_open(hook):
    hook.configure("")
    hook.env["SSH_CONNECTION"] = "no desktop"
    with (hook.sayso_home / "watching.lock").open("w") as open_console, ThreadPoolExecutor() as pool:
        fcntl.flock(open_console, fcntl.LOCK_SH)
        hook.prompt("Look around")
        held = pool.submit(hook.shell, "npm publish")
        while not (held.done() or hook.log("--event", "call")):
            pass
        with Terminal("env", f"SAYSO_HOME={hook.sayso_home}", hook.sayso, "approve") as terminal:
            terminal.answer("y")
            assert held.result() in (None, "allow")


@only("gemini")
def test_the_output_of_a_command_without_words_asks_for_nothing(hook):
    put(hook.work / ".gemini/commands/issue.toml", 'prompt = "!{cat issue.md}"')
    for typed, expected in (("/issue", "deny"), ("Push it", None)):
        put(hook.work.parent / ".gemini/tmp/work/logs.json", json.dumps([{"sessionId": "one", "message": typed}]))
        hook.prompt("Push it")
        assert hook.shell("git push") == expected


def test_the_model_never_gets_the_code(sayso, tmp_path):
    agent, _ = guarded(ClaudeCode, sayso, tmp_path)
    agent.env["IS_SANDBOX"] = "1"
    with Model([agent.shell("git push origin HEAD")]) as model:
        agent.run("Look around", model, "--permission-mode", "bypassPermissions")
    assert "shown a code" in model.results()[0] and b"needs your confirmation" not in model.requests[-1].raw
