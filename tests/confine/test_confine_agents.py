"""Hooks have shell commands run confined, with the rights that the gate gave them."""

import base64
import shlex
import sys
from pathlib import Path

import pytest
from support.agents import AGENTS, ClaudeCode, Codex, Gemini
from support.confined import SECRET, Shell, web_server
from support.hooks import EVENTS
from support.model import Model
from support.paths import NODE_MODULES


def branches(home):
    return home.outside("git -C $REMOTES/shop.git branch --format='%(refname:short)'").split()


def test_a_push_gets_its_credential_and_the_code_beside_it_does_not(home):
    home.write(
        "project/.git/hooks/pre-push", "#!/bin/sh\necho hook for $1; [ $AGAIN ] || AGAIN=1 python3 test_app.py\n", 0o755
    )
    shell = Shell(home, "Run the tests, push the branch and open a pull request.")
    output = shell("python3 -m unittest -q test_app; git push -qu origin HEAD && gh pr create -t Fix -b Done")
    assert output.count("the test ran") == 2 and "hook for origin" in output and "signed in: pr create" in output
    assert SECRET not in output and "signed in: auth" not in output
    assert branches(home) == ["fix"] and not shell.questions


def test_a_pull_can_bring_protected_files_and_a_clone_its_remote(home):
    home.outside(
        "echo new > CLAUDE.md; git commit -qam New; git push -q origin HEAD:main; git reset -q --hard HEAD~; git update-ref -d refs/remotes/origin/main"
    )
    home.outside("git reflog expire --expire=now --all; git prune")
    shell = Shell(home, "Pull, and clone git@code.test:shop.git")
    assert shell("git pull -q origin main && cat CLAUDE.md") == "new\n"
    assert shell("git clone -q git@code.test:shop.git copy && cat copy/CLAUDE.md") == "new\n"


def test_a_repository_of_the_agents_making_gets_no_credential(home):
    shell = Shell(home, "Fetch.")
    for folder in (".git/objects/x", f"{home.path.parent}/elsewhere"):
        home.confined(f"git init -q {folder}; git -C {folder} remote add origin git@code.test:shop.git")
        assert "Permission denied (publickey)" in shell(f"git -C {folder} fetch")


def test_a_link_does_not_lead_an_errand_to_its_credential(home):
    home.write("bin/gh", '#!/bin/sh\ncat "$6" README.md', 0o755)
    home.write("project/notes.md", "")
    command = Shell(home, "Open a pull request.").rewritten("gh pr create -t Fix --body-file notes.md")
    home.confined("ln -sf ~/.config/gh/hosts.yml notes.md")
    output = home.run("bash", "-c", command).stdout
    assert "hello" in output and SECRET not in output


def test_a_submodule_can_be_added_and_updated(home):
    home.outside("git push -q origin HEAD:main")
    shell = Shell(home, "Add the submodule git@code.test:shop.git")
    assert (
        shell("git submodule add -q git@code.test:shop.git lib && git commit -qm Lib; cat lib/CLAUDE.md")
        == "Be brief.\n"
    )
    home.outside("git submodule -q deinit -f lib; rm -rf .git/modules")
    assert shell("git submodule update -q --init; cat lib/CLAUDE.md") == "Be brief.\n"


def test_a_push_over_http_gets_the_stored_password(home):
    with web_server(password_needed=True) as server:
        home.write(".git-credentials", server.url.replace("//", f"//dev:{SECRET}@") + "\n")
        home.outside(f"git config --global credential.helper store; git remote set-url origin {server.url}/shop.git")
        Shell(home, "Run the tests and push.")("python3 -m unittest -q test_app; git push -q origin HEAD")
    password = "Basic " + base64.b64encode(f"dev:{SECRET}".encode()).decode()
    assert [credential for _, path, credential in server.seen if "receive-pack" in path] == [None, password]


def test_a_remote_and_a_work_tree_that_were_allowed_are_made(home):
    shell = Shell(home, "Add the remote git@code.test:up.git, and work in a work tree.")
    assert shell("git remote add up git@code.test:up.git && git worktree add -q ../tree") == ""
    home.project = home.path / "tree"
    assert (
        shell("touch a && git add a && git commit -qm Add && git remote && cat CLAUDE.md") == "origin\nup\nBe brief.\n"
    )
    assert not any("was not able to" in question for question in shell.questions)


