import atexit
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from support.model import Model
from support.packages import compile_typescript, lay_out_node, lay_out_python

# The tests import sayso when they are collected, which is before any fixture.
PYTHON_PACKAGE = Path(tempfile.mkdtemp(prefix="sayso-python-"))
atexit.register(shutil.rmtree, PYTHON_PACKAGE)
lay_out_python(PYTHON_PACKAGE)
sys.path.insert(0, str(PYTHON_PACKAGE))


@pytest.fixture(autouse=True)
def no_real_provider(monkeypatch):
    """No SDK finds a real key, address or tracing service in the environment."""
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "OPENAI_", "GOOGLE_", "GEMINI_", "LANGSMITH_", "LANGCHAIN_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(PYTHON_PACKAGE), *map(str, Path(__file__).parents[:2])]))


@pytest.fixture
def scripted(monkeypatch):
    """Starts a scripted model, and points every SDK at it."""
    models = []

    def start(script):
        model = Model(script).__enter__()
        models.append(model)
        for name in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"):
            monkeypatch.setenv(name, "dummy")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)
        monkeypatch.setenv("OPENAI_BASE_URL", f"{model.url}/v1")
        monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", model.url)
        return model

    yield start
    for model in models:
        model.__exit__()


@pytest.fixture(scope="session")
def node_project(tmp_path_factory):
    """A project with sayso-guard, in which the programs of node/ are compiled."""
    folder = tmp_path_factory.mktemp("node-project")
    lay_out_node(folder)
    programs = [shutil.copy(program, folder) for program in (Path(__file__).parent / "node").glob("*.ts")]
    compile_typescript(folder, programs)
    return folder
