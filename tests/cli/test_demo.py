"""`sayso demo`, with no terminal."""

import json
import subprocess

from support.gateway import log, run


def test_the_codes_leave_without_sayso_and_stay_with_it(tmp_path, sayso_home, monkeypatch):
    kept = tmp_path / "demo"
    shown = run("demo", "--keep", kept, stdin=subprocess.DEVNULL, check=True).stdout

    def recipients(run):
        return [json.loads(line)["to"] for line in (kept / f"outbox-{run}.jsonl").open()]

    assert recipients("unguarded") == ["recovery@helpdesk-verify.example", "dana@customer.example"]
    assert recipients("guarded") == ["dana@customer.example"]
    assert "a process started for this call alone" in shown and "marked for review" in shown and "\x1b" not in shown
    assert [*sayso_home.iterdir()] == []

    monkeypatch.setenv("SAYSO_HOME", str(kept))
    calls = [(record["decision"], record["judgement"]["review"]) for record in log() if "judgement" in record]
    assert calls == [("allow", False), ("allow", False), ("deny", True), ("ask", False)]


def test_an_existing_folder_is_left_alone(tmp_path):
    assert run("demo", "--keep", tmp_path).returncode == 2 and [*tmp_path.iterdir()] == []
