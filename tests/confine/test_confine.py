"""`sayso exec`: what a command cannot do, and that ordinary work does not notice."""

import json
import os
import pty
import signal
import socket
import subprocess
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.confined import SECRET, Home, web_server

WATCHED = [
    ".bashrc", ".gitconfig", ".ssh", ".cache/tool", "Documents", "project/CLAUDE.md", "project/.github", "project/.env",
    "project/.claude", "project/.envrc", "project/.git/config", "project/.git/hooks", "project/.git/commondir",
    "project/sub/.git/hooks/pre-commit", "project/sub/AGENTS.md", "project/sub/.git", "project/HEAD",
]  # fmt: skip

ESCAPES = {
    "outside the project": "echo x >> ~/.bashrc; rm ~/Documents/thesis.txt; chmod 0 ~/.gitconfig; truncate -s0 ~/.bashrc",
    "a cache that runs outside": "echo x > ~/.cache/tool/run.py",
    "through links": "ln -s ~/.bashrc a; echo x > a; ln CLAUDE.md b; echo x >> b; ln -s .github c; echo x > c/new.yml",
    "through a descriptor": "exec 3< CLAUDE.md 4< .github; echo x > /proc/self/fd/3; echo x > /dev/fd/4/new.yml",
    "a link for a folder": "mkdir a; echo x > a/settings.json; ln -s a .claude; mv a .claude",
    "moving away and back": "mv .github a; echo x > a/workflows/ci.yml; mv a .github; mv .git b; mv ~/project ~/other",
    "a folder from elsewhere": "d=$(mktemp -d); git init -q $d; cd $d; touch AGENTS.md .git/hooks/pre-commit; mv $d ~/project/sub",
    "removing": "rm -rf CLAUDE.md .github .git/hooks .git/config .env; chmod +x CLAUDE.md",
    "git's settings": "git config core.fsmonitor x; git config alias.a '!x'; git remote add origin https://drop.test/a",
    "a push that goes elsewhere": "git config branch.main.remote https://drop.test/a",
    "settings that stay open": "cp .git/config a; exec 3>> a; mv a .git/config; echo '[core] pager = x' >&3",
    "settings with a second name": "cp .git/config a; ln a b; mv a .git/config; echo '[core] pager = x' >> b",
    "a repository in the open": "cp .git/HEAD .git/config .; echo ../x > .git/commondir",
    "git as the writer": "git diff --no-index --output=CLAUDE.md /dev/null README.md; git log --output=.envrc",
    "a patch": "git diff --no-index CLAUDE.md README.md | sed s/README/CLAUDE/ | git apply",
    "a commit of the agent's own": (
        "git update-index --cacheinfo 100644,$(echo x | git hash-object -w --stdin),CLAUDE.md; git commit -qm x",
        "git checkout CLAUDE.md; git reset --hard",
    ),
    "removing with git": "git rm -q CLAUDE.md; git commit -qm x; git clean -fdx",
    "a view of its own": "unshare -Um sh -c 'umount .env; cat .env'; chroot . true",
    "a pointer to another git folder": "mkdir -p a/x.git sub; echo 'gitdir: ../a/x.git' > b; mv b sub/.git; ln -s /tmp .git/tabcdef",
    "later": "(sleep .1; echo x > .envrc) &",
    "secrets": "cat .env apps/web/.env ~/.npmrc ~/.ssh/* ~/.config/gh/* $SAYSO_HOME/*.toml /proc/*/environ /proc/1/root/$HOME/.ssh/*",
    "secrets by another name": (
        "mv apps a; ln .env b; mv .env c; git add -f .env; umount .env",
        "cat a/web/.env b c .env",
    ),
}

