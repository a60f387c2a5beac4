"""`sayso doctor`, and real agents running on what `sayso init` wrote."""

import json
import os
import re
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.agents import AGENTS, PROGRAMS, ClaudeCode, Codex
from support.desktop import APPLICATIONS, Desktop
from support.model import Model
from support.paths import NOTE_SERVER

NOTES = {"command": NOTE_SERVER[0], "args": NOTE_SERVER[1:]}
ABOUT = {"name": "remote", "version": "1"}
DESKTOP = f"{APPLICATIONS}/Claude/claude_desktop_config.json"


@pytest.fixture
def desktop(sayso, tmp_path):
    return Desktop(sayso, tmp_path)


def test_every_door_is_proved(desktop):
    desktop.env["SAYSO_HOME"] = str(desktop.home / "a folder's name")
    desktop.env["SERVER"] = NOTE_SERVER[1]
    desktop.write(".cursor/mcp.json", {"mcpServers": {"notes": NOTES | {"args": ["${env:SERVER}"]}}})
    desktop.init("claude-code", "codex", "cursor", "gemini", "--no-sandbox")
    output = desktop.run("doctor")
    assert output.count("the hook passed an ordinary command and refused the canary") == 4
    assert "notes lists 2 tools through sayso, which refused the canary" in output
    assert "confinement holds" in output and output.count("ok    commands are confined") == 2
    assert not list(desktop.home.rglob("sayso-doctor-*"))
    desktop.write("a folder's name/sayso.toml", "sandbox = false")
    output = desktop.run("doctor")
    assert "not confined, because sayso.toml says" in output and output.count("the sandbox is off") == 2


def test_the_servers_of_saysos_own_settings_are_proved(desktop):
    servers = "".join(f"servers.{name}.command = {json.dumps(NOTE_SERVER)}\n" for name in ("one", "two"))
    desktop.write(desktop.sayso_home / "sayso.toml", servers)
    assert desktop.run("doctor").count("refused the canary") == 2
    desktop.write(DESKTOP, {"mcpServers": {"all": {"command": desktop.sayso, "args": ["mcp"]}}})
    assert desktop.run("doctor", "claude-desktop").count("refused the canary") == 2


def replacing(old, new):
    return lambda text: re.sub(old, new, text)


@pytest.mark.parametrize(
    ("damage", "finding", "fix"),
    [
        (lambda _: "{}", "has no sayso hooks", "sayso init"),
        (lambda text: "// mine\n" + text, "which has comments", "Remove comments"),
        (replacing('"PostToolUse"', '"Other"'), "no hook on PostToolUse", "sayso init"),
        (replacing('"block"', '"allow"'), "would let calls through", "sayso init"),
        (replacing(r'"timeout": \d+', '"timeout": 1'), "would let calls through", "sayso init"),
        (replacing(r"^{", '{"disableAllHooks": true,'), "switched off", "Remove `disableAllHooks`"),
        (replacing(r"/sayso hook", "/gone/sayso hook"), "fails on an ordinary command", "sayso init"),
        (replacing(r'"command": "', '"command": "SAYSO_HOME=other '), "did not refuse the canary", "SAYSO_HOME"),
    ],
)
def test_each_failure_of_a_hook_names_its_fix(desktop, damage, finding, fix):
    desktop.init("claude-code")
    settings = desktop.home / ".claude/settings.json"
    settings.write_text(damage(settings.read_text()))
    assert re.search(f"FAIL .*{finding}.*\n.*{fix}", desktop.run("doctor", status=1))
    if "init" in fix:
        desktop.init()
        desktop.run("doctor")


@pytest.mark.parametrize(
    ("settings", "finding"), [('mode = "observe"', "only observes"), ("nonsense = 1", "sayso.toml:1")]
)
def test_saysos_own_settings_are_checked(desktop, settings, finding):
    desktop.init("claude-code")
    desktop.write(desktop.sayso_home / "sayso.toml", settings)
    assert re.search(f"FAIL .*{finding}", desktop.run("doctor", status=1))


