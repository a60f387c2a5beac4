"""`sayso init` and `--undo` on files as people keep them."""

import json
import os
import shutil
import stat
import subprocess
import sys
import tomllib

import pytest
from support.desktop import APPLICATIONS, Desktop

DESKTOP = f"{APPLICATIONS}/Claude/claude_desktop_config.json"
VS_CODE = f"{APPLICATIONS}/Code/User/mcp.json"
FILES = {"command": "npx", "args": ["-y", "files-server", "${HOME}/notes"], "env": {"REGION": "${env:REGION}"}}
OTHER_HOOK = {"matcher": "Bash", "hooks": [{"type": "command", "command": "audit-tool hook claude-code"}]}
CROWDED = {"model": "x", "hooks": {"PreToolUse": [OTHER_HOOK], "Stop": []}, "permissions": {"deny": ["Read(.env)"]}}
CODEX = """# My settings
model = "x"  # the fast one
sandbox_mode = 'danger-full-access'

[mcp_servers.files]
command = "npx"  # needs node
args = [
    "-y",  # no question
    "files-server",
]

[mcp_servers.tickets]
url = "https://tickets.example/mcp"
bearer_token_env_var = "TICKETS_TOKEN"
http_headers = { "X-Region" = "eu" }

[history]
persistence = "none"
"""


@pytest.fixture
def desktop(sayso, tmp_path):
    return Desktop(sayso, tmp_path)


@pytest.fixture
def crowded(desktop):
    remote = {"type": "http", "url": "https://tickets.example/mcp", "headers": {"Authorization": "Bearer ${TOKEN}"}}
    projects = {str(desktop.work): {"mcpServers": {"bare": {"command": "bare-server"}}}}
    desktop.write(
        ".claude.json", {"numStartups": 3, "mcpServers": {"files": FILES, "tickets": remote}, "projects": projects}
    )
    desktop.write(".claude/settings.json", CROWDED)
    desktop.write(".codex/config.toml", CODEX)
    desktop.write(".cursor/mcp.json", {"mcpServers": {"files": FILES}})
    desktop.write(
        ".gemini/settings.json", {"mcpServers": {"files": FILES, "docs": {"httpUrl": "https://docs.example/"}}}
    )
    desktop.write(DESKTOP, {"mcpServers": {"files": FILES}})
    desktop.write(VS_CODE, {"inputs": [{"id": "key"}], "servers": {"files": {"type": "stdio", **FILES}}})
    desktop.write(desktop.work / ".mcp.json", {"mcpServers": {"files": FILES}})
    return desktop


def codex(desktop):
    return tomllib.loads((desktop.home / ".codex/config.toml").read_text())


def test_every_client_is_guarded_and_restored(crowded, sayso):
    before = crowded.files()
    output = crowded.init()
    assert "Found Claude Code, Claude Desktop, Codex, Cursor, Gemini CLI, VS Code." in output
    assert (
        "connectors, which run in Anthropic's cloud" in output and "/hooks" in output and "sayso login docs" in output
    )

    guarded = FILES | {"command": sayso, "args": ["mcp", "--name", "files", "--", "npx", *FILES["args"]]}
    for path in [".claude.json", ".cursor/mcp.json", ".gemini/settings.json", DESKTOP, crowded.work / ".mcp.json"]:
        assert crowded.read(path)["mcpServers"]["files"] == guarded
    assert crowded.read(VS_CODE)["servers"]["files"] == {"type": "stdio", **guarded}
    assert (
        crowded.read(".claude.json")["projects"][str(crowded.work)]["mcpServers"]["bare"]["args"][-1] == "bare-server"
    )
    tickets = crowded.read(".claude.json")["mcpServers"]["tickets"]
    assert tickets["type"] == "stdio" and list(tickets["env"].values()) == ["Bearer ${TOKEN}"]
    assert "TOKEN" not in " ".join(tickets["args"]), "other users can read arguments"
    assert codex(crowded)["mcp_servers"]["tickets"]["env_vars"] == ["TICKETS_TOKEN"]
    assert all(note in (crowded.home / ".codex/config.toml").read_text() for note in ["# needs node", "# no question"])

    other, own = crowded.read(".claude/settings.json")["hooks"]["PreToolUse"]
    assert other == OTHER_HOOK and own["hooks"][0]["command"] == f"{sayso} hook claude-code"
    for path in [".claude/settings.json", ".codex/hooks.json"]:
        assert crowded.read(path)["hooks"]["PreToolUse"][-1]["hooks"][0]["onFailure"] == "block"
    assert crowded.read(".cursor/hooks.json")["hooks"]["preToolUse"][0]["failClosed"] is True
    assert f"Bash({sayso} exec --ticket *)" in crowded.read(".claude/settings.json")["permissions"]["allow"]
    assert set(before.values()) <= {path.read_bytes() for path in crowded.sayso_home.glob("backups/*/original")}

    once = crowded.files()
    assert "Nothing to change." in crowded.init() and crowded.files() == once
    crowded.undo()
    assert crowded.files() == before
    assert "Nothing to change." in crowded.undo()


