"""`sayso undo`, after commands under `sayso exec` and after the hosts' own tools."""

import subprocess

import pytest
from support.hooks import Hook, decision

PATCH = "*** Begin Patch\n*** Update File: src/notes.txt\n@@\n-mine\n+theirs\n*** End Patch"
EDITS = {
    "claude-code": ("Write", {"file_path": "src/notes.txt", "content": "theirs"}),
    "codex": ("apply_patch", {"command": PATCH}),
    "gemini": ("replace", {"file_path": "src/notes.txt", "old_string": "mine", "new_string": "theirs"}),
    "cursor": ("Shell", {"command": "echo theirs > src/notes.txt"}),
}


def project(sayso, root, host="claude-code", settings=""):
    hook = Hook(sayso, host, root)
    hook.configure(settings)
    (hook.work / "src").mkdir()
    (hook.work / "src/notes.txt").write_text("mine")
    return hook, hook.work / "src/notes.txt"


def run(hook, *arguments, folder="."):
    command = [hook.sayso, *arguments]
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
    return subprocess.run(command, cwd=hook.work / folder, env=hook.env, check=False, **options)


def edit(hook, notes):
    use = hook.use(*EDITS[hook.host])
    assert decision(hook.send(hook.call_event, **use)) is None
    notes.write_text("theirs")
    hook.send(hook.result_event, tool_response="done", **use)


@pytest.mark.parametrize("host", EDITS)
def test_a_hosts_own_tool_is_taken_back(sayso, tmp_path, host):
    hook, notes = project(sayso, tmp_path, host)
    edit(hook, notes)
    (hook.work / "src/later.txt").write_text("by hand")
    done = run(hook, "undo", "--yes", folder="src")
    assert "revert      src/notes.txt" in done.stdout, done.stderr
    assert (notes.read_text(), (hook.work / "src/later.txt").exists()) == ("mine", True)


def test_nothing_is_saved_without_the_sandbox(sayso, tmp_path):
    hook, notes = project(sayso, tmp_path, settings="sandbox = false")
    edit(hook, notes)
    assert "no such step" in run(hook, "undo", "--yes").stderr
    assert not (hook.sayso_home / "undo").exists()


def test_a_file_tool_asks_about_what_is_too_large_to_save(sayso, tmp_path):
    hook, notes = project(sayso, tmp_path)
    with notes.open("r+") as file:
        file.truncate(101 << 20)
    answer = hook.send(hook.call_event, **hook.use(*EDITS[hook.host]))
    assert decision(answer) == "ask"
    assert "too large to save" in str(answer)


def test_commands_are_listed_shown_taken_back_and_forgotten(sayso, tmp_path):
    hook, notes = project(sayso, tmp_path)
    for line in ["echo one > src/notes.txt", "ls", "rm -r src; touch \"$(printf 'a\\033[2Jb')\""]:
        assert run(hook, "exec", "--", "bash", "-c", line).returncode == 0
    assert len(run(hook, "undo", "--list").stdout.splitlines()) == 2

    unconfirmed = run(hook, "undo")
    assert "bring back  src/notes.txt" in unconfirmed.stdout
    assert "\x1b" not in unconfirmed.stdout
    assert (unconfirmed.returncode, notes.exists()) == (2, False)

    assert run(hook, "undo", "--steps", "2", "--yes").returncode == 0
    assert notes.read_text() == "mine"
    assert run(hook, "undo", "--redo", "--yes").returncode == 0
    assert not notes.exists()
    assert run(hook, "undo", "--forget", "--yes").returncode == 0
    assert "No changes are saved" in run(hook, "undo", "--list").stdout
