#!/usr/bin/env python3
"""Time whole hook processes, at the start of a conversation and late in a long one.

hook_latency.py [--calls 2000] [--peer 'NAME=COMMAND']... -- sayso hook claude-code
"""

import argparse
import itertools
import json
import os
import shlex
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

SAMPLES = 200
SOURCE = "".join(f"def step_{n}(value):\n    return value + {n}  # https://example.com/{n}\n" for n in range(200))
NUMBERS = itertools.count()


def pre(tool: str, **arguments: str) -> dict[str, Any]:
    use = {"tool_name": tool, "tool_input": arguments, "tool_use_id": f"call-{next(NUMBERS)}"}
    return {"hook_event_name": "PreToolUse", **use}


def post(call: dict[str, Any], text: str) -> dict[str, Any]:
    return {**call, "hook_event_name": "PostToolUse", "tool_response": {"stdout": text, "stderr": ""}}


def events() -> dict[str, dict[str, Any]]:
    return {
        "prompt": {"hook_event_name": "UserPromptSubmit", "prompt": "Fix the parser, then commit and push."},
        "read a file": pre("Read", file_path="src/app.py"),
        "write 12 KB": pre("Write", file_path=f"src/new_{next(NUMBERS)}.py", content=SOURCE),
        "run tests": pre("Bash", command="cd src && uv run pytest -q 2>&1 | tail -5"),
        "commit and push": pre("Bash", command="git add -A && git commit -m Fix && git push origin HEAD"),
        "result of 12 KB": post(pre("Bash", command="cat src/app.py"), SOURCE),
    }


class Conversation:
    def __init__(self, command: list[str], home: Path) -> None:
        self.command, self.cwd = command, home / "project"
        self.env = {"PATH": os.environ["PATH"], "HOME": str(home), "SAYSO_HOME": str(home / ".sayso")}
        subprocess.run(["git", "init", "-q", self.cwd], check=True)
        subprocess.run(["git", "remote", "add", "origin", "git@github.com:acme/shop.git"], cwd=self.cwd, check=True)

    def send(self, event: dict[str, Any]) -> float:
        """The milliseconds that the host would wait."""
        line = json.dumps({"session_id": "one", "cwd": str(self.cwd), **event}).encode()
        start = time.perf_counter()
        subprocess.run(self.command, input=line, stdout=subprocess.DEVNULL, env=self.env, cwd=self.cwd, check=False)
        return 1000 * (time.perf_counter() - start)

    def medians(self, samples: int) -> dict[str, float]:
        rounds = [{name: self.send(event) for name, event in events().items()} for _ in range(samples)]
        return {name: statistics.median(times[name] for times in rounds) for name in rounds[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("command", nargs="+")
    parser.add_argument("--calls", type=int, default=2000, help="calls, with results, before the late measurement")
    parser.add_argument("--peer", action="append", default=[], help="NAME=COMMAND: another hook, on the same events")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as home:
        conversation = Conversation(args.command, Path(home))
        columns = {"early": conversation.medians(SAMPLES // 8)}
        for number in range(args.calls):
            call = pre("Bash", command=f"cat src/part_{number}.py")
            conversation.send(call)
            conversation.send(post(call, SOURCE[: 60 * (number % 200)] + f"https://example.com/part/{number}"))
        columns["late"] = conversation.medians(SAMPLES)
        for name, command in [("`true`", "true"), *(peer.split("=", 1) for peer in args.peer)]:
            conversation.command = shlex.split(command)
            columns[name] = conversation.medians(SAMPLES // 20)

    print(f"{'median ms':18}" + "".join(f"{name:>15}" for name in columns))
    for event in events():
        print(f"{event:18}" + "".join(f"{column[event]:15.2f}" for column in columns.values()))


if __name__ == "__main__":
    main()