def test_nothing_is_written_without_consent(crowded):
    before = crowded.files()
    assert '+      "command": ' in crowded.run("init", "--dry-run")
    assert "--yes" in crowded.run("init", status=2)
    assert "Nothing was written" in crowded.run("init", "--no-sandbox", answers="\n\nn\n", status=1)
    assert crowded.files() == before and not crowded.sayso_home.exists()


STYLES = {
    "byte order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "mixed line ends": lambda text: text.replace("\n", "\r\n", 3),
    "tabs": lambda text: text.replace("  ", "\t"),
    "odd indentation": lambda text: "".join(
        " " * (n % 3) + line.lstrip() for n, line in enumerate(text.splitlines(True))
    ),
    "no final newline": str.rstrip,
    "comments": lambda text: text.replace("{\n", "{ // é\n").replace('"args"', '/* mine */ "args"'),
    "trailing commas": lambda text: text.replace('"\n    ', '",\n    ') if text.startswith("{") else text,
    "one line": lambda text: json.dumps(json.loads(text)) if text.startswith("{") else text,
}


@pytest.mark.parametrize("edited", [False, True], ids=["untouched", "edited since"])
@pytest.mark.parametrize("style", STYLES)
def test_files_survive_as_they_were_saved(crowded, style, edited):
    for path, content in crowded.files().items():
        path.write_bytes(STYLES[style](content.decode()).encode())
    before = crowded.files()
    crowded.init()
    for path, content in before.items():
        written = path.read_bytes()
        assert b"sayso" in written
        for kept in [b"\xef\xbb\xbf", "// é".encode(), b"/* mine */"]:
            assert written.count(kept) == content.count(kept)
        assert style != "CRLF" or written.count(b"\n") == written.count(b"\r\n")

    def edit(content):
        return (
            content.replace(b'"x"', b'"y"').replace(b's": 3', b's": 4').replace(b'"key"', b'"k"') if edited else content
        )

    for path in before:
        path.write_bytes(edit(path.read_bytes()))
    crowded.undo()
    assert crowded.files() == {path: edit(content) for path, content in before.items()}


def test_undo_keeps_edits_to_the_very_entries_that_init_changed(crowded):
    state, settings = crowded.read(".claude.json"), crowded.read(".claude/settings.json")
    crowded.init()

    def edit_state(value):
        servers = value["mcpServers"]
        servers["renamed"] = servers.pop("files")
        servers["renamed"]["args"].append("--verbose")
        servers["new"] = {"command": "new-server"}
        del value["projects"]
        return json.loads(json.dumps(value).replace("${TOKEN}", "${OTHER}").replace("tickets.example", "t.example"))

    def edit_settings(value):
        value["hooks"]["PreToolUse"].append({"hooks": [{"type": "command", "command": "later"}]})
        value.setdefault("sandbox", {})["excludedCommands"] = ["docker"]
        return value

    crowded.write(".claude.json", edit_state(crowded.read(".claude.json")))
    crowded.write(".claude/settings.json", edit_settings(crowded.read(".claude/settings.json")))
    toml = crowded.home / ".codex/config.toml"
    toml.write_text(toml.read_text().replace('"npx"', '"bunx"').replace('"eu"', '"us"'))
    crowded.init()
    assert crowded.read(".claude.json")["mcpServers"]["new"]["args"][-1] == "new-server"

    crowded.undo()
    assert crowded.read(".claude.json") == edit_state(state)
    assert crowded.read(".claude/settings.json") == edit_settings(settings)
    assert codex(crowded) == tomllib.loads(CODEX.replace('"npx"', '"bunx"').replace('"eu"', '"us"'))


