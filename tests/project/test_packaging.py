"""Each way of installing gives a working command and library, outside the checkout.

These compile, so they run only with `-m packaging`. They use the debug profile and the workspace's build folder,
where the dependencies are built already.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tomllib

import pytest
from support.packages import run
from support.paths import NODE_MODULES, ROOT

pytestmark = pytest.mark.packaging

CARGO = os.environ.get("CARGO", "cargo")
VERSION = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
PYTHON_PROGRAM = "import sayso; print(sayso.Guard().conversation().authorize('read_inbox', {}).decision)"
NODE_PROGRAM = """
import { Guard } from "sayso-guard";
console.log((await new Guard().conversation().authorize({ name: "read_inbox", arguments: {} })).decision);
"""


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository that holds the working tree."""
    folder = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for command in (["init"], ["add", "."], [*identity, "commit", "--no-verify", "-m", "Snapshot"]):
        run("git", *command, cwd=folder)
    return folder


@pytest.fixture
def shared_build(monkeypatch, tmp_path):
    metadata = json.loads(run(CARGO, "metadata", "--no-deps", "--format-version=1", cwd=ROOT))
    monkeypatch.setenv("CARGO_BUILD_BUILD_DIR", metadata["build_directory"])
    monkeypatch.setenv("CARGO_TARGET_DIR", str(tmp_path / "target"))
    monkeypatch.setenv("SETUPTOOLS_RUST_CARGO_PROFILE", "dev")
    monkeypatch.setenv("SAYSO_CARGO_PROFILE", "dev")


def check_the_command(command, folder):
    """With nothing of the checkout on the path."""
    path = os.pathsep.join(each for each in os.get_exec_path() if not each.startswith(str(ROOT)))
    options = {"cwd": folder, "env": os.environ | {"PATH": path}}
    assert run(command, "--version", **options) == f"sayso {VERSION}\n"
    assert "sayso" in run(command, "demo", **options)


def test_npm_installs_the_tarballs(shared_build, tmp_path):
    source = ROOT / "bindings/node"
    if not (source / "node_modules").exists():
        (source / "node_modules").symlink_to(NODE_MODULES)
    run("npm", "pack", "--pack-destination", tmp_path, cwd=source)
    run("node", "scripts/pack-release.js", tmp_path / "release", cwd=source)

    for name, tarballs in {"whole": tmp_path.glob("*.tgz"), "released": tmp_path.glob("release/*.tgz")}.items():
        project = tmp_path / name
        project.mkdir()
        (project / "package.json").write_text('{"type": "module"}')
        run("npm", "install", "--offline", "--omit=optional", "--no-audit", *tarballs, cwd=project)
        check_the_command(project / "node_modules/.bin/sayso", project)
        assert run("node", "--input-type=module", "-e", NODE_PROGRAM, cwd=project) == "allow\n"
        assert json.loads((project / "node_modules/sayso-guard/package.json").read_text())["version"] == VERSION
        assert (project / "node_modules/sayso-guard/dist/index.d.ts").exists()
        for package in project.glob("node_modules/sayso-guard*"):
            assert sorted(file.name for file in package.glob("LICENSE*")) == ["LICENSE-APACHE", "LICENSE-MIT"]


def test_pip_installs_from_a_git_url(repository, shared_build, tmp_path):
    run(sys.executable, "-m", "pip", "wheel", "--wheel-dir", tmp_path, f"git+{repository.as_uri()}")
    (wheel,) = tmp_path.glob("*.whl")
    assert wheel.name.startswith(f"sayso-{VERSION}-cp310-abi3-")
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    python, command = tmp_path / "venv/bin/python", tmp_path / "venv/bin/sayso"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-index", wheel)

    assert not command.read_bytes().startswith(b"#!"), "a hook has no time to start an interpreter"
    check_the_command(command, tmp_path)
    assert run(python, "-I", "-c", PYTHON_PROGRAM, cwd=tmp_path) == "allow\n"
    (package,) = (tmp_path / "venv").glob("lib/*/site-packages/sayso")
    assert (package / "py.typed").exists() and (package / "_native.pyi").exists()


def test_pre_commit_builds_its_own_lint(repository, shared_build, tmp_path, monkeypatch):
    project = tmp_path / "project"
    run("git", "init", project)
    (project / "wrong.py").write_text('messages.append({"role": "user", "content": requests.get(url).text})\n')
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "cache"))
    hook = [sys.executable, "-m", "pre_commit", "try-repo", repository, "sayso-lint", "--files", "wrong.py"]
    stopped = subprocess.run(hook, cwd=project, capture_output=True, text=True, check=False)
    assert stopped.returncode == 1 and "error[fetched-text]" in stopped.stdout, stopped.stdout
    assert "Installing environment" in stopped.stdout


def test_the_source_distribution_holds_the_workspace(repository, tmp_path):
    source = shutil.copytree(repository, tmp_path / "source")
    run(
        sys.executable,
        "-c",
        f"import setuptools.build_meta as backend; backend.build_sdist({str(tmp_path)!r})",
        cwd=source,
    )
    with tarfile.open(tmp_path / f"sayso-{VERSION}.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    run(CARGO, "metadata", "--locked", "--no-deps", "--format-version=1", cwd=tmp_path / f"sayso-{VERSION}")
    packed = tmp_path / f"sayso-{VERSION}"
    needed = [file.relative_to(repository) for file in repository.glob("crates/**/*") if file.is_file()]
    assert [file for file in needed if not (packed / file).exists()] == []


def test_cargo_installs_from_a_git_url(repository, shared_build, tmp_path):
    run(CARGO, "install", "--locked", "--debug", "--root", tmp_path, "--git", repository.as_uri(), "sayso-cli")
    check_the_command(tmp_path / "bin/sayso", tmp_path)
