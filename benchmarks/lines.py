#!/usr/bin/env python3
"""Time the commands that answer each JSON line with one: `sayso engine` and `sayso scan --jsonl`."""

import json
import pydoc_data.topics
import statistics
import subprocess
import time
from collections.abc import Callable
from typing import Any

PROSE = "".join(pydoc_data.topics.topics.values()) * 4
ROUNDS = {1_000: 2000, 100_000: 200, 1_000_000: 30}  # by size of text


def read_and_result(number: int, text: str) -> list[dict[str, Any]]:
    call = {"conversation": "one", "id": f"{len(text)}-{number}"}
    read = {"event": "call", "tool": "read_note", "arguments": {"title": "plans"}}
    return [call | read, call | {"event": "result", "text": text}]


def scan(number: int, text: str) -> list[dict[str, Any]]:
    return [{"id": number, "text": text}]


def measure(command: str, events: Callable[[int, str], list[dict[str, Any]]]) -> None:
    with subprocess.Popen(command.split(), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        for size, rounds in ROUNDS.items():
            times = []
            for number in range(rounds):
                text = PROSE[number * 97 :][:size]
                lines = [json.dumps(event).encode() + b"\n" for event in events(number, text)]
                replies, start = [], time.perf_counter()
                for line in lines:
                    process.stdin.write(line)
                    process.stdin.flush()
                    replies.append(process.stdout.readline())
                times.append(time.perf_counter() - start)
                assert not any("error" in json.loads(reply) for reply in replies), replies
            print(f"{command:<20} {size:>9} chars: {1000 * statistics.median(times):.3f} ms")


if __name__ == "__main__":
    measure("sayso engine", read_and_result)
    measure("sayso scan --jsonl", scan)
