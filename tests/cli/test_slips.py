"""The slips that a new user makes get a message that names them."""

import json
import urllib.error
import urllib.request

import pytest
from support.engine import Engine
from support.gateway import INJECTION, configure, run, serving, tool


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ('[servers.a]\ncommand = ["x"]\nurl = "https://a.example"', "either a command or a URL"),
        ('[servers.a]\nurl = "a.example/mcp"', "not an http or https URL"),
        (f'[callers.keys.a]\nsha256 = "{"0" * 64}  -"\nmay_use = ["a"]', "64 hexadecimal digits"),
        ('[callers]\nissuer = "https://id.example"', "`audience`"),
        ('[staff]\nissuer = "https://id.example"\nclient_id = "a"\nrules = []', "console_url"),
    ],
)
def test_config_check_fails_on_what_would_stop_a_door(settings, cause):
    configure(settings)
    checked = run("config", "check")
    assert checked.returncode == 2 and cause in checked.stderr


@pytest.mark.parametrize(
    ("slip", "meant", "cause"),
    [
        ("tools.send_mail.deny = true", "tools.send_email.deny = true", "matches none"),
        ('tools."post/*".deny = true', 'tools."mail/*".deny = true', "matches none"),
        ('[[allow]]\neffect = "send"\nto = ["@a.example"]', '[[allow]]\neffect = "send"\nto = ["@ann"]', "*@a.example"),
        ('[[allow]]\neffect = "spend"\ntool = "a"', '[[allow]]\neffect = "spend"\ntool = "a"\nup_to = 5', "`up_to`"),
        ('[[allow]]\neffect = "execute"\nto = ["a"]', '[[allow]]\neffect = "unknown"\nto = ["a"]', "allows nothing"),
        ('servers.a.command = ["npx -y a"]', 'servers.a.command = ["npx", "-y", "a"]', "one string"),
        ('serve.tls = { certificate = "a.crt", key = "a.key" }', "", "a.crt, which is missing"),
    ],
)
def test_config_check_warns_of_what_would_do_nothing(sayso, slip, meant, cause):
    with Engine([sayso, "engine"]) as engine:
        engine.send("tools", server="mail", tools=[tool("send_email", "to")])
    configure(slip)
    assert cause in run("config", "check", check=True).stderr
    configure(meant)
    assert run("config", "check", check=True).stderr == ""


def test_config_check_names_files_that_are_not_read(sayso_home, tmp_path):
    misplaced = [tmp_path / "sayso.toml", sayso_home / "config.toml"]
    for file in misplaced:
        file.write_text('preset = "strict"')
    checked = run("config", "check", cwd=tmp_path, check=True)
    assert "the defaults apply" in checked.stdout and all(f"{file} is not read" in checked.stderr for file in misplaced)
    configure()
    assert run("config", "check", cwd=sayso_home, check=True).stderr == ""


def test_a_tilde_in_sayso_home_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("SAYSO_HOME", "~/state")
    assert run("config", "path").stdout == f"{tmp_path}/state/sayso.toml\n"


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["https://a.example/mcp?key=hunter2"], "--url"),
        (["--", "npx -y a --key hunter2"], "an argument of its own"),
        (["--name", "fils"], "it has files"),
    ],
)
def test_mcp_says_how_to_name_a_server(arguments, advice):
    configure('servers.files.command = ["a"]')
    refused = run("mcp", *arguments, input="")
    assert refused.returncode == 2 and advice in refused.stderr and "hunter2" not in refused.stderr


def test_serve_says_where_things_are():
    with serving() as url:
        origin = url.removesuffix("/mcp")
        with pytest.raises(urllib.error.HTTPError, match="404") as missing:
            urllib.request.urlopen(f"{origin}/v1/chat/completions", b"{}")
        assert b"/openai/v1" in missing.value.read()
        assert urllib.request.urlopen(f"{origin}/_sayso").url == f"{origin}/_sayso/"
        assert "--listen" in run("serve", "--listen", origin.removeprefix("http://")).stderr


@pytest.mark.parametrize("command", [["why"], ["replay"], ["tools"], ["log", "verify"]])
def test_a_command_says_when_it_shows_no_callers_tenant(command):
    configure(f'[callers.keys.a]\nsha256 = "{"0" * 64}"\nmay_use = ["a"]\ntenant = "north"')
    run("log", check=True)
    assert "SAYSO_TENANT" in run(*command).stderr


def test_scan_and_lint_take_json_as_other_commands_do(tmp_path):
    file = tmp_path / "a.py"
    file.write_text(f'{{"role": "user", "content": requests.get(url).text}}\n# {INJECTION}\n')
    for command in ("scan", "lint"):
        assert json.loads(run(command, "--json", file).stdout) == json.loads(run(command, "--format=json", file).stdout)
        assert json.loads(run(command, "--json", file).stdout)
