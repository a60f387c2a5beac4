#!/usr/bin/env python3
"""How much the store grows in a coding agent's week of 20,000 calls.

log_size.py [--calls N] -- sayso engine

Calls read, search, run, edit and write files in a project that is thrown away. One in seven writes a new file, by a tool
or a here-document, with the text of one of Python's own modules: 30 KB on average. The week passes in a minute, so nothing
expires, although what is remembered of a call goes after a day.
"""

import argparse
import json
import os
import random
import sqlite3
import subprocess
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

WEEK = 20_000
CALLS_IN_A_TURN, CALLS_IN_A_CONVERSATION = 20, 200
SOURCES = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))


def events(project: Path, calls: int) -> Iterator[dict[str, Any]]:
    rng = random.Random(0)
    for number in range(calls):
        source = rng.choice(SOURCES)
        path, text = str(project / "src" / source.name), source.read_text(encoding="utf-8")
        new = str(project / "src" / f"{source.stem}_{number}.py")
        kinds = [
            (30, "Read", {"file_path": path}),
            (10, "Grep", {"pattern": source.stem, "path": str(project / "src")}),
            (26, "Bash", {"command": f"pytest -q -k {source.stem} 2>&1 | tail -20", "description": "Run the tests"}),
            (20, "Edit", {"file_path": path, "old_string": text[:400], "new_string": text[400:1000]}),
            (10, "Write", {"file_path": new, "content": text}),
            (4, "Bash", {"command": f"cat > {new} <<'END_OF_FILE'\n{text}\nEND_OF_FILE"}),
        ]
        _, tool, arguments = rng.choices(kinds, [share for share, _, _ in kinds])[0]
        common = {"conversation": f"{number // CALLS_IN_A_CONVERSATION:036}", "cwd": str(project)}
        if number % CALLS_IN_A_TURN == 0:
            yield common | {"event": "user", "text": f"The tests of {source.name} fail. Find out why, and fix them."}
        common["id"] = f"toolu_{rng.getrandbits(96):024x}"
        yield common | {"event": "call", "tool": tool, "arguments": arguments}
        yield common | {"event": "result", "text": "Done."}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--calls", type=int, default=WEEK)
    parser.add_argument("engine", nargs="+")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        project, home = Path(folder, "projects", "shop"), Path(folder, "sayso")
        project.mkdir(parents=True)
        lines = "".join(json.dumps(event) + "\n" for event in events(project, args.calls))
        env = os.environ | {"SAYSO_HOME": str(home), "HOME": folder}
        subprocess.run(args.engine, input=lines, text=True, env=env, stdout=subprocess.DEVNULL, check=True)
        to_week = WEEK / args.calls / 1e6
        whole = sum(file.stat().st_size for file in home.rglob("*") if file.is_file()) * to_week
        store = sqlite3.connect(home / "sayso.db")
        log = store.execute("SELECT sum(pgsize) FROM dbstat WHERE name LIKE '%log%'").fetchone()[0] * to_week
        print(f"a week of {WEEK} calls: {whole:.1f} MB in sayso's folder, of which {log:.1f} MB is the log")


if __name__ == "__main__":
    main()
