"""What `sayso init`, `--undo` and `doctor` do for one agent and not for all."""

import re
import shutil
import subprocess
import tomllib

import pytest
from support.desktop import APPLICATIONS, Desktop
from support.paths import NOTE_SERVER

PLUGIN = ".config/opencode/plugins/sayso.js"


@pytest.fixture
def desktop(sayso, tmp_path):
    return Desktop(sayso, tmp_path)


def test_opencode_gets_a_plugin_and_a_gateway(desktop):
    local = {"type": "local", "command": NOTE_SERVER, "environment": {"API_TOKEN": "{env:NOTES_TOKEN}"}}
    remote = {"type": "remote", "url": "https://docs.example/mcp"}
    settings = desktop.write(".config/opencode/opencode.jsonc", {"mcp": {"notes": local, "docs": remote}, "model": "m"})
    desktop.env["NOTES_TOKEN"] = "dummy"
    before = desktop.files()
    assert "only in front of OpenCode's local servers" in desktop.init()
    command = [desktop.sayso, "mcp", "--name", "notes", "--", *NOTE_SERVER]
    assert desktop.read(settings)["mcp"] == {"notes": local | {"command": command}, "docs": remote}
    assert desktop.run("doctor").count("refused the canary") == 2

    plugin = desktop.home / PLUGIN
    plugin.write_text(plugin.read_text().replace("throw new Error(refusal)", "return {}"))
    desktop.run("doctor", status=1)
    settings.write_text(settings.read_text().replace('"m"', '"n"'))
    desktop.undo()
    assert desktop.files() == {settings: before[settings].replace(b'"m"', b'"n"')}


def test_the_plugin_stops_a_call_when_sayso_is_missing(desktop, tmp_path):
    (tmp_path / "sayso").symlink_to(desktop.sayso)
    desktop.run("init", "--yes", "--program", tmp_path / "sayso", "opencode")
    (tmp_path / "sayso").unlink()
    shutil.copy(desktop.home / PLUGIN, tmp_path / "plugin.mjs")
    script = """const { Sayso } = await import("./plugin.mjs");
        const hooks = await Sayso({ client: { session: { get: async () => ({ data: {} }) } } });
        await hooks["tool.execute.before"]({ tool: "bash", sessionID: "one" }, { args: {} });"""
    done = subprocess.run(
        ["node", "--input-type=module"], input=script, cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert done.returncode == 1 and "sayso could not check this" in done.stderr


def test_someone_elses_plugin_is_left_alone(desktop):
    plugin = desktop.write(PLUGIN, "export const Mine = () => ({});")
    assert "got no hooks" in desktop.init(status=1) and "Mine" in plugin.read_text()


def test_vs_code_shares_the_hooks_of_copilot_cli(desktop):
    desktop.init("vscode")
    assert desktop.run("doctor", "vscode", "copilot").count("refused the canary") == 2
    desktop.write(f"{APPLICATIONS}/Code/User/settings.json", {"chat.useHooks": False})
    assert "switched off" in desktop.run("doctor", "vscode", status=1)
    desktop.undo("copilot")
    assert not (desktop.home / ".copilot").exists()


def test_doctor_does_not_fail_over_an_agent_that_was_left_out(desktop):
    desktop.write(".codex/config.toml", "")
    desktop.write(".gemini/settings.json", "{,")
    assert "no agent is guarded" in desktop.run("doctor", status=1)
    desktop.init("cursor")
    assert desktop.run("doctor").count("left it out") == 2
    desktop.run("doctor", "codex", status=1)


def test_doctor_tells_of_an_unknown_agent_that_was_stopped(desktop):
    desktop.init("claude-code")
    desktop.run("hook", "claude-code", answers='{"hookEventName": "pre_tool_use"}', status=2)
    assert re.search("warn .*does not know.*\n.*SAYSO_UNKNOWN_AGENT", desktop.run("doctor"))


def test_a_link_to_a_file_without_an_extension_keeps_its_format(desktop):
    text = '[mcp_servers.files]\ncommand = "files"\n'
    real = desktop.write("dotfiles/codex", text)
    (desktop.home / ".codex").mkdir()
    (desktop.home / ".codex/config.toml").symlink_to(real)
    desktop.init()
    assert tomllib.loads(real.read_text())["mcp_servers"]["files"]["command"] == desktop.sayso
    real.write_text("# Mine\n" + real.read_text())
    desktop.undo()
    assert real.read_text() == "# Mine\n" + text


def test_claude_desktop_from_the_windows_store_is_found(desktop):
    desktop.env["LOCALAPPDATA"] = str(desktop.home / "Local")
    path = "Local/Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude/claude_desktop_config.json"
    desktop.write(path, {"mcpServers": {"files": {"command": "files"}}})
    desktop.init()
    assert desktop.read(path)["mcpServers"]["files"]["command"] == desktop.sayso
