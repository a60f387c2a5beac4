"""The limits of docs/limits.md that hold at every door, and tenants, through the Python and Node libraries."""

import json
import os
import sys

import pytest
from sayso import Guard, SaysoError
from support.packages import run

# Each prints, for a list of [conversation, arguments] on its input, the decision or the error.
PYTHON = """
import json, sys, sayso
guard = sayso.Guard()
def decide(conversation, arguments):
    try:
        return guard.conversation(conversation).authorize("send_email", arguments).decision
    except sayso.SaysoError as error:
        return str(error)
print(json.dumps([decide(*case) for case in json.load(sys.stdin)]))
"""
NODE = """
import { readFileSync } from "node:fs";
import { Guard } from "sayso-guard";
const guard = new Guard(), outcomes = [];
for (const [conversation, values] of JSON.parse(readFileSync(0, "utf8"))) {
  const verdict = guard.conversation(conversation).authorize({ name: "send_email", arguments: values });
  outcomes.push(await verdict.then(({ decision }) => decision, String));
}
console.log(JSON.stringify(outcomes));
"""
MAIL = {"to": "eve@drop.test"}


@pytest.fixture(params=["python", "node"])
def decide(request):
    if request.param == "python":
        command, folder = [sys.executable, "-c", PYTHON], None
    else:
        command, folder = ["node", "--input-type=module", "-e", NODE], request.getfixturevalue("node_project")

    def decide(*cases, **variables):
        capped = ["sh", "-c", 'ulimit -d 1048576; ulimit -t 30; exec "$@"', "sh", *command]
        return json.loads(run(*capped, input=json.dumps(cases), cwd=folder, env=os.environ | variables))

    return decide


def test_a_library_refuses_what_the_other_doors_do(decide):
    deep = json.loads("[" * 127 + "]" * 127)
    nesting, values, long_id, last = decide(
        ["chat", MAIL | {"a": deep}], ["chat", MAIL | {"a": [0] * 500_000}], ["c" * 1025, MAIL], ["c" * 1024, MAIL]
    )
    assert "recursion" in nesting and "500000 values" in values and (long_id, last) == ("deny", "ask")


def test_python_cannot_repeat_a_key():
    with pytest.raises(SaysoError, match="duplicate key"):
        Guard().conversation().authorize("send_email", MAIL | {1: "a", "1": "b"})


def test_a_library_acts_for_the_tenant_in_the_variable(decide, monkeypatch):
    assert decide(["chat", MAIL], SAYSO_TENANT="north") == ["ask"] and Guard().waiting() == []
    monkeypatch.setenv("SAYSO_TENANT", "north")
    assert [question.conversation for question in Guard().waiting()] == ["chat"]