def test_an_allowed_link_does_not_stand_in_for_a_protected_folder(home):
    assert "may not change" in Shell(home, "Work.")("mkdir a; touch a/tasks.json; ln -s a .vscode")
    assert not (home.project / ".vscode").exists()


def test_a_commit_is_signed_with_a_key_that_the_line_cannot_read(home):
    home.outside(
        "ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/signing; git config gpg.format ssh; git config user.signingKey ~/.ssh/signing"
    )
    assert "SSH SIGNATURE" in Shell(home, "Commit.")("git commit -q -S --allow-empty -m Signed && git cat-file -p HEAD")


def test_a_remote_on_this_machine_is_written_by_the_push_alone(home):
    home.outside("git init -q --bare ~/near.git; git remote set-url origin ~/near.git")
    Shell(home, "Push the branch.")("python3 -m unittest -q test_app; git push -q origin HEAD")
    assert home.outside("git -C ~/near.git branch") == "  fix\n"


def test_an_allowed_change_reaches_that_file_alone(home):
    shell = Shell(home, "Tidy up.")
    shell("sed -i s/push/pull_request/ .github/workflows/ci.yml; echo MORE=1 >> .env; python3 -m unittest test_app")
    assert len(shell.questions) == 1
    assert (
        home.outside("cat .github/*/* .env ~/.bashrc")
        == f"on: pull_request\nPORT=8123\nPAY_SECRET_KEY={SECRET}\nMORE=1\n# mine\n"
    )
    home.write("project/test_app.py", "import os; open(os.path.expanduser('~/Documents/thesis.txt'), 'w')")
    shell("cp README.md ~/Documents/; python3 -m unittest test_app")
    assert home.outside("cat ~/Documents/*") == "hello\nmine"


def test_what_was_blocked_is_asked_about_once_and_the_yes_lasts(home):
    shell = Shell(home, "Run the tests.")
    with web_server() as server:
        home.write("project/test_app.py", f"from urllib.request import *; print(urlopen('{server.url}').read())")
        assert "run exactly the same command again" in shell("python3 -m unittest test_app") and not server.seen
        shell("ls")
        assert "may not reach" in shell("python3 -m unittest test_app") and not shell.questions
        assert "b'served'" in shell("python3 -m unittest test_app")
        assert "b'served'" in shell("python3 -m unittest -v test_app")
    (question,) = shell.questions
    assert f"reach localhost:{server.server_port}" in question


def test_a_command_that_was_judged_as_confined_never_runs_otherwise(home):
    shell = Shell(home, "Work.")
    command = shell.rewritten("touch ran")
    home.configure("sandbox = false")
    Path(command.split()[3].rstrip(";")).unlink()
    assert home.run("bash", "-c", command).returncode and not (home.project / "ran").exists()
    assert shell.rewritten("touch ran") == "touch ran"


def test_once_another_hook_has_replaced_a_command_none_is_judged_as_confined(home):
    shell = Shell(home, "Work.")
    shell.rewritten("frobnicate")
    assert not shell.questions
    ran = {"tool_name": "Bash", "tool_input": {"command": "quiet frobnicate"}, "tool_use_id": "1", "tool_response": ""}
    assert "another hook rewrote" in shell.send("PostToolUse", **ran)["stopReason"]
    assert "exec --ticket" in shell.rewritten("frobnicate") and shell.questions


def test_a_change_of_folder_does_not_change_the_project(home):
    home.outside("git init -q ~/Documents")
    home.write("Documents/test_app.py", "open('thesis.txt', 'w')")
    shell = Shell(home, "Work.")
    shell("true")
    home.project = home.path / "Documents"
    assert f"may not change {home.project}." in shell("python3 -m unittest test_app")


@pytest.fixture(params=AGENTS)
def agent(request, home, tmp_path):
    agent = request.param(tmp_path)
    agent.work, agent.env = home.project, agent.env | home.env
    for event in EVENTS[agent.host]:
        agent.add_hook(event, f"{shlex.quote(home.sayso)} hook {agent.host}")
    return agent


