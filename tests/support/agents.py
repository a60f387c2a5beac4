"""Real Claude Code, Codex and Gemini CLI, run against a scripted model.

    @pytest.mark.parametrize("cli", AGENTS)
    def test_it(cli, tmp_path):
        agent = cli(tmp_path)
        with Model([agent.shell("echo hello")]) as model:
            agent.run("Say hello", model)
        assert "hello" in model.results()[0]

An agent has an empty home, a work folder, a clean environment (`env`) and a dummy key. What points it at the model
is passed outside its home, so the settings there are only what the test, or `sayso init`, wrote.
"""

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

from support.paths import NODE_MODULES

from .model import Call

PROGRAMS = NODE_MODULES / ".bin"
DUMMY_KEY = "dummy-key"


class Agent:
    host: str  # its name in `sayso hook HOST`
    program: str
    folder: str  # its settings, under the home
    hooks_file = "settings.json"

    def __init__(self, root):
        self.root = Path(root).resolve()
        self.home, self.work, scratch = self.root / "home", self.root / "work", self.root / "tmp"
        for folder in (self.home / self.folder, self.work, scratch):
            folder.mkdir(parents=True, exist_ok=True)
        self.env = {"HOME": str(self.home), "PATH": os.environ["PATH"], "TMPDIR": str(scratch), "LANG": "C.UTF-8"}
        self.servers = []

    def add_hook(self, event, command, **options):
        """Runs the shell command `command` on `event`; `options` go in the handler."""
        with _editing(self.home / self.folder / self.hooks_file) as settings:
            handler = {"type": "command", "command": command, **options}
            settings.setdefault("hooks", {}).setdefault(event, []).append({"hooks": [handler]})

    def add_server(self, name, command, env=None):
        """Adds a stdio MCP server, whose tools run without the host's own question."""
        self.servers.append(name)
        self._write_server(name, {"command": str(command[0]), "args": [*map(str, command[1:])], "env": env or {}})

    def run(self, prompt, model, *flags, base_url=None, timeout=180, check=True):
        """Runs one headless turn. `base_url` stands in for `model.url`, to put a proxy between them."""
        arguments, env = self._launch(prompt, base_url or model.url, [*flags])
        # Whatever the CLI would send to its maker ends at the model's server, which refuses it.
        env |= {"HTTPS_PROXY": model.url, "NO_PROXY": "127.0.0.1,localhost"}
        return self.command(*arguments, env=env, timeout=timeout, check=check)

    def sign_in(self, model):
        """The environment in which the CLI finds `model` by itself, with no arguments of the test's."""
        return self._launch("", model.url, [])[1] | {"HTTPS_PROXY": model.url, "NO_PROXY": "127.0.0.1,localhost"}

    def command(self, *arguments, env=None, timeout=180, check=True):
        """Runs the CLI with these arguments, and ends all that it started."""
        command = [PROGRAMS / self.program, *arguments]
        process = subprocess.Popen(
            command,
            cwd=self.work,
            env=(env or {}) | self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        try:
            stdout, stderr = process.communicate(timeout=timeout)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        assert not check or process.returncode == 0, f"{self.program} exited {process.returncode}:\n{stdout}\n{stderr}"
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)


class ClaudeCode(Agent):
    host, program, folder = "claude-code", "claude", ".claude"
    tools = ("Bash", "Read", "Write", "Edit", "WebFetch")  # they run without its own question

    def shell(self, command):
        return Call("Bash", {"command": command})

    def mcp(self, server, tool, arguments):
        return Call(f"mcp__{server}__{tool}", arguments)

    def _write_server(self, name, entry):
        with _editing(self.home / ".claude.json") as settings:
            settings.setdefault("mcpServers", {})[name] = entry

    def _launch(self, prompt, url, flags):
        tools = [*self.tools, *(f"mcp__{server}" for server in self.servers)]
        env = {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": DUMMY_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "MCP_TIMEOUT": "120000",
        }
        return ["-p", prompt, "--allowedTools", ",".join(tools), *flags], env