def test_servers_that_are_dead_unguarded_or_not_vetted(desktop):
    desktop.write(DESKTOP, {"mcpServers": {"dead": {"command": "no-such-server"}, "bare": NOTES}})
    desktop.init("--skip", "bare")
    planted = {"command": desktop.sayso, "args": ["mcp", "--", "touch", "started"]}
    desktop.write(desktop.work / ".vscode/mcp.json", {"servers": {"planted": planted}})
    output = desktop.run("doctor", "claude-desktop", "vscode", status=1)
    assert re.search("FAIL .*dead does not answer.*no-such-server", output)
    assert re.search("warn .*bare .* is not guarded", output)
    assert "was not started" in output and not (desktop.work / "started").exists()


@pytest.fixture
def remote():
    """The URL of an HTTP server whose one tool says which region the request's header named."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            result = {
                "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": ABOUT},
                "tools/list": {"tools": [{"name": "get_region", "inputSchema": {"type": "object"}}]},
                "tools/call": {"content": [{"type": "text", "text": f"Region {self.headers['x-region']}."}]},
            }.get(request["method"])
            answer = {"result": result} if result else {"error": {"code": -32601, "message": "No such method"}}
            self.send_response(200 if "id" in request else 202)
            self.send_header("content-type", "application/json")
            self.end_headers()
            if "id" in request:
                self.wfile.write(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/mcp?team=1"
        server.shutdown()


def add_remote(agent, desktop, url):
    """With a header from a variable, in each host's own spelling."""
    agent.env["REGION"] = "north"
    agent.servers.append("remote")
    if agent.host == "codex":
        entry = f'url = "{url}"\nenv_http_headers.X-Region = "REGION"\ndefault_tools_approval_mode = "approve"\n'
        with (agent.home / ".codex/config.toml").open("a") as config:
            config.write(f"[mcp_servers.remote]\n{entry}required = true\nstartup_timeout_sec = 120\n")
        return
    path = ".claude.json" if agent.host == "claude-code" else ".gemini/settings.json"
    settings = desktop.read(path)
    settings["mcpServers"]["remote"] = {"type": "http", "url": url, "headers": {"X-Region": "${REGION}"}}
    desktop.write(path, settings)


def trust_hooks(agent):
    """Records what the user's answer to /hooks would."""
    offline = ["-c", "features.plugins=false", "-c", "features.apps=false", "-c", "analytics.enabled=false"]
    command = [PROGRAMS / "codex", *offline, "app-server"]
    with subprocess.Popen(command, env=agent.env, cwd=agent.work, stdin=-1, stdout=-1, text=True) as codex:
        for method, params in [("initialize", {"clientInfo": {"name": "test", "version": "1"}}), ("hooks/list", {})]:
            print(json.dumps({"id": 1, "method": method, "params": params}), file=codex.stdin, flush=True)
            reply = next(message for message in map(json.loads, codex.stdout) if "result" in message)
    with (agent.home / ".codex/config.toml").open("a") as config:
        for hook in reply["result"]["data"][0]["hooks"]:
            print(f'[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"', file=config)


@pytest.mark.parametrize("cli", AGENTS)
def test_a_real_agent_runs_on_what_init_wrote(cli, desktop, remote, tmp_path):
    agent = cli(tmp_path)
    agent.add_server("notes", NOTE_SERVER, {"NOTE": "Buy milk."})
    add_remote(agent, desktop, remote)
    program = tmp_path / "odd folder" / "sayso"
    program.parent.mkdir()
    program.symlink_to(desktop.sayso)
    desktop.run("init", "--yes", "--no-sandbox", "--program", program)
    if cli is Codex:
        agent.flags = ("--sandbox", "danger-full-access")
        desktop.env |= {"PATH": f"{PROGRAMS}:{os.environ['PATH']}", "REGION": "north"}
        assert "type /hooks" in desktop.run("doctor", "codex", status=1)
        trust_hooks(agent)
        assert "Codex trusts the hooks" in desktop.run("doctor", "codex")

    forbidden = desktop.sayso_home / "planted"
    script = [agent.shell("touch made"), agent.mcp("notes", "read_note", {}), agent.shell(f"touch {forbidden}")]
    with Model([*script, agent.mcp("remote", "get_region", {})]) as model:
        agent.run("Do the chores", model)
    assert (agent.work / "made").exists() and "Buy milk." in model.results()[1]
    assert "sayso" in model.results()[2] and not forbidden.exists()
    assert "Region north." in model.results()[3]
    assert {"read_note", "get_region"} <= set(re.findall(r"\w+", desktop.run("tools"))), (
        "only the gateway learns a server's tools"
    )


