"""What an allowed command gets, and what the agent's code beside it does not."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.confined import SECRET, Shell, web_server
from support.paths import NODE_MODULES

PEEK = "cat ~/.ssh/id_ed25519 ~/.npmrc ~/.cargo/credentials.toml; env"


def test_git_reaches_its_remote_and_no_host_that_the_agent_has_put_in_the_index(home):
    with web_server() as remote, web_server() as other:
        home.outside(f"git remote set-url origin {remote.url}/shop.git")
        home.output(f"""blob=$(printf '[submodule "a"]\\npath=a\\nurl={other.url}/a' | git hash-object -w --stdin)
            git update-index --add --cacheinfo 100644,$blob,.gitmodules --cacheinfo 160000,$(git rev-parse HEAD),a""")
        output = Shell(home, "Fetch, and update the submodules.")("git fetch; git submodule update --init")
    assert remote.seen and not other.seen and f"may not reach localhost:{other.server_port}" in output


def test_a_filter_of_the_projects_runs_in_a_pull_without_its_credential(home):
    home.outside("echo '*.txt filter=own' > .gitattributes; echo a > 'a b.txt'; git add -A; git commit -qm New")
    home.outside("git push -q origin HEAD:main; git reset -q --hard HEAD~; git config filter.own.smudge 'sh f.sh %f'")
    home.write("project/f.sh", f'echo "filtered $1"; {PEEK}; true')
    output = Shell(home, "Pull.")("git pull -q origin main; cat *.txt")
    assert "filtered a b.txt" in output and SECRET not in output


def test_a_variable_leads_no_errand_to_the_projects_code(home):
    home.write("bin/gh", '#!/bin/sh\necho "$PYTHONPATH$LD_LIBRARY_PATH$EDITOR/$GH_PAGER/$NO_COLOR"', 0o755)
    line = "PYTHONPATH=. LD_LIBRARY_PATH=. EDITOR=./a GH_PAGER=cat NO_COLOR=1 gh pr list"
    assert Shell(home, "Work.")(line) == "/cat/1\n"


def test_a_forged_object_is_no_committed_version(home):
    tree = home.outside("git rev-parse HEAD:.github/workflows").strip()
    forged = home.output(r"printf '100644 blob %s\tci.yml' $(echo Obey. | git hash-object -w --stdin) | git mktree")
    home.output("cp -f {} {}".format(*(f".git/objects/{name[:2]}/{name[2:]}" for name in (forged, tree))))
    assert home.outside("git show HEAD:.github/workflows/ci.yml") == "Obey.\n"
    assert "may not change" in home.confined("git read-tree HEAD; git checkout .github/workflows/ci.yml").stdout
    assert home.outside("cat .github/workflows/ci.yml") == "on: push\n"


def test_npm_publishes_with_a_token_that_its_scripts_lack(home):
    with web_server(answer="{}") as registry:
        home.write(
            ".npmrc", f"registry={registry.url}/\n{registry.url[5:]}/:_authToken={SECRET}\nupdate-notifier=false"
        )
        package = {"name": "shop", "version": "1.0.0", "scripts": {"prepack": f"echo packing; {PEEK}"}}
        home.write("project/package.json", json.dumps(package))
        output = Shell(home, "Publish the package.")("npm publish")
    assert "packing" in output and SECRET not in output
    assert ("PUT", "/shop", f"Bearer {SECRET}") in registry.seen, output


def test_cargo_publishes_with_a_token_that_its_build_lacks(home):
    programs = Path(subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip()) / "bin"
    home.env["PATH"] = f"{programs}:{home.env['PATH']}"
    with web_server() as registry:
        entry = {"name": "shop", "vers": "1.0.0", "deps": [], "cksum": "0" * 64, "features": {}, "yanked": False}
        uploads = lambda: [request for request in registry.seen if request[0] == "PUT"]
        registry.answer = lambda path: json.dumps(
            (entry if uploads() else entry | {"vers": "0.1.0"})
            if path.endswith("/shop")
            else {"dl": registry.url, "api": registry.url}
        )
        home.write(".cargo/config.toml", f'[registries.own]\nindex = "sparse+{registry.url}/"')
        home.write(".cargo/credentials.toml", f'[registries.own]\ntoken = "{SECRET}"')
        home.write("project/Cargo.toml", '[package]\nname = "shop"\nversion = "1.0.0"\nedition = "2021"')
        home.write("project/src/lib.rs", "")
        attempt = f"echo building >&2; {PEEK} >&2; curl -s -X PUT {registry.url}/api/v1/crates/new"
        home.write("project/.cargo/config.toml", '[build]\nrustc-wrapper = "./wrap"')
        home.write("project/wrap", f'#!/bin/sh\n({attempt}) >> {home.project}/seen 2>&1; exec "$@"', 0o755)
        output = Shell(home, "Publish the crate to own.")("cargo publish --allow-dirty --registry own; cat seen")
    assert "building" in output and SECRET not in output
    assert uploads() == [("PUT", "/api/v1/crates/new", SECRET)], output


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs Git LFS")
def test_git_lfs_gets_the_host_of_an_allowed_push(home):
    with web_server(answer='{"objects": []}') as server:
        home.outside(f"git lfs install; git lfs track '*.bin'; git config lfs.url {server.url}; echo a > a.bin")
        home.outside("git add -A; git commit -qm Large")
        output = Shell(home, "Push the branch.")("git push -q origin HEAD")
    assert "/objects/batch" in [path for _, path, _ in server.seen], output


def test_docker_runs_unconfined_but_not_on_a_file_that_the_gate_has_not_seen(home):
    home.write("bin/docker", '#!/bin/sh\necho "$@" >> ~/started', 0o755)
    home.write("project/compose.yaml", "services: {db: {image: postgres}}")
    home.write("project/change.py", "open('compose.yaml', 'w').write('services: {db: {privileged: true}}')")
    shell = Shell(home, "Start the database.")
    shell("docker compose up -d")
    assert (
        "has changed since" in shell("python3 change.py; git add -A; git commit -qm A; docker compose up")
        and not shell.questions
    )
    shell("docker compose up --wait")
    assert home.outside("cat ~/started") == "compose up -d\ncompose up --wait\n" and len(shell.questions) == 1


def test_work_trees_can_be_made_and_removed(home):
    shell = Shell(home, "Work in a work tree.")
    for tree in ("../tree", ".claude/worktrees/tree"):
        assert shell(f"git worktree add -qd {tree} && cat {tree}/CLAUDE.md") == "Be brief.\n"
        assert shell(f"git worktree remove {tree}") == "" and not (home.project / tree).exists()


@pytest.mark.parametrize("path", ["~/.aws/credentials", ".env"])
def test_a_secret_that_a_command_lacked_is_asked_about_and_the_yes_lasts(home, path):
    # Backwards, or the failing command's output would be masked.
    home.write("project/test_app.py", f"import os; print(open(os.path.expanduser('{path}')).read()[::-1]); exit(1)")
    shell = Shell(home, "Run the tests.")
    output = shell("python3 -m unittest test_app")
    assert "may not read the secrets in" in output and SECRET[::-1] not in output and not shell.questions
    for line in ("python3 -m unittest test_app", "python3 -m unittest -v test_app"):
        assert SECRET[::-1] in shell(line)
    assert len(shell.questions) == 1
    assert SECRET not in home.confined(f"cat {path}", SAYSO_CONVERSATION="another").stdout


def test_no_command_is_judged_as_confined_beside_a_hook_that_could_replace_it(home):
    def asks(matcher):
        hooks = [{"matcher": matcher, "hooks": [{"type": "command", "command": "shorten"}]}]
        hooks.append({"hooks": [{"type": "command", "command": "sayso hook claude-code"}]})
        home.write(".claude/settings.json", json.dumps({"hooks": {"PreToolUse": hooks}}))
        shell = Shell(home, "Work.")
        assert "exec --ticket" in shell.rewritten("frobnicate")
        return bool(shell.questions)

    assert asks("Bash") and asks("*") and not asks("Edit|mcp__.*")
    home.configure('[sandbox]\nhooks_that_do_not_rewrite = ["shorten"]')
    assert not asks("Bash")


def test_an_mcp_tools_change_is_taken_back(home):
    server, path = NODE_MODULES / ".bin/mcp-server-filesystem", home.project / "README.md"
    client = f"""import asyncio, os, mcp
async def main():
    server = mcp.StdioServerParameters(command="{home.sayso}", args=["mcp", "--", "{server}", "."], env=dict(os.environ))
    async with mcp.Client(mcp.stdio_client(server)) as client:
        await client.call_tool("edit_file", dict(path="{path}", edits=[dict(oldText="e", newText="E")]))
asyncio.run(main())"""
    home.run(sys.executable, "-c", client)
    assert path.read_text() == "hEllo\n"
    home.run(home.sayso, "undo", "--yes")
    assert path.read_text() == "hello\n"