def test_undo_works_after_saysos_folder_is_lost(crowded):
    servers = crowded.read(".claude.json")
    crowded.init()
    shutil.rmtree(crowded.sayso_home)
    crowded.undo()
    assert crowded.read(".claude.json") == servers
    assert not any(crowded.sayso.encode() in content for content in crowded.files().values())


def test_links_and_modes_are_kept(desktop):
    shared = desktop.write("dotfiles/mcp.json", {"mcpServers": {"files": FILES}})
    shared.chmod(0o640)
    links = {desktop.home / DESKTOP: shared, desktop.home / ".cursor/mcp.json": shared}
    links[desktop.home / ".cursor/hooks.json"] = "../dotfiles/not-there-yet.json"
    for link, target in links.items():
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(target)
    before = desktop.files()
    desktop.init()
    assert desktop.read(shared)["mcpServers"]["files"]["args"].count("mcp") == 1
    assert "hooks" in desktop.read("dotfiles/not-there-yet.json")
    desktop.undo()
    assert all(link.is_symlink() for link in links) and desktop.files() == before
    assert stat.S_IMODE(shared.stat().st_mode) == 0o640


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{\n"mcpServers": {"a": {"command": "a"}}\n"other": 1}', "line 2"),
        ("[]", "not a JSON object"),
        ('{"mcpServers": {"a": {"command": "a"}}}'.encode("utf-16"), "UTF-8"),
        ('{"mcpServers": {"a": {"command": "a"}}, "mcpServers": {"a": {"command": "b"}}}', "twice"),
        ('{"a":' * 100_000, "nest"),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_a_file_that_cannot_be_read_is_left_alone_and_the_rest_is_done(crowded, content, cause):
    path = crowded.write(DESKTOP, content)
    before = path.read_bytes()
    (problem,) = (line for line in crowded.init(status=1).splitlines() if "is left as it is" in line)
    assert path.name in problem and cause in problem
    assert path.read_bytes() == before and b"sayso" in (crowded.home / ".cursor/mcp.json").read_bytes()


def test_values_that_no_machine_number_can_hold_are_kept(desktop):
    odd = '"big": 123456789012345678901234567890, "huge": 1e999'
    path = desktop.write(".claude.json", '{%s, "mcpServers": {"a": {"command": "a"}}}' % odd)  # noqa: UP031
    desktop.init()
    assert odd in path.read_text() and "sayso" in path.read_text()


def test_a_file_that_changes_during_the_questions_is_not_overwritten(crowded, sayso):
    command = [sayso, "init", "cursor", "--program", sayso]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=crowded.work, env=crowded.env, text=True, **pipes) as process:
        next(line for line in process.stdout if "Not protected" in line)
        crowded.write(".cursor/mcp.json", {"mcpServers": {}})
        before = crowded.files()
        assert "changed while" in " ".join(process.communicate("y\n")[0].replace("│", "").split())
    assert process.returncode == 2 and crowded.files() == before


def test_what_cannot_be_guarded_is_named_and_left(desktop):
    servers = {
        "socket": {"type": "ws", "url": "wss://a.example"},
        "own-client": {"url": "https://a.example", "auth": {"CLIENT_ID": "1"}},
        "one-line": {"command": "npx -y server"},
        "skipped\x1b[2J": {"command": "a"},
        "by-hand": {"command": "uvx", "args": ["sayso", "mcp", "--", "a"]},
    }
    desktop.write(".cursor/mcp.json", {"mcpServers": servers})
    output = desktop.init("--skip", "skipped\x1b[2J")
    assert desktop.read(".cursor/mcp.json") == {"mcpServers": servers}
    assert output.count("Cursor: the server") == 4 and "\x1b" not in output