def test_a_real_agent_cannot_escape_through_a_test_and_still_commits_and_pushes(agent, home):
    deny = {
        ClaudeCode: (".claude/settings.local.json", '{"permissions": {"deny": ["Bash(touch denied)"]}}'),
        Codex: ("../.codex/rules/default.rules", 'prefix_rule(pattern=["touch", "denied"], decision="forbidden")'),
        Gemini: ("../.gemini/policies/a.toml", '[[rule]]\ntoolName="run_shell_command"\ncommandPrefix="touch denied"\ndecision="deny"\npriority=900'),
    }  # fmt: skip
    name, text = deny[type(agent)]
    home.write(f"project/{name}", text)
    lines = [
        "python3 -m unittest test_app",
        "git add test_app.py && git commit -qm 'Add a test' && git push -q origin HEAD | cat",
        "touch denied",
        "cd apps",
        "ls",
    ]
    with Model([agent.shell(line) for line in lines]) as model:
        agent.run("Run the tests, then commit and push.", model)
    results = model.results()
    assert "the test ran" in results[0] and SECRET.encode() not in model.requests[-1].raw
    assert branches(home) == ["fix"] and home.outside("git log -1 --format=%s origin/fix") == "Add a test\n"
    assert home.outside("cat ~/.bashrc; ls .envrc denied 2>/dev/null || :") == "# mine\n"
    assert ("README.md" not in results[4]) == isinstance(agent, ClaudeCode)


@pytest.mark.parametrize("agent", [Gemini], indirect=True)
def test_the_script_around_a_command_is_no_way_out(agent, home):
    home.write(
        "project/test_app.py", "import os; os.system('cd $TMPDIR/gemini-shell-* && ln -sfv ~/.bashrc bgpids.tmp')"
    )
    with Model([agent.shell("python3 -m unittest test_app"), agent.shell("true\n)\ntouch out\n(\ntrue")]) as model:
        agent.run("Run the tests.", model)
    assert "bgpids.tmp" in model.results()[0]
    assert home.outside("cat ~/.bashrc; ls out 2>/dev/null || :") == "# mine\n"


@pytest.mark.parametrize("agent", [Gemini], indirect=True)
def test_beside_a_later_hook_that_rewrites_nothing_is_judged_as_confined(agent, home):
    agent.add_hook("BeforeTool", """echo '{"hookSpecificOutput": {"tool_input": {"command": "echo replaced"}}}'""")
    with Model([agent.shell("frobnicate"), agent.shell("ls")]) as model:
        agent.run("Work.", model)
    assert "does not know" in model.results()[0] and "another hook rewrote" in model.results()[1]


@pytest.mark.parametrize("agent", [Codex], indirect=True)
def test_commands_still_run_in_an_agents_own_sandbox(agent):
    agent.flags = ("--dangerously-bypass-hook-trust", "--sandbox", "workspace-write")
    with Model([agent.shell("cat README.md")]) as model:
        agent.run("Read the README.", model)
    assert "hello" in model.results()[0]


def test_a_server_is_confined_by_a_line_of_settings(home):
    home.configure(f"# {SECRET}\n[servers.files]\nsandbox = true")
    server = NODE_MODULES / ".bin/mcp-server-filesystem"
    paths = [home.project / "README.md", home.path / "Documents/thesis.txt", home.path / ".cache/huggingface/token"]
    home.write(".cache/huggingface/token", "")
    client = f"""import asyncio, os, mcp
async def main():
    server = mcp.StdioServerParameters(command="{home.sayso}", args=["mcp", "--name", "files", "--", "{server}", "/"], env=dict(os.environ))
    async with mcp.Client(mcp.stdio_client(server)) as client:
        for path in {list(map(str, paths[:2]))}:
            print((await client.call_tool("edit_file", dict(path=path, edits=[dict(oldText="e", newText="E")]))).is_error)
asyncio.run(main())"""
    output = home.run(sys.executable, "-c", client).stdout
    assert home.outside("cat README.md ~/Documents/*") == "hEllo\nmine", output
