"""Fixtures for tests that drive the built command. `scripts/test` puts it, and the test tools, on the path."""

import shlex
import shutil

import pytest
from support.agents import AGENTS
from support.hooks import EVENTS
from support.model import Model
from support.postgres import Postgres
from support.proxy import Proxy


@pytest.fixture(scope="session")
def sayso():
    """The absolute path of the command under test."""
    path = shutil.which("sayso")
    assert path, "sayso is not on the path: run scripts/test"
    return path


@pytest.fixture(autouse=True)
def sayso_home(tmp_path_factory, monkeypatch):
    """An empty folder for configuration and state, so that no test touches the real one."""
    home = tmp_path_factory.mktemp("sayso-home")
    monkeypatch.setenv("SAYSO_HOME", str(home))
    return home


@pytest.fixture(scope="session")
def postgres():
    """A server that tests share, each with a `new_store()` of its own."""
    with Postgres() as server:
        yield server


@pytest.fixture
def shared_store(postgres, monkeypatch):
    """Has every sayso of the test use one new database."""
    for name, value in postgres.new_store().items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def model():
    with Model() as model:
        yield model


@pytest.fixture
def proxy(sayso, sayso_home, model):
    with Proxy(sayso, sayso_home, model) as proxy:
        yield proxy


@pytest.fixture(params=AGENTS)
def agent(request, sayso, sayso_home, tmp_path):
    """Each real agent, under sayso's hooks."""
    agent = request.param(tmp_path)
    agent.env["SAYSO_HOME"] = str(sayso_home)
    (sayso_home / "sayso.toml").write_text("[approvals]\nwait = 0")
    for event in EVENTS[agent.host]:
        agent.add_hook(event, f"{shlex.quote(sayso)} hook {agent.host}")
    return agent
