"""Drives a command as a person at a terminal does."""

import os
import pty
import select
import subprocess


class Terminal:
    """A command on a pseudo-terminal, with the environment of a person's shell."""

    def __init__(self, *command):
        self.screen, device = pty.openpty()
        env = {name: os.environ[name] for name in ("PATH", "SAYSO_HOME")} | {"USER": "tester", "NO_COLOR": "1"}
        self.process = subprocess.Popen(command, stdin=device, stdout=device, stderr=device, env=env)
        os.close(device)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.screen)

    def until(self, words):
        seen = b""
        while words.encode() not in seen:
            assert select.select([self.screen], [], [], 60)[0], seen
            seen += os.read(self.screen, 1)
        return seen.decode()

    def type(self, line):
        os.write(self.screen, f"{line}\n".encode())

    def answer(self, line):
        """Waits for the prompt, answers it, and returns what was shown before it."""
        shown = self.until("Your answer")
        self.type(line)
        return shown
