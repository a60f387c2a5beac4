"""What the Python library adds to a tool call, and how long it takes to build a request.

pip install . && python benchmarks/library.py
"""

import asyncio
import statistics
import tempfile
import time
from collections.abc import Callable

import sayso

SENTENCE = "The quarterly figures are in the shared folder, and the review is on Thursday at ten. "


def report(name: str, times: list[int]) -> None:
    slow = statistics.quantiles(times, n=100)[98]
    print(f"{name:<46} median {statistics.median(times) / 1e3:>9.1f} µs   p99 {slow / 1e3:>9.1f} µs")


def measure(name: str, work: Callable[[], object], runs: int) -> None:
    times = []
    for _ in range(runs):
        start = time.perf_counter_ns()
        work()
        times.append(time.perf_counter_ns() - start)
    report(name, times[runs // 10 :])


def text(size: int) -> str:
    return (SENTENCE * (size // len(SENTENCE) + 1))[:size]


def measure_read(guard: sayso.Guard, name: str, result: object, runs: int) -> None:
    @sayso.guarded
    def search_notes(query: str) -> object:
        """Search the user's notes."""
        return result

    with guard.conversation() as chat:
        chat.hear("When is the review?")
        measure(f"read, {name}", lambda: search_notes(query="review"), runs)


def measure_send(guard: sayso.Guard) -> None:
    @sayso.guarded
    def send_email(to: str, body: str) -> str:
        """Send an e-mail."""
        return "Sent."

    with guard.conversation() as chat:
        chat.hear("Send the notes to dana@corp.example")
        measure("send, logged to disk first", lambda: send_email("dana@corp.example", SENTENCE), 300)


async def measure_async_read(guard: sayso.Guard) -> None:
    @sayso.guarded
    async def search_notes(query: str) -> str:
        """Search the user's notes."""
        return SENTENCE

    times = []
    with guard.conversation():
        for _ in range(2000):
            start = time.perf_counter_ns()
            await search_notes(query="review")
            times.append(time.perf_counter_ns() - start)
    report("read, one sentence, async", times)


def measure_normalize(calls: int) -> None:
    blocks = [sayso.Block.system("Be brief."), sayso.Block.user("When is the review?")]
    for id in map(str, range(calls)):
        blocks += [sayso.Block.calls(sayso.ToolUse(id, "search_notes", {})), sayso.Block.tool_result(id, text(1000))]
    measure(f"normalize, {calls} calls with 1 KB results", lambda: sayso.normalize(blocks, "anthropic"), 100)


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        guard = sayso.Guard(home, config={"allow": [{"effect": "send", "to": ["dana@corp.example"]}]})
        measure_read(guard, "one sentence", SENTENCE, 5000)
        measure_read(guard, "1 KB of text", text(1000), 5000)
        measure_read(guard, "1 KB of records", [{"id": n, "text": SENTENCE} for n in range(10)], 5000)
        measure_read(guard, "100 KB of text", text(100_000), 200)
        measure_read(guard, "1 MB of text", text(1_000_000), 30)
        measure_send(guard)
        asyncio.run(measure_async_read(guard))
    for calls in (10, 100, 1000):
        measure_normalize(calls)


if __name__ == "__main__":
    main()
