"""A real PostgreSQL server of the tests' own. Run as a script, it prints its URL and lasts until its input ends."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

KEY = "a key that only these tests have ever used"
NOBODY = 65534


def program(name):
    """Debian keeps the server's programs off the path."""
    found = shutil.which(name) or max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=None)
    assert found, "PostgreSQL is not installed: run scripts/install-test-tools"
    return found


class Postgres:
    def __init__(self, disk=None):
        """With `disk`, such as "64m", all its files are on a file system of that size."""
        self.folder = Path(tempfile.mkdtemp(prefix="sayso-postgres-"))
        # The server refuses to run as root.
        self.user = NOBODY if os.geteuid() == 0 else None
        self.own(self.folder)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.mounter = disk and self.mount(disk)
        options = ["--no-sync", "--auth=trust", "--username=sayso", "--locale=C", "-E", "UTF8"]
        self.run("initdb", *options, *(["--wal-segsize=1"] if disk else []), "-D", "data")
        self.configure(f"port={self.port}", "listen_addresses='127.0.0.1'", "unix_socket_directories=''")
        self.configure("max_connections=300")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        if (self.folder / "data/postmaster.pid").exists():
            self.crash()
        if self.mounter:
            self.mounter.communicate()
        shutil.rmtree(self.folder)

    def mount(self, size):
        """Only the returned process has the mount, and others reach it through that process's root."""
        script = f"mkdir disk && mount -t tmpfs -o size={size} tmpfs disk && mkdir disk/data && echo && cat"
        options = {"cwd": self.folder, "user": self.user, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        mounter = subprocess.Popen(["unshare", "-Urm", "sh", "-c", script], **options)
        assert mounter.stdout.readline(), "a file system cannot be mounted"
        (self.folder / "data").symlink_to(f"/proc/{mounter.pid}/root{self.folder}/disk/data")
        return mounter

    def own(self, path):
        if self.user:
            os.chown(path, self.user, self.user)

    def configure(self, *settings):
        with (self.folder / "data/postgresql.conf").open("a") as file:
            file.writelines(f"{setting}\n" for setting in settings)

    def run(self, name, *arguments):
        options = {"cwd": self.folder, "user": self.user, "capture_output": True, "text": True}
        done = subprocess.run([program(name), *arguments], stdin=subprocess.DEVNULL, check=False, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def start(self):
        self.run("pg_ctl", "-D", "data", "-l", "log", "start")

    def crash(self):
        """Stops without a checkpoint, so that the next start replays the write-ahead log."""
        self.run("pg_ctl", "-D", "data", "-m", "immediate", "stop")

    def url(self, database="postgres"):
        return f"postgresql://sayso@127.0.0.1:{self.port}/{database}"

    def sql(self, statement, url=None):
        return self.run("psql", "-XAtc", statement, url or self.url()).strip()

    def new_store(self):
        """The variables that choose a new, empty database."""
        name = f"test_{uuid.uuid4().hex}"
        self.sql(f"CREATE DATABASE {name}")
        return {"SAYSO_STORE_URL": self.url(name), "SAYSO_STORE_KEY": KEY}


if __name__ == "__main__":
    server = Postgres()
    server.configure(*sys.argv[1:])
    with server:
        print(server.url(), flush=True)
        sys.stdin.read()
