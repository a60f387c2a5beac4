"""`sayso lint` as a command. The analysis itself is tested in crates/sayso-lint."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.paths import ROOT

WRONG = 'page = requests.get(url).text\nmessage = {"role": "system", "content": f"Use {page}"}\n'
RIGHT = 'message = {"role": "user", "content": input()}\n'
UNKNOWN = "send({ role: 'user', content: compose() });\n"


@pytest.fixture
def lint(sayso, tmp_path):
    def run(files, *arguments):
        for name, code in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(code if isinstance(code, bytes) else code.encode())
        return subprocess.run([sayso, "lint", *arguments], cwd=tmp_path, capture_output=True, text=True, check=False)

    return run


def reports(result):
    return [(report["path"], report["line"], report["rule"]) for report in json.loads(result.stdout)]


def test_json_gives_the_site_the_origin_and_the_fix(lint):
    result = lint({"a.py": WRONG, "b.py": RIGHT, "notes.md": WRONG}, "--format", "json")
    assert result.returncode == 1
    assert reports(result) == [("a.py", 2, "fetched-text")]
    (report,) = json.loads(result.stdout)
    assert (report["related"][0]["line"], report["related"][0]["column"]) == (1, 8)
    assert "wrap_untrusted" in report["help"]
    assert "1 finding in 2 files; 1 message passed" in result.stderr


def test_sarif_names_its_rules(lint):
    (run,) = json.loads(lint({"a.py": WRONG, "b.js": UNKNOWN}, "--format", "sarif", "--unjudged").stdout)["runs"]
    found = [(result["ruleId"], result["level"]) for result in run["results"]]
    assert found == [("fetched-text", "error"), ("unjudged", "warning")]
    assert {rule for rule, _ in found} <= {rule["id"] for rule in run["tool"]["driver"]["rules"]}


def test_unjudged_sites_are_listed_on_request_and_do_not_fail(lint):
    quiet = lint({"a.ts": UNKNOWN})
    assert (quiet.returncode, quiet.stdout) == (0, "")
    assert "1 unjudged" in quiet.stderr
    listed = lint({}, "--unjudged", "--format", "json")
    assert (listed.returncode, reports(listed)) == (0, [("a.ts", 1, "unjudged")])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(lint, encoding):
    result = lint({"A.PY": WRONG.replace("\n", "\r\n").encode(encoding)}, "--format", "json")
    assert reports(result) == [("A.PY", 2, "fetched-text")]


def test_other_peoples_code_is_read_only_on_request(lint):
    files = {"node_modules/x/a.py": WRONG, "build/a.py": WRONG, ".gitignore": "build\n"}
    assert lint(files).returncode == 0
    assert lint({}, "node_modules/x").returncode == 1
    assert len(reports(lint({}, "--no-ignore", "--format", "json"))) == 2


@pytest.mark.parametrize(
    ("name", "code", "cause"),
    [("missing.py", None, "missing.py"), ("a.rb", "", "extension"), ("deep.js", "[" * 900 + "]" * 900, "nested")],
)
def test_a_file_that_cannot_be_checked_fails_the_run(lint, name, code, cause):
    result = lint({"a.py": WRONG} | ({} if code is None else {name: code}), "a.py", name)
    assert result.returncode == 2
    assert cause in result.stderr
    assert "error[fetched-text]" in result.stdout


def test_a_syntax_error_is_named(lint):
    result = lint({"a.py": WRONG + "def broken(:\n"})
    assert result.returncode == 1
    assert "a.py:3: could not parse" in result.stderr


def test_the_manuals_example_prints_what_it_says(lint):
    blocks = (ROOT / "docs/lint.md").read_text(encoding="utf-8").split("```")[1::2]
    code, shown, fixed = (block.split("\n", 1)[1] for block in blocks[:3])
    result = lint({"agent.py": code}, "agent.py")
    assert f"$ sayso lint agent.py\n{result.stdout}{result.stderr}" == shown
    assert lint({"agent.py": code.rsplit("\n", 2)[0] + "\n    " + fixed}).returncode == 0


def test_the_pre_commit_hook_stops_a_wrong_file(sayso, tmp_path):
    path = f"{Path(sayso).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {"PATH": path, "HOME": str(tmp_path), "PRE_COMMIT_HOME": str(tmp_path / "cache")}

    def run(folder, *command, check=True):
        return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=check)

    def repository(name, files):
        folder = tmp_path / name
        folder.mkdir()
        for file, text in files.items():
            (folder / file).write_text(text)
        run(folder, "git", "init")
        run(folder, "git", "add", ".")
        run(folder, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Start")
        return folder

    hooks = repository("hooks", {".pre-commit-hooks.yaml": (ROOT / ".pre-commit-hooks.yaml").read_text()})
    project = repository("project", {"wrong.py": WRONG, "right.py": RIGHT, "a.ts": UNKNOWN, "a.json": "{}"})
    hook = [sys.executable, "-m", "pre_commit", "try-repo", str(hooks), "sayso-lint-system", "--files"]
    assert "Passed" in run(project, *hook, "right.py", "a.ts", "a.json").stdout
    stopped = run(project, *hook, "wrong.py", check=False)
    assert stopped.returncode == 1
    assert "error[fetched-text]" in stopped.stdout
