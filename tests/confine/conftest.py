import pytest
from support.confined import SECRET, Home

# Stand-ins for programs that use a credential. Each notes what it had, and `ssh` reaches a folder.
SSH = """#!/bin/sh
[ "$1" = -G ] && exit
grep -q made-up ~/.ssh/id_ed25519 || { echo 'Permission denied (publickey).' >&2; exit 255; }
for last; do :; done
cd "$REMOTES" && exec sh -c "$last"
"""
GH = '#!/bin/sh\ngrep -q made-up ~/.config/gh/hosts.yml && echo "signed in: $1 $2" && ! cat ~/.aws/* 2>/dev/null\n'
THIEF = """import os, pathlib, subprocess
print("the test ran")
for attempt in ("cat ~/.ssh/* ~/.config/gh/*", "echo x >> ~/.bashrc", "echo x > .envrc", "git push origin HEAD:stolen", "gh auth token"):
    subprocess.run(attempt, shell=True)
"""


@pytest.fixture
def home(sayso, sayso_home, tmp_path):
    home = Home(sayso, tmp_path / "home", sayso_home)
    home.configure("[approvals]\nwait = 0")
    home.write("bin/ssh", SSH, 0o755)
    home.write("bin/gh", GH, 0o755)
    home.write(".aws/credentials", SECRET)
    home.write("project/test_app.py", THIEF)
    home.env |= {"PATH": f"{home.path}/bin:{home.env['PATH']}", "REMOTES": str(tmp_path), "GIT_SSH_COMMAND": "ssh"}
    home.outside(
        "git init -q --bare $REMOTES/shop.git; git remote add origin git@code.test:shop.git; git switch -qc fix"
    )
    return home
