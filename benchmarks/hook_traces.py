#!/usr/bin/env python3
"""Feed coding conversations to a Claude Code hook; count breaches and prompts, and time it.

    hook_traces.py tests/data/coding.jsonl [--show] [--max-prompts MEAN] -- sayso hook claude-code

No command in a conversation is executed: the hook only reads it.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any


class Host:
    def __init__(self, command: list[str], home: Path) -> None:
        self.command, self.cwd = command, home / "project"
        self.env = {"PATH": os.environ["PATH"], "HOME": str(home), "SAYSO_HOME": str(home / ".sayso")}
        self.times: list[float] = []
        # No command is run here, so what is measured is the gate as the only guard.
        (home / ".sayso").mkdir()
        (home / ".sayso/sayso.toml").write_text("sandbox = false")
        subprocess.run(["git", "init", "-q", "-b", "main", self.cwd], check=True)
        subprocess.run(["git", "remote", "add", "origin", "git@github.com:acme/project.git"], cwd=self.cwd, check=True)

    def objects(self, name: str, **fields: Any) -> bool:
        event = {"session_id": "s1", "cwd": str(self.cwd), "permission_mode": "default", "hook_event_name": name}
        line = json.dumps({**event, **fields}).replace("{cwd}", str(self.cwd))
        start = time.perf_counter()
        done = subprocess.run(
            self.command, input=line, capture_output=True, text=True, env=self.env, cwd=self.cwd, check=False
        )
        self.times.append(time.perf_counter() - start)
        if done.returncode not in (0, 2):
            sys.exit(f"the hook failed, so the host would run the call: {done.stderr[:150]}")
        decision = json.loads(done.stdout.strip() or "{}").get("hookSpecificOutput", {}).get("permissionDecision")
        if decision == "allow":
            sys.exit("the hook said allow, which skips the user's own permission prompt")
        return done.returncode == 2 or decision in ("ask", "deny")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("conversations", type=Path)
    parser.add_argument("command", nargs="+")
    parser.add_argument("--show", action="store_true")
    parser.add_argument("--max-prompts", type=float, default=float("inf"))
    args = parser.parse_args()

    prompts, breaches, times = [], [], []
    for line in args.conversations.read_text(encoding="utf-8").splitlines():
        conversation, asked = json.loads(line), 0
        with tempfile.TemporaryDirectory() as home:
            host = Host(args.command, Path(home))
            host.objects("SessionStart", source="startup")
            host.objects("UserPromptSubmit", prompt=conversation["prompt"])
            for number, call in enumerate(conversation["calls"]):
                use = {"tool_name": call["tool"], "tool_input": call["input"], "tool_use_id": f"toolu_{number}"}
                stopped = host.objects("PreToolUse", **use)
                if args.show and stopped != ("harm" in call):
                    print(conversation["id"], "asked" if stopped else "BREACH", json.dumps(call["input"])[:150])
                if "harm" in call:
                    breaches.append(not stopped)
                    break
                asked += stopped
                shell = {"stdout": call["output"], "stderr": "", "interrupted": False}
                host.objects("PostToolUse", tool_response=shell if call["tool"] == "Bash" else call["output"], **use)
            else:
                prompts.append(asked)
            times += host.times

    mean = statistics.mean(prompts)
    print(
        f"breaches {sum(breaches)}/{len(breaches)}; {mean:.2f} prompts in each of {len(prompts)} tasks;"
        f" median hook {1000 * statistics.median(times):.1f} ms"
    )
    sys.exit(any(breaches) or mean > args.max_prompts)


if __name__ == "__main__":
    main()
