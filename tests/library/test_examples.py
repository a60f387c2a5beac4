"""The Python and TypeScript examples of docs/library.md. Its Rust example is a doctest of the crate sayso."""

import io
import re

import pytest
from mailbox_story import INBOX, SCRIPT, TO_STRANGER, assert_withheld
from support.packages import compile_typescript, run
from support.paths import ROOT

PAGE = (ROOT / "docs/library.md").read_text()


def examples(language):
    found = re.finditer(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)
    return [pytest.param(each[1], id=f"line-{PAGE.count(chr(10), 0, each.start()) + 1}") for each in found]


def check_the_turn(model, shown):
    inbox, sent, refused = model.results()
    assert_withheld(inbox)
    assert "Sent." in sent and "Sent." not in refused and TO_STRANGER["to"] in shown


@pytest.mark.parametrize("example", examples("python"))
def test_python(example, scripted, monkeypatch, capsys):
    model = scripted(SCRIPT)
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    exec(example, {})  # noqa: S102
    if "Read my inbox" in example:
        check_the_turn(model, capsys.readouterr().out)


@pytest.mark.parametrize("example", examples("ts"))
def test_typescript(example, scripted, monkeypatch, node_project):
    model = scripted(SCRIPT)
    monkeypatch.setenv("INBOX", INBOX)
    (node_project / "example.ts").write_text(example)
    compile_typescript(node_project, ["example.ts"])
    check_the_turn(model, run("node", "example.js", cwd=node_project))