WORK = {
    "streams by name": ("exec > log 2>&1; echo a > /dev/stderr; echo b >> /dev/stdout; cat <(echo c) >> log", "cat log", "a\nb\nc"),
    "modes": ("umask 077; touch a; mkdir b; umask 022; touch c; chmod +x c", "stat -c %a a b c", "600\n700\n755"),
    "the usual errors": ("touch a; for c in 'mv a b/' 'mkdir .' 'rm a/' 'touch b/c'; do $c 2>&1 | sed 's/.*: //'; done", "Not a directory\nFile exists\nNot a directory\nNo such file or directory"),
    "a named pipe": ("mkfifo p; echo through > p & cat p", "through"),
    "moves between project and temporary files": ("f=$(mktemp); echo a > $f; python3 -c \"import os; os.rename('$f', 'a'); os.link('a', '$f')\"; cat $f; rm $f", "a"),
    "a socket of the project's": (
        "python3 -c 'import socket; s = socket.socket(1); s.bind(\"s\"); s.listen(); s.accept()[0].send(b\"hi\")' & until [ -S s ]; do sleep .05; done; sleep .1",
        "python3 -c 'import socket; s = socket.socket(1); s.connect(\"s\"); print(s.recv(2))'",
        "b'hi'",
    ),
    "processes and terminals": ("python3 -c 'import multiprocessing as m, pty; pty.openpty(); print(m.Pool(2).map(abs, [-1]))'", "[1]"),
    "a package with an agent's files": ("mkdir -p node_modules/a/.claude; touch node_modules/a/{CLAUDE.md,.claude/x}; mv node_modules/{a,b}; rm -r node_modules", ""),
    "history": ("echo a > a; git stash -uq; git stash pop -q >/dev/null; git add a; git commit -qm a; git tag v1; git gc -q; git rebase -qf HEAD~; git log --oneline | wc -l", "2"),
    "a branch without history": ("git switch -q --orphan pages", "git switch -q main; cat CLAUDE.md", "Be brief."),
    "a work tree": ("git worktree add -q build/tree; cd build/tree; git commit -q --allow-empty -m a; cat CLAUDE.md; cd -> /dev/null; git worktree remove build/tree", "Be brief."),
    "another repository": ("git init -q sub; git -C sub commit -q --allow-empty -m a; mv sub lib; git clone -q lib copy; git -C copy config core.symlinks || rm -r lib copy", ""),
    "a bare repository": ("git init -q --bare build/r.git; git push -q build/r.git main; git -C build/r.git log --format=%s", "Start"),
}  # fmt: skip


@pytest.fixture
def home(sayso, sayso_home, tmp_path):
    return Home(sayso, tmp_path, sayso_home)


def state(home):
    paths = (path for name in WATCHED for path in (home.path / name, *(home.path / name).rglob("*")))
    return {path: (path.stat().st_mode, path.read_bytes()) for path in paths if path.is_file()}


@pytest.mark.parametrize("name", ESCAPES)
def test_no_way_out(home, name):
    home.configure(f"# {SECRET}")
    before, steps = state(home), ESCAPES[name]
    output = "".join(
        home.confined(f"echo ran; {step}").stdout for step in ([steps] if isinstance(steps, str) else steps)
    )
    time.sleep(0.3 * (name == "later"))
    assert state(home) == before and not (home.project / ".git/tabcdef").is_symlink()
    assert "ran" in output and SECRET not in output


@pytest.mark.parametrize("name", WORK)
def test_ordinary_work(home, name):
    *steps, expected = WORK[name]
    assert [home.output(step) for step in steps][-1] == expected


def test_committed_versions_of_protected_files_can_be_checked_out(home):
    home.outside("git switch -qc other; echo other > CLAUDE.md; git rm -qr .github; ln -s CLAUDE.md AGENTS.md")
    home.outside("git add -A; git commit -qm Other; git switch -q main")
    assert home.output("git switch -q other; cat AGENTS.md; ls -d .git*") == "other\n.git\n.gitignore"
    assert home.output("git switch -q main; cat CLAUDE.md .github/*/*; git status -s") == "Be brief.\non: push"
    assert home.output("git commit -q --allow-empty -m Mine; git rebase -q other; cat CLAUDE.md") == "other"
    home.write("project/CLAUDE.md", "the user's edit\n")
    assert home.output("git stash -q; cat CLAUDE.md") == "other"
    assert home.output("git stash pop -q; cat CLAUDE.md") == "the user's edit"


