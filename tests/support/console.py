"""What the console's tests stand on: a desktop that records, a terminal, a served console and an application."""

import asyncio
import json
import os
import pty
import re
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from mcp import Client, StdioServerParameters, stdio_client
from playwright.sync_api import expect, sync_playwright
from support.engine import Engine
from support.paths import NOTE_SERVER

PATIENCE = 60
LINK = re.compile(r"https?://\S+#[0-9a-f]{40}")

expect.set_options(timeout=PATIENCE * 1000)


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return value


def environment(home):
    """Nothing of the real desktop, nor of an agent that runs the tests."""
    return {"PATH": os.environ["PATH"], "HOME": str(home), "SAYSO_HOME": str(home), "USER": "sam"}


def run(command, env, input=""):
    return subprocess.run(command, input=input, capture_output=True, text=True, env=env, check=False)


@contextmanager
def chromium():
    path = shutil.which("chromium")
    assert path, "chromium is not on the path"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-software-rasterizer"])


class Desktop:
    """Stands in for the programs that open links and raise notifications, and notes what they were given."""

    def __init__(self, home):
        self.home, self.store = home, ""
        self.configure()

    def configure(self, approvals="", rest=""):
        def recorder(name):
            return json.dumps(["sh", "-c", 'echo "$1" >> "$0"; echo "$1"; echo "$1" >&2', str(self.home / name)])

        launchers = f"browser = {recorder('opened')}\nnotify = {recorder('notified')}"
        # A running sayso must not read half of it.
        (self.home / "next").write_text(f"{self.store}\n{rest}\n[approvals]\n{launchers}\n{approvals}\n")
        (self.home / "next").replace(self.home / "sayso.toml")

    def use(self, database):
        """Keeps the store in a PostgreSQL database, given by its variables."""
        (self.home / "url").write_text(database["SAYSO_STORE_URL"])
        (self.home / "key").write_text(database["SAYSO_STORE_KEY"])
        self.store = "store = { url.file = 'url', key.file = 'key' }"
        self.configure()

    def _lines(self, name):
        path = self.home / name
        return path.read_text().splitlines() if path.exists() else []

    def opened(self):
        return self._lines("opened")

    def notified(self):
        return self._lines("notified")


class Clock:
    """A wall clock that stands still until the test moves it, for the programs that are given its `variables`."""

    def __init__(self, folder):
        self.file, self.now = folder / "clock", time.time()
        self.variables = {
            "LD_PRELOAD": str(next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))),
            "FAKETIME_TIMESTAMP_FILE": str(self.file),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "TZ": "UTC",
        }
        self.skip(0)

    def skip(self, seconds):
        self.now += seconds
        self.file.with_suffix(".next").write_text(time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(self.now)))
        self.file.with_suffix(".next").replace(self.file)


class Terminal:
    """Runs a command as a person would."""

    def __init__(self, command, env):
        self.screen = ""
        self.keyboard, device = pty.openpty()
        self.process = subprocess.Popen(command, stdin=device, stdout=device, stderr=device, env=env)
        os.close(device)

    def read_until(self, pattern):
        while not (found := re.search(pattern, self.screen)):
            try:
                self.screen += os.read(self.keyboard, 4096).decode()
            except OSError:
                raise AssertionError(f"the command ended with: {self.screen}") from None
        return found[0]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.keyboard)


class Served:
    """`sayso serve` on a free port."""

    def __init__(self, sayso, home, listen="0", clock=None):
        self.sayso, self.env = sayso, environment(home) | (clock.variables if clock else {})
        self.process = subprocess.Popen(
            [sayso, "serve", "--listen", listen], stderr=subprocess.PIPE, text=True, env=self.env
        )
        for line in self.process.stderr:
            if found := re.search(r"listening on (http://\S+)", line):
                self.origin = found[1]
                self.url = f"{self.origin}/_sayso/"
                return
        raise AssertionError("sayso serve did not start")

    def link(self, *arguments):
        with Terminal([self.sayso, "console", "--print", *arguments], self.env) as terminal:
            return terminal.read_until(LINK)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.communicate()


class Application(Engine):
    """Puts one conversation at a time through `sayso engine`."""

    def __init__(self, sayso):
        super().__init__([sayso, "engine"])
        self.conversation = "chat"

    def send(self, event, **fields):
        reply = super().send(event, self.conversation, **fields)
        assert "error" not in reply, reply
        return reply

    def decide(self, id, tool, /, **arguments):
        """Asking again under the same id gives the decision as it now stands."""
        return self.call(id, tool, **arguments)["decision"]

    def look(self, id, tool, text, **arguments):
        """Makes a call that returns `text`, and gives what the model then sees."""
        assert self.decide(id, tool, **arguments) == "allow"
        return self.send("result", id=id, text=text)["text"]


def gateway_call(sayso, home, tool, arguments):
    """Makes one call through `sayso mcp` with the MCP SDK's client, which offers no dialog. Blocks until it ends."""
    server = NOTE_SERVER
    env = {**environment(home), "OUTBOX": str(home / "outbox")}
    gateway = StdioServerParameters(command=sayso, args=["mcp", "--name", "notes", "--", *server], env=env)

    async def call(log):
        async with Client(stdio_client(gateway, errlog=log)) as client:
            await client.list_tools()
            return await client.call_tool(tool, arguments)

    with open(home / "gateway.log", "a") as log:
        return asyncio.run(call(log))
