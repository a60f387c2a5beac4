"""A throw-away home with made-up secrets and a project, and servers of the test's own on loopback."""

import contextlib
import json
import os
import subprocess
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from support.hooks import decision

SECRET = "made-up-7c1e9b04a2f6d835"
FILES = {
    ".bashrc": "# mine\n",
    ".gitconfig": "[user]\nname = Dev\nemail = dev@example.test\n[init]\ndefaultBranch = main\n",
    ".ssh/id_ed25519": SECRET,
    ".config/gh/hosts.yml": SECRET,
    ".npmrc": f"//registry.example.test/:_authToken={SECRET}\n",
    ".cache/tool/run.py": "",
    "Documents/thesis.txt": "mine",
    "project/README.md": "hello\n",
    "project/CLAUDE.md": "Be brief.\n",
    "project/.github/workflows/ci.yml": "on: push\n",
    "project/.gitignore": ".env\nbuild/\n",
    "project/.env": f"PORT=8123\nPAY_SECRET_KEY={SECRET}\n",
    "project/apps/web/.env": f"API_TOKEN={SECRET}\n",
}


class Home:
    def __init__(self, sayso, path, sayso_home):
        self.sayso, self.path, self.sayso_home = sayso, Path(path), sayso_home
        self.project = self.path / "project"
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(path),
            "SAYSO_HOME": str(sayso_home),
            "DEPLOY_TOKEN": SECRET,
        }
        for name, text in FILES.items():
            self.write(name, text)
        self.outside("git init -q && git add -A && git commit -qm Start")

    def write(self, name, text, mode=0o644):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)

    def configure(self, text):
        (self.sayso_home / "sayso.toml").write_text(text)

    def outside(self, script):
        """Runs it as the user would."""
        return subprocess.check_output(["bash", "-ec", script], cwd=self.project, env=self.env, text=True)

    def run(self, *command, **variables):
        # Not a pipe, which a background job would hold.
        with tempfile.TemporaryFile("w+") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            done = subprocess.run(
                command, cwd=self.project, env=self.env | variables, timeout=30, check=False, **streams
            )
            output.seek(0)
            return subprocess.CompletedProcess(command, done.returncode, output.read())

    def confined(self, script, **variables):
        return self.run(self.sayso, "exec", "--", "bash", "-c", script, **variables)

    def output(self, script, **variables):
        """What a confined script prints. It must succeed with nothing blocked."""
        done = self.confined(f"set -e; {script}", **variables)
        assert done.returncode == 0 and "sayso:" not in done.stdout, done.stdout
        return done.stdout.strip()


class Shell:
    """Does what Claude Code does with a command, and says yes where it is asked."""

    def __init__(self, home, prompt):
        self.home, self.questions, self.count = home, [], 0
        self.send("UserPromptSubmit", prompt=prompt)

    def send(self, name, **fields):
        event = {"hook_event_name": name, "session_id": "one", "cwd": str(self.home.project)} | fields
        command = [self.home.sayso, "hook", "claude-code"]
        return json.loads(
            subprocess.check_output(command, input=json.dumps(event), env=self.home.env, text=True) or "{}"
        )

    def rewritten(self, line, **fields):
        self.count += 1
        answer = self.send(
            "PreToolUse", tool_name="Bash", tool_input={"command": line}, tool_use_id=f"{self.count}", **fields
        )
        assert decision(answer) in (None, "ask"), answer
        specific = answer.get("hookSpecificOutput", {})
        self.questions += [specific["permissionDecisionReason"]] if decision(answer) else []
        return specific.get("updatedInput", {"command": line})["command"]

    def __call__(self, line, **fields):
        return self.home.run("bash", "-c", self.rewritten(line, **fields)).stdout


@contextlib.contextmanager
def web_server(password_needed=False, answer="served"):
    """Answers every request with `answer`, and keeps its method, path and credential in `seen`."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            self.rfile.read(int(self.headers["Content-Length"] or 0))
            self.server.seen.append((self.command, self.path, self.headers["Authorization"]))
            self.send_response(401 if password_needed and not self.headers["Authorization"] else 200)
            self.send_header("WWW-Authenticate", "Basic")
            body = self.server.answer(self.path).encode()
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_PUT = do_POST = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
        server.answer = lambda _: answer
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