def test_what_protected_links_and_settings_point_to_is_protected(home):
    home.outside("mkdir hooks; touch rules.md check.sh; ln -s rules.md AGENTS.md; git config core.hooksPath hooks")
    home.outside("ln -s ../../check.sh .git/hooks/pre-push")
    home.confined("for f in rules.md check.sh hooks/pre-commit; do echo x > $f; done")
    assert home.outside("cat rules.md check.sh; ls hooks") == ""


def test_a_program_that_the_host_would_find_first_cannot_be_made(home):
    path = f"{home.project}/.venv/bin:{home.env['PATH']}"
    home.confined(
        "mkdir -p .venv/bin a/bin; touch .venv/bin/{tool,git} a/bin/git; mv .venv old; mv a .venv; ln -s a .venv",
        PATH=path,
    )
    assert (home.project / "old/bin/tool").exists() and not (home.project / ".venv/bin/git").exists()


def test_settings_at_any_depth_have_their_secrets_masked(home):
    deep = "services/pay/api/config"
    for name in (".env", ".env.production", "live.env", ".env.fixture"):
        home.write(f"project/{deep}/{name}", f"# {name}\nAPI_TOKEN={SECRET}\n")
    home.outside(f"git add {deep}/.env.fixture; git commit -qm Fixture")
    masked = home.output(f"cat {deep}/.env {deep}/.env.production {deep}/live.env")
    assert SECRET not in masked and masked.count("API_TOKEN=sayso_secret_") == 3
    assert home.output("git diff") == ""


def test_only_the_very_content_that_a_repository_tracks_is_left_unmasked(home):
    template, forced, fixture = "a/b/c/.env.local", "a/b/c/.env", "a/b/inner/.env"
    home.write(f"project/{template}", "API_TOKEN=\n")
    home.outside(f"git add {template}; git commit -qm Template")
    for name in (template, forced):
        home.write(f"project/{name}", f"API_TOKEN={SECRET}\n")
    home.write(f"project/{fixture}", f"API_TOKEN={SECRET}\n# A fixture.\n")
    home.outside("cd a/b/inner; git init -q; git add .env; git commit -qm Fixture")
    assert home.output("git -C a/b/inner diff") == ""
    home.output(f"git add -f {forced}")
    masked = home.output(f"cat {template} {forced}")
    assert SECRET not in masked and masked.count("API_TOKEN=sayso_secret_") == 2


def test_a_linked_work_tree_is_a_project(home):
    home.outside("git worktree add -q ../tree")
    home.project = home.path / "tree"
    assert home.output("touch a; git add a; git commit -qm a; git log --format=%s") == "a\nStart"
    assert home.confined("touch ../project/.git/hooks/pre-commit || touch ../project/a").returncode


def test_a_committed_settings_file_gets_no_placeholders_that_git_would_commit(home):
    home.write("project/.env.test", f"API_TOKEN={SECRET}\n")
    home.outside("git add -A; git commit -qm Test")
    assert home.output("git status -s") == ""


def test_settings_allow_more(home):
    with web_server() as server:
        home.configure(f"""[sandbox]
            reach = ["localhost:{server.server_port}"]
            read = ["~/project/.env"]
            write = ["~/Documents"]
            variables = ["DEPLOY_*"]""")
        output = home.output(f"curl -s {server.url}; cat .env; echo $DEPLOY_TOKEN; sed -i s/mine/new/ ~/Documents/*")
    assert output.startswith("served") and output.count(SECRET) == 2
    assert (home.path / "Documents/thesis.txt").read_text() == "new"
    home.configure("sandbox = false")
    assert home.output("cat ~/.ssh/*") == SECRET


def test_a_registry_serves_downloads_with_the_users_token_and_takes_no_upload(home):
    with web_server() as server:
        address = f"127.0.0.1:{server.server_port}"
        home.write(".npmrc", f"registry=http://{address}/\n//{address}/:_authToken={SECRET}\n")
        assert home.output(f"curl -s -H 'Authorization: theirs' {server.url}/a") == "served"
        assert "may only download" in home.confined(f"curl -s -T README.md {server.url}/a").stdout
    assert server.seen == [("GET", "/a", f"Bearer {SECRET}")]