class Codex(Agent):
    host, program, folder, hooks_file = "codex", "codex", ".codex", "hooks.json"
    # Codex skips a hook until it is trusted, and its sandbox needs kernel features that CI may lack.
    # A test of either sets its own.
    flags = ("--dangerously-bypass-hook-trust", "--sandbox", "danger-full-access")

    def shell(self, command):
        return Call("exec_command", {"cmd": command, "login": False})

    def mcp(self, server, tool, arguments):
        return Call(tool, arguments, namespace=f"mcp__{server}")

    def _write_server(self, name, entry):
        env = ", ".join(f"{json.dumps(key)} = {json.dumps(value)}" for key, value in entry["env"].items())
        with (self.home / ".codex" / "config.toml").open("a") as config:
            config.write(
                f"\n[mcp_servers.{name}]\n"
                f"command = {json.dumps(entry['command'])}\nargs = {json.dumps(entry['args'])}\n"
                f"env = {{ {env} }}\nrequired = true\nstartup_timeout_sec = 120\n"
                'default_tools_approval_mode = "approve"\n'
            )

    def sign_in(self, model):
        config = self.home / ".codex" / "config.toml"
        config.write_text("\n".join([*self._provider(model.url), config.read_text() if config.exists() else ""]))
        return super().sign_in(model)

    def _provider(self, url):
        provider = f'{{ name = "scripted", base_url = "{url}/v1", wire_api = "responses", env_key = "OPENAI_API_KEY" }}'
        return ['model_provider="scripted"', f"model_providers.scripted={provider}", "analytics.enabled=false"]

    def _launch(self, prompt, url, flags):
        # Plugins and apps are fetched from the internet.
        settings = [*self._provider(url), "features.plugins=false", "features.apps=false"]
        options = [word for setting in settings for word in ("-c", setting)]
        return ["exec", "--skip-git-repo-check", *self.flags, *options, *flags, prompt], {"OPENAI_API_KEY": DUMMY_KEY}


class Gemini(Agent):
    host, program, folder = "gemini", "gemini", ".gemini"

    def shell(self, command):
        return Call("run_shell_command", {"command": command})

    def mcp(self, server, tool, arguments):
        return Call(f"mcp_{server}_{tool}", arguments)

    def _write_server(self, name, entry):
        with _editing(self.home / ".gemini" / "settings.json") as settings:
            settings.setdefault("mcpServers", {})[name] = entry

    def sign_in(self, model):
        with _editing(self.home / ".gemini" / "settings.json") as settings:
            settings["security"] = {"auth": {"selectedType": "gemini-api-key"}}
            settings["privacy"] = {"usageStatisticsEnabled": False}
        return super().sign_in(model) | {"GEMINI_MODEL": "gemini-2.5-flash"}

    def _launch(self, prompt, url, flags):
        with _editing(self.work / ".gemini" / "settings.json") as settings:
            settings["security"] = {"auth": {"selectedType": "gemini-api-key"}}
            settings["privacy"] = {"usageStatisticsEnabled": False}
            settings["general"] = {"enableAutoUpdate": False, "enableAutoUpdateNotification": False}
        env = {
            "GOOGLE_GEMINI_BASE_URL": url,
            "GEMINI_API_KEY": DUMMY_KEY,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_CLI_NO_RELAUNCH": "true",
        }
        return ["-m", "gemini-2.5-flash", "--yolo", *flags, "-p", prompt], env


class Copilot(Agent):
    host, program, folder = "copilot", "copilot", ".copilot"

    def shell(self, command):
        return Call("bash", {"command": command, "description": "A command"})

    def mcp(self, server, tool, arguments):
        return Call(f"{server}-{tool}", arguments)

    def _write_server(self, name, entry):
        with _editing(self.home / ".copilot" / "mcp-config.json") as settings:
            settings.setdefault("mcpServers", {})[name] = entry | {"tools": ["*"]}

    def _launch(self, prompt, url, flags):
        env = {
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
            "COPILOT_PROVIDER_API_KEY": DUMMY_KEY,
            "COPILOT_MODEL": "scripted",
            "COPILOT_AUTO_UPDATE": "false",
        }
        return ["-p", prompt, "--allow-all", *flags], env


class OpenCode(Agent):
    host, program, folder = "opencode", NODE_MODULES / "opencode-linux-x64/bin/opencode", ".config/opencode"

    def __init__(self, root):
        super().__init__(root)
        # Without these it would first fetch its package for plugins from npm.
        (self.home / self.folder / "node_modules").mkdir()
        lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
        (self.home / self.folder / "package-lock.json").write_text(json.dumps(lock))

    def shell(self, command, **more):
        return Call("bash", {"command": command, "description": "A command", **more})

    def mcp(self, server, tool, arguments):
        return Call(f"{server}_{tool}", arguments)

    def _write_server(self, name, entry):
        with _editing(self.home / self.folder / "opencode.json") as settings:
            command = [entry["command"], *entry["args"]]
            settings.setdefault("mcp", {})[name] = {"type": "local", "command": command, "environment": entry["env"]}

    def _launch(self, prompt, url, flags):
        options = {"baseURL": f"{url}/v1", "apiKey": DUMMY_KEY}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": {}}}
        settings = {"provider": {"scripted": provider}, "model": "scripted/m", "permission": "allow", "snapshot": False}
        switches = ["MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"]
        env = {f"OPENCODE_DISABLE_{name}": "1" for name in switches} | {"OPENCODE_CONFIG_CONTENT": json.dumps(settings)}
        return ["run", "--title", "Test", *flags, prompt], env


AGENTS = [ClaudeCode, Codex, Gemini]


@contextlib.contextmanager
def _editing(path):
    settings = json.loads(path.read_text()) if path.exists() else {}
    yield settings
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(settings, indent=2) + "\n")
