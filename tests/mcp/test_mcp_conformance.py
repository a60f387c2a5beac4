"""The official conformance suite: what a server passes by itself, it passes through sayso.

The suite's own fixture server is not published. To use it in place of ours, start it and set CONFORMANCE_SERVER_URL.
"""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.gateway import MODERN, NODE, PROGRAMS, Stub, configure, fixture, listening, serving

REVISIONS = ["2025-11-25", MODERN]
# The suite's client has nobody to approve tools whose names say nothing of their effect.
READS = '[tools."*"]\neffect = "read"\n'


def passed(url):
    """The scenarios that pass, as (revision, name)."""

    def of(revision):
        command = [NODE, PROGRAMS / "conformance", "server", "--url", url, "--requirements", revision]
        report = subprocess.run(command, check=False, capture_output=True, text=True).stdout
        return {(revision, name) for name in re.findall(r"^✓ ([\w-]+): \d+ passed, 0 failed", report, re.MULTILINE)}

    with ThreadPoolExecutor() as pool:
        return set().union(*pool.map(of, REVISIONS))


@pytest.fixture(scope="module")
def server():
    if url := os.environ.get("CONFORMANCE_SERVER_URL"):
        yield url
        return
    with listening(fixture("http")) as address:
        yield f"{address}/mcp"


@pytest.fixture(scope="module")
def directly(server):
    scenarios = passed(server)
    for revision in REVISIONS:
        assert sum(of == revision for of, _ in scenarios) >= 30
    return scenarios


def test_one_http_server(server, directly):
    configure(f'[servers.fixture]\nurl = "{server}"\n{READS}')
    with serving() as url:
        assert directly - passed(url) == set()


def test_merged_with_another_server(server, directly, tmp_path):
    configure(f'{Stub(tmp_path / "other").entry}[servers.fixture]\nurl = "{server}"\n{READS}')
    with serving() as url:
        assert directly - passed(url) == set()