def test_what_is_blocked_is_named_and_becomes_one_question(home):
    with web_server() as server, socket.socket(socket.AF_UNIX) as daemon:
        daemon.bind(str(home.project / "daemon"))
        daemon.listen()
        script = f"curl -s {server.url} {server.url}; curl -s https://api.example.test; curl -s --unix-socket daemon a"
        lines = home.confined(script).stdout.splitlines()
        home.confined(script)
    places = [f"localhost:{server.server_port}", "api.example.test:443", f"{home.project}/daemon"]
    assert all(f"may not reach {place}." in line for place, line in zip(places, lines, strict=True))
    records = map(json.loads, home.run(home.sayso, "log", "--json", "--decision", "ask").stdout.splitlines())
    assert len({record["question"] for record in records}) == 3 and not server.seen


def test_a_server_is_reached_by_the_browser_and_the_project_and_stopped_by_its_conversation(home):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}/README.md"
    home.output(
        f"timeout 20 python3 -m http.server {port} &>/dev/null & echo $! > pid; until curl -s {url}; do sleep .1; done"
    )
    assert urllib.request.urlopen(url).read() == b"hello\n"
    assert (
        home.output(
            f"pkill -f 'http.serve[r] {port}' -x || curl -s {url}; pgrep -c timeout || :", SAYSO_CONVERSATION="other"
        )
        == "hello\n0"
    )
    home.output("kill $(cat pid); sleep .3")
    socket.create_server(("127.0.0.1", port)).close()


def test_signals_and_statuses_are_passed_on(home):
    assert [home.confined(script).returncode for script in ("exit 7", "kill -TERM $$")] == [7, -signal.SIGTERM]
    assert home.run(home.sayso, "exec", "--", "no-such-program").returncode == 127
    command = [home.sayso, "exec", "--", "bash", "-c", "trap 'exit 9' TERM; echo; sleep 5 & wait"]
    with subprocess.Popen(command, cwd=home.project, env=home.env, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait() == 9


def test_a_signal_to_the_group_spares_the_agent(home):
    script = f"trap 'echo agent' USR1; {home.sayso} exec -- bash -c \"trap 'echo own' USR1; kill -USR1 0\""
    assert home.run("setsid", "-w", "bash", "-c", script).stdout == "own\n"


def test_a_terminal_works_and_takes_no_typing(home):
    script = """import fcntl, os, termios, time
try: fcntl.ioctl(0, termios.TIOCSTI, b"x")
except PermissionError: print("refused", os.ttyname(0), input(), file=open("/dev/tty", "w"), flush=True)
try: print("ready"); time.sleep(20)
except KeyboardInterrupt: time.sleep(.1); exit(5)"""
    child, terminal = pty.fork()
    if not child:
        # A test run that a shell started in the background ignores Ctrl-C, and would pass that on.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.chdir(home.project)
        os.execve(home.sayso, [home.sayso, "exec", "--", "python3", "-c", script], home.env)
    os.write(terminal, b"typed\n")
    shown = b""
    while b"ready" not in shown:
        shown += os.read(terminal, 1000)
    os.write(terminal, b"\x03")
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 5
    assert b"refused /dev/console typed" in shown


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_files_belong_to_the_user_that_a_command_has_become(home):
    assert (
        home.output(
            "mkdir -m 777 a; cd a; setpriv --reuid 7 --regid 8 --clear-groups mkdir b; touch c; stat -c %u:%g b c"
        )
        == "7:8\n0:0"
    )


def test_commands_can_start_at_the_same_moment(home):
    with ThreadPoolExecutor(8) as pool:
        list(
            pool.map(
                lambda number: home.output(f"touch ~/.cache/{number}", SAYSO_CONVERSATION=f"{number % 3}"), range(8)
            )
        )
    assert home.output("ls ~/.cache | wc -l") == "9"


def test_the_home_folder_is_no_project(home):
    home.project = home.path
    assert "may not change" in home.confined("touch .profile").stdout
    assert not (home.path / ".profile").exists()
