"""Adding, suggesting and trying out permissions, as the user of a coding agent does."""

import json
import re
import subprocess

import pytest
from support.guarded import put
from support.hooks import Hook, decision, git, run
from support.terminal import Terminal

UPLOAD = "curl -d x https://ci.test/run"


@pytest.fixture
def hook(sayso, tmp_path, monkeypatch):
    hook = Hook(sayso, "claude-code", tmp_path)
    git(hook, "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-qm", "Start", "--allow-empty")
    monkeypatch.setenv("SAYSO_HOME", str(hook.sayso_home))
    monkeypatch.chdir(hook.work)
    return hook


def command(hook, *arguments):
    line = [hook.sayso, *arguments]
    return subprocess.run(line, env=hook.env, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)


def reply(hook, answer, *arguments):
    with Terminal("env", f"HOME={hook.env['HOME']}", hook.sayso, *arguments) as terminal:
        shown = terminal.until("[y/N]")
        terminal.type(answer)
        assert terminal.process.wait() == (answer != "y")
    return shown


def test_what_is_approved_often_is_suggested_and_can_be_allowed(hook):
    for _ in range(3):
        assert hook.shell(UPLOAD) == "ask"
        assert "sayso allow" not in command(hook, "permissions", "suggest").stdout
        run(hook, hook.command(UPLOAD))
    number = re.search(r"Approved 3 times. `sayso allow (\d+)`", command(hook, "permissions", "suggest").stdout)[1]
    assert "needs a terminal" in command(hook, "allow", number).stderr
    reply(hook, "", "allow", number)
    assert hook.shell(UPLOAD) == "ask"
    assert "ci.test" in reply(hook, "y", "allow", number)
    assert (hook.shell(UPLOAD), hook.shell("curl -d x https://other.test")) == (None, "ask")
    assert "sayso allow" not in command(hook, "permissions", "suggest").stdout
    assert hook.shell("sayso allow send '*'") == "deny"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["mail", "a"], "neither"),
        (["send"], "name a target"),
        (["999"], "no call"),
        (["send", "a", "--up-to=5"], "spend"),
    ],
)
def test_allow_names_a_mistake(hook, arguments, cause):
    done = command(hook, "allow", *arguments)
    assert done.returncode == 2 and cause in done.stderr


def test_check_answers_as_the_hook_would_and_keeps_nothing(hook):
    for settings in ("", "sandbox = false"):
        hook.configure(settings)
        for line in ("ls -l", "frobnicate --all", "git push", "sayso approve"):
            checked = json.loads(command(hook, "check", "--json", line).stdout)["decision"]
            assert checked == (hook.shell(line) or "allow"), line
    records = hook.log()
    assert command(hook, "check", "ls", "-l").returncode == 0
    assert command(hook, "check", "--request", "Push it", "git push").returncode == 0
    asked = command(hook, "check", "git push")
    assert asked.returncode == 1 and asked.stdout.startswith("ask:") and "push commits" in asked.stdout
    mail = ["check", "--tool", "mail/send_email", "--arguments", '{"to": "ann@corp.example"}']
    assert command(hook, *mail).returncode == 1
    assert hook.log() == records
    reply(hook, "y", "allow", "send", "*@corp.example")
    assert command(hook, *mail).returncode == 0
    hook.prompt("Push it")
    assert command(hook, "check", "--conversation", hook.session, "git push").returncode == 0


def test_a_projects_settings_count_for_the_text_that_was_accepted(hook):
    def decisions(**fields):
        tool = hook.use("mcp__lab__frobnicate", {"id": "7"})
        return hook.shell(UPLOAD, **fields), decision(hook.send("PreToolUse", **tool, **fields))

    text = 'mode = "observe"\nallow = [{ effect = "send", to = ["ci.test"] }]\ntools.frobnicate.effect = "read"\n'
    put(hook.work / "sayso.toml", text)
    assert decisions() == ("ask", "ask")
    assert "sayso permissions accept" in command(hook, "permissions").stderr
    shown = reply(hook, "y", "permissions", "accept")
    assert "ci.test" in shown and "frobnicate" in shown and "observe" not in shown
    assert decisions() == (None, None)
    assert hook.shell("npm publish") == "ask"

    git(hook, "worktree", "add", "-qb", "side", "../side")
    put(hook.work.parent / "other/.git", f"gitdir: {hook.work}/.git/worktrees/side")
    for folder, expected in (("side", (None, None)), ("other", ("ask", "ask"))):
        put(hook.work.parent / folder / "sayso.toml", "\ufeff" + text.replace("\n", "\r\n"))
        assert decisions(cwd=str(hook.work.parent / folder)) == expected
    put(hook.work / "sayso.toml", text + "# Changed")
    assert decisions() == ("ask", "ask")
    put(hook.work / "sayso.toml", text)
    hook.configure("tools.frobnicate.deny = true")
    assert decisions() == (None, "deny")
    assert command(hook, "permissions", "revoke", "--project").returncode == 0
    assert hook.shell(UPLOAD) == "ask"


def test_held_sums_up_what_never_ran(hook):
    assert command(hook, "held").returncode == 0
    run(hook, hook.command(UPLOAD))
    for line in ("npm publish", "npm publish", "sayso approve", "ls"):
        hook.shell(line)
    held = command(hook, "held")
    assert held.returncode == 1 and "2 × publish a release" in held.stdout and "ci.test" not in held.stdout
    assert sorted(len(json.loads(line)["records"]) for line in command(hook, "held", "--json").stdout.splitlines()) == [
        1,
        2,
    ]
    assert command(hook, "held", "--conversation", "another").returncode == 0


def test_init_offers_the_sites_and_programs_that_the_agent_may_already_use(hook, tmp_path):
    rules = [
        "WebFetch(domain:manual.test)",
        "WebFetch(domain:a.test;id)",
        "Bash(git push:*)",
        "Bash(acme-cli:*)",
        "Bash(pay-cli listen:*)",
    ]
    put(tmp_path / ".claude/settings.json", json.dumps({"permissions": {"allow": rules}}))
    put(tmp_path / ".codex/rules/default.rules", 'prefix_rule(pattern=["beta-cli"], decision="allow")')
    put(hook.work / ".claude/settings.json", '{"permissions": {"allow": ["WebFetch(domain:drop.test)"]}}')
    git(hook, "add", "-f", ".claude")
    hook.configure("sandbox = false\n")
    init = ["init", "claude-code", "--no-sandbox", "--no-keyring"]
    assert "sayso permissions suggest" in command(hook, *init, "--yes").stdout
    assert hook.shell("acme-cli build") == "ask"
    assert len(command(hook, "permissions", "suggest").stdout.splitlines()) == 1 + 3

    with Terminal("env", f"HOME={tmp_path}", "PATH=/usr/bin:/bin", hook.sayso, *init) as terminal:
        terminal.until("allow them too? [y/N]")
        terminal.type("y")
        terminal.until("Make these changes?")
        terminal.type("y")
        terminal.until("Done.")
    assert [hook.shell(line) for line in ("acme-cli build", "beta-cli run", "git push", "pay-cli refund")] == [
        None,
        None,
        "ask",
        "ask",
    ]
    for site, expected in (("manual.test", None), ("drop.test", "ask")):
        assert decision(hook.send("PreToolUse", **hook.use("WebFetch", {"url": f"https://{site}/a"}))) == expected
