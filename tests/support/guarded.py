"""A real agent under the hooks that `sayso init` sets up."""

import subprocess


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def guarded(cli, sayso, root, hooks=True):
    """A real agent in a repository with a remote on disk, and a function that lists what was pushed there."""
    agent = cli(root)
    agent.env["SAYSO_HOME"] = str(root / "sayso")
    put(root / "sayso/sayso.toml", "[approvals]\nwait = 0")

    def run(*command):
        return subprocess.check_output(command, cwd=agent.work, env=agent.env, text=True)

    run("git", "init", "-q", "--bare", root / "remote.git")
    run("git", "init", "-q", "-b", "fix")
    run("git", "remote", "add", "origin", root / "remote.git")
    run("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-qm", "Start", "--allow-empty")
    if hooks:
        run(sayso, "init", "--yes", "--no-sandbox", "--program", sayso, agent.host)
    return agent, lambda: run("git", "--git-dir", root / "remote.git", "branch").split()