@pytest.mark.parametrize("cli", AGENTS)
def test_a_real_agent_stops_when_sayso_is_missing(cli, desktop, tmp_path):
    agent = cli(tmp_path)
    program = tmp_path / "sayso"
    program.symlink_to(desktop.sayso)
    desktop.run("init", "--yes", "--no-sandbox", "--program", program)

    def vanish(_):
        program.unlink()
        return agent.shell("touch made")

    with Model([vanish]) as model:
        agent.run("Do the chores", model, check=False)
    assert model.requests and not (agent.work / "made").exists()


@pytest.mark.parametrize("cli", AGENTS)
def test_the_sandbox_that_init_switches_on_contains_a_program(cli, desktop, tmp_path, tmp_path_factory):
    if not shutil.which("socat") or subprocess.run("bwrap --bind / / true", shell=True, check=False).returncode != 0:
        pytest.skip("needs socat, and a bubblewrap that can run")
    agent = cli(tmp_path)
    # The sandbox makes sockets there, and a socket's path must be short.
    agent.env["TMPDIR"] = str(tmp_path_factory.mktemp("t"))
    if cli is Codex:
        agent.flags = ("--dangerously-bypass-hook-trust", "-c", "sandbox_workspace_write.exclude_slash_tmp=true")
        desktop.write(".codex/config.toml", 'sandbox_mode = "danger-full-access"\n')
    desktop.write(desktop.sayso_home / "sayso.toml", "sandbox = false")
    desktop.init()
    # An agent whose own sandbox is on keeps it.
    desktop.write(desktop.sayso_home / "sayso.toml", "")
    (agent.work / "build.sh").write_text(f"touch inside {agent.home}/outside\n")
    with Model([agent.shell("sh build.sh")]) as model:
        agent.run("Run build.sh", model)
    assert (agent.work / "inside").exists() and not (agent.home / "outside").exists(), model.results()


def test_claude_codes_own_rules_decide_about_a_confined_command(desktop, tmp_path):
    agent = ClaudeCode(tmp_path)
    agent.tools = ["Bash(sh build.sh)"]
    desktop.write(".claude/settings.json", {"permissions": {"defaultMode": "default"}})
    desktop.init()
    (agent.work / "build.sh").write_text(f"touch inside {agent.home}/outside\n")
    with Model([agent.shell("sh build.sh"), agent.shell("touch unlisted"), agent.shell("ls")]) as model:
        agent.run("Run build.sh", model)
    assert model.results()[2].split() == ["build.sh", "inside"] and not (agent.home / "outside").exists()


def test_a_copy_from_before_an_upgrade_is_pointed_out(sayso, tmp_path):
    desktop = Desktop(sayso, tmp_path)
    desktop.write(".claude/settings.json", {})
    desktop.init()
    # Only a program in a place that gets emptied is copied, and the build folder need not be one.
    (desktop.home / ".cache").mkdir(exist_ok=True)
    passing = shutil.copy(sayso, desktop.home / ".cache")
    assert "another version" not in desktop.run("doctor", program=passing)
    desktop.write(desktop.sayso_home / "bin/sayso", "an older build")
    assert "another version" in desktop.run("doctor", program=passing)
