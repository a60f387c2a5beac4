#!/usr/bin/env python3
"""How much the store grows in a coding agent's week of 20,000 calls.

log_size.py [--calls N] -- sayso engine

Calls read, search, run, edit and write this repository's own files, in a copy that is thrown away.
"""

import argparse
import json
import os
import random
import sqlite3
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

WEEK = 20_000
CALLS_IN_A_TURN, CALLS_IN_A_CONVERSATION = 20, 200
SOURCES = sorted((Path(__file__).parent.parent / "crates").glob("*/src/*.rs"))


def events(project: Path, calls: int) -> Iterator[dict[str, Any]]:
    rng = random.Random(0)
    for number in range(calls):
        source = rng.choice(SOURCES)
        path, text = str(project / "src" / source.name), source.read_text()
        kinds = {
            "Read": {"file_path": path},
            "Grep": {"pattern": source.stem, "path": str(project / "src")},
            "Bash": {"command": f"cargo test {source.stem} 2>&1 | tail -20", "description": "Run the tests"},
            "Edit": {"file_path": path, "old_string": text[:400], "new_string": text[400:1000]},
            "Write": {"file_path": path, "content": text},
        }
        tool = rng.choices(list(kinds), [30, 10, 30, 20, 10])[0]
        common = {"conversation": f"{number // CALLS_IN_A_CONVERSATION:036}", "cwd": str(project)}
        if number % CALLS_IN_A_TURN == 0:
            yield common | {"event": "user", "text": f"The tests of {source.name} fail. Find out why, and fix them."}
        common["id"] = f"toolu_{rng.getrandbits(96):024x}"
        yield common | {"event": "call", "tool": tool, "arguments": kinds[tool]}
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
        store = sqlite3.connect(home / "sayso.db")
        sizes = store.execute("SELECT name LIKE '%log%', sum(pgsize) FROM dbstat GROUP BY 1").fetchall()
        state, log = (size * WEEK / args.calls / 1e6 for _, size in sizes)
        print(f"a week of {WEEK} calls: {log:.1f} MB of log, and {state:.1f} MB of state that expires sooner")


if __name__ == "__main__":
    main()
