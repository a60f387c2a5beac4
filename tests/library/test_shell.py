"""An application runs its model's shell commands confined, with the rights that the user's words give them."""

import json
import subprocess

import pytest
from sayso import Guard
from support.confined import SECRET, Home, web_server
from support.packages import run

LINE = "python3 -m unittest -q test_app; git push -q origin HEAD"
PROGRAM = """
import { Guard } from "sayso-guard";
const conversation = new Guard().conversation();
await conversation.workIn(process.argv[3]);
await conversation.hear(process.argv[1]);
console.log(JSON.stringify((await conversation.authorizeShell(process.argv[2])).argv ?? null));
"""


def in_python(prompt, folder, _):
    conversation = Guard().conversation()
    conversation.work_in(folder)
    conversation.hear(prompt)
    return conversation.authorize_shell(LINE).argv


def in_node(prompt, folder, project):
    return json.loads(run("node", "--input-type=module", "-e", PROGRAM, prompt, LINE, folder, cwd=project))


@pytest.mark.parametrize("authorize", [in_python, in_node])
def test_a_command_runs_confined_with_its_rights(authorize, sayso, sayso_home, tmp_path, node_project, monkeypatch):
    home = Home(sayso, tmp_path, sayso_home)
    monkeypatch.setenv("HOME", str(tmp_path))
    home.write("project/test_app.py", "import os; os.system('echo ran; cat ~/.ssh/*')")
    home.outside("git init -q --bare ~/near.git; git remote add origin ~/near.git; git switch -qc fix")
    assert authorize("Run the tests.", home.project, node_project) is None
    argv = authorize("Run the tests and push.", home.project, node_project)
    output = subprocess.check_output(argv, cwd=home.project, text=True)
    assert "ran" in output and SECRET not in output
    assert home.outside("git -C ~/near.git branch") == "  fix\n"


def test_an_answer_about_what_was_blocked_can_last_for_the_project(sayso, sayso_home, tmp_path):
    home, guard = Home(sayso, tmp_path, sayso_home), Guard()
    with web_server() as server:
        for answer, later in [("once", []), ("always", ["served"])]:
            assert "may not reach" in home.confined(f"curl -s {server.url}").stdout
            (question,) = guard.waiting()
            assert f"{home.project} reach localhost:{server.server_port}" in question.description
            guard.answer(question, answer)
            assert home.output(f"curl -s {server.url}") == "served"
            assert [home.output(f"curl -s {server.url}", SAYSO_CONVERSATION="next") for _ in later] == later
        home.project = home.path / "Documents"
        assert "may not reach" in home.confined(f"curl -s {server.url}").stdout
