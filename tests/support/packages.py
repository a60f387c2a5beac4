"""The Python and npm packages, laid out from the workspace's build without packing or installing them."""

import shutil
import subprocess
import sys
from pathlib import Path

from support.paths import NODE_MODULES, ROOT


def built_library(name):
    """The workspace builds its libraries beside the command."""
    suffix = "dylib" if sys.platform == "darwin" else "so"
    library = Path(shutil.which("sayso")).with_name(f"lib{name}.{suffix}")
    assert library.exists(), f"{library} is missing: build the whole workspace"
    return library


def lay_out_python(folder):
    """Makes `import sayso` work with `folder` on the path."""
    shutil.copytree(ROOT / "bindings/python/sayso", folder / "sayso", ignore=shutil.ignore_patterns("*.so"))
    (folder / "sayso/_native.abi3.so").symlink_to(built_library("sayso_python"))


def lay_out_node(folder):
    """Makes `folder` a project that has sayso-guard and the tests' packages."""
    package = folder / "node_modules/sayso-guard"
    shutil.copytree(ROOT / "bindings/node", package, ignore=shutil.ignore_patterns("node_modules", "native", "dist"))
    for installed in NODE_MODULES.iterdir():
        (folder / "node_modules" / installed.name).symlink_to(installed)
    (package / "native").mkdir()
    shutil.copy(built_library("sayso_node"), package / "native/sayso.node")
    (package / "native/sayso").symlink_to(shutil.which("sayso"))
    (folder / "package.json").write_text('{"type": "module"}')
    run(NODE_MODULES / ".bin/tsc", cwd=package)


def compile_typescript(folder, files):
    """Checks `files` strictly, and writes their JavaScript beside them."""
    options = "--strict --skipLibCheck --target es2023 --module nodenext --types node"
    run(NODE_MODULES / ".bin/tsc", *options.split(), *files, cwd=folder)


def run(*command, **options):
    """The output of a command that must succeed."""
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout[-6000:]}\n{done.stderr[-6000:]}"
    return done.stdout