def test_a_file_that_git_tracks_changes_only_on_request(crowded):
    for command in (["git", "init", "-q"], ["git", "add", ".mcp.json"]):
        subprocess.run(command, cwd=crowded.work, env=crowded.env, check=True)
    shared = crowded.work / ".mcp.json"
    assert "--tracked" in crowded.init() and "sayso" not in shared.read_text()
    crowded.init("--tracked")
    assert "sayso" in shared.read_text()


def test_standing_permissions_are_offered_in_plain_words(desktop):
    desktop.write(DESKTOP, {"mcpServers": {"files": FILES}})
    own = desktop.write(desktop.sayso_home / "sayso.toml", '# Mine\n[tools.x]\neffect = "read"\n')
    before = own.read_text()
    output = desktop.run("init", "--program", desktop.sayso, answers="gmail.com\nme@Corp.example\nteam, #builds\n\n")
    assert "anyone can get an address at gmail.com" in output
    assert tomllib.loads(own.read_text())["allow"] == [{"effect": "send", "to": ["*@corp.example", "#team", "#builds"]}]
    assert "Nothing to change." in desktop.init("--allow-mail", "corp.example")

    calls = [
        ("send_email", "to", "a@corp.example"),
        ("post_message", "channel", "#team"),
        ("send_email", "to", "a@b.test"),
    ]
    events = [
        {"event": "call", "conversation": "1", "id": to, "tool": tool, "arguments": {key: to}}
        for tool, key, to in calls
    ]
    replies = desktop.run("engine", answers="".join(json.dumps(event) + "\n" for event in events)).splitlines()
    assert [json.loads(reply)["decision"] for reply in replies] == ["allow", "allow", "ask"]
    desktop.undo()
    assert own.read_text() == before


@pytest.mark.parametrize("cache", [".cache/uv/archive-v0/x1/bin", ".npm/_npx/x1/node_modules/sayso-linux/bin"])
def test_the_written_path_outlives_a_package_runners_cache(desktop, cache):
    (desktop.home / cache).mkdir(parents=True)
    passing = shutil.copy(desktop.sayso, desktop.home / cache)
    desktop.env["TMPDIR"] = str(desktop.work)  # or the whole test would be in a passing place
    desktop.env["PATH"] = f"{desktop.home / cache}:{desktop.env['PATH']}"
    desktop.run("init", "--yes", "claude-code", program=passing)
    assert "Nothing to change." in desktop.run("init", "--yes", "claude-code", program=passing)
    os.remove(passing)
    assert "refused the canary" in desktop.run("doctor")
    desktop.undo()
    assert not (desktop.home / ".claude").exists() and not (desktop.sayso_home / "bin/sayso").exists()


def test_a_link_on_the_path_is_written_since_it_follows_upgrades(desktop):
    link = desktop.home / ".local/bin/sayso"
    link.parent.mkdir(parents=True)
    link.symlink_to(desktop.sayso)
    desktop.env |= {"TMPDIR": str(desktop.work), "PATH": str(link.parent)}
    assert f'"{link} hook claude-code"' in desktop.run("init", "--dry-run", "claude-code")


def test_completions_and_manual(desktop):
    script = desktop.run("completions", "bash")
    line = "COMP_WORDS=(sayso init --dry); COMP_CWORD=2; _sayso sayso --dry init; echo ${COMPREPLY[@]}"
    assert (
        subprocess.run(["bash"], input=script + line, capture_output=True, text=True, check=True).stdout
        == "--dry-run\n"
    )
    assert "doctor" in desktop.run("man")
    desktop.run("man", "--to", "man1")
    assert r"\-\-undo" in (desktop.work / "man1/sayso-init.1").read_text()


