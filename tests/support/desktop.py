"""A user's computer in a temporary folder, for `sayso init` and `sayso doctor`."""

import json
import subprocess
import sys

APPLICATIONS = "Library/Application Support" if sys.platform == "darwin" else ".config"


class Desktop:
    """Paths are relative to the home. The environment is clean, and no agent is on the path."""

    def __init__(self, sayso, root):
        self.sayso, self.home, self.work = sayso, root / "home", root / "work"
        self.home.mkdir(exist_ok=True)
        self.work.mkdir(exist_ok=True)
        self.sayso_home = self.home / ".config" / "sayso"
        # Without a bus of its own, the keyring would be the real one.
        self.env = {
            "HOME": str(self.home),
            "PATH": "/usr/bin:/bin",
            "DBUS_SESSION_BUS_ADDRESS": f"unix:path={root}/bus",
        }

    def write(self, path, content):
        path = self.home / path
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content, indent=2) + "\n"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return path

    def read(self, path):
        return json.loads((self.home / path).read_text(encoding="utf-8-sig"))

    def files(self):
        """Every file but sayso's own, with its bytes."""
        paths = [*self.home.rglob("*"), *self.work.rglob("*")]
        return {path: path.read_bytes() for path in paths if path.is_file() and self.sayso_home not in path.parents}

    def run(self, *arguments, status=0, answers="", program=None):
        command = [program or self.sayso, *arguments]
        done = subprocess.run(
            command, cwd=self.work, env=self.env, input=answers, capture_output=True, text=True, check=False
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def init(self, *arguments, **expected):
        """`--program` saves copying the binary out of the build folder."""
        return self.run("init", "--yes", "--program", self.sayso, *arguments, **expected)

    def undo(self, *arguments, **expected):
        return self.run("init", "--undo", "--yes", *arguments, **expected)