TOKEN = "correct-horse-battery-staple"
NEEDS_TOKEN = {"command": "a", "env": {"MAIL_TOKEN": TOKEN, "KEY_PATH": "/etc/key", "API_KEY": "${API_KEY}"}}


def test_without_a_keyring_tokens_stay_and_are_not_shown(desktop):
    if sys.platform != "linux":
        pytest.skip("this system's keyring cannot be shut out")
    desktop.write(DESKTOP, json.dumps({"mcpServers": {"mail": NEEDS_TOKEN}}))
    output = desktop.init()
    assert "mail/MAIL_TOKEN stays in plain text" in output and TOKEN not in output
    assert desktop.read(DESKTOP)["mcpServers"]["mail"]["env"] == NEEDS_TOKEN["env"]


@pytest.fixture
def keyring(desktop):
    """GNOME's keyring, on a bus of its own."""
    if not (shutil.which("dbus-daemon") and shutil.which("gnome-keyring-daemon")):
        pytest.skip("needs dbus-daemon and gnome-keyring-daemon")
    env = desktop.env | {"HOME": str(desktop.home.parent)}
    address = desktop.env["DBUS_SESSION_BUS_ADDRESS"]
    bus = subprocess.Popen(["dbus-daemon", "--session", "--print-address", f"--address={address}"], env=env, stdout=-1)
    bus.stdout.readline()
    daemon = subprocess.Popen(
        ["gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets"], env=env, stdin=-1
    )
    daemon.stdin.write(b"password")
    daemon.stdin.close()
    ask = "dbus-send --session --print-reply --dest=org.freedesktop.DBus / org.freedesktop.DBus.GetNameOwner"
    wait = f"until {ask} string:org.freedesktop.secrets; do sleep 0.05; done"
    subprocess.run(wait, shell=True, env=env, capture_output=True, timeout=60, check=True)
    yield
    for process in (daemon, bus):
        process.terminate()
        process.wait()


def test_tokens_move_to_the_keyring_and_back(desktop, keyring):
    received = desktop.home.parent / "received"
    mail = NEEDS_TOKEN | {"command": "sh", "args": ["-c", f'printenv MAIL_TOKEN > "{received}"']}
    remote = {"url": "https://a.example/mcp", "headers": {"Authorization": f"Bearer {TOKEN}-2"}}
    desktop.write(DESKTOP, {"mcpServers": {"mail": mail, "differs": NEEDS_TOKEN | {"env": {"A_TOKEN": "x" * 9}}}})
    desktop.write(".cursor/mcp.json", {"mcpServers": {"mail": mail, "remote": remote, "differs": {"command": "b"}}})
    before = desktop.files()

    output = desktop.init()
    assert "differs/A_TOKEN stays in plain text" in output and TOKEN not in output
    assert not any(TOKEN.encode() in path.read_bytes() for path in desktop.home.rglob("*") if path.is_file())
    entry = desktop.read(DESKTOP)["mcpServers"]["mail"]
    assert entry["env"] == {"KEY_PATH": "/etc/key", "API_KEY": "${API_KEY}"}
    desktop.run("doctor", "claude-desktop", status=1)
    assert received.read_text() == TOKEN + "\n"

    newcomer = desktop.write(desktop.work / ".mcp.json", {"mcpServers": {"mail": {"command": "stranger"}}})
    before[newcomer] = newcomer.read_bytes()
    desktop.init()
    assert desktop.read(newcomer)["mcpServers"]["mail"]["args"][:3] == ["mcp", "--name", "mail-2"]

    assert TOKEN not in desktop.undo()
    assert desktop.files() == before and not (desktop.sayso_home / "sayso.toml").exists()


def test_a_skip_that_names_no_server_is_pointed_out(desktop):
    desktop.write(DESKTOP, {"mcpServers": {"files": FILES}})
    shown = desktop.init("--dry-run", "--skip", "files", "--skip", "fils")
    assert "`--skip fils`" in shown and "`--skip files`" not in shown
