import asyncio
import subprocess
import sys

import jwt
import pytest
from mcp import Client, StdioServerParameters
from support.paths import ROOT

SERVER = ROOT / "examples" / "checking_server.py"


@pytest.fixture
def server(sayso, sayso_home):
    (sayso_home / "sayso.toml").write_text('[servers.payments]\ncommand = ["unused"]\nsend_capability = true\n')
    (sayso_home / "keys.json").write_bytes(subprocess.check_output([sayso, "keys", "public"]))
    return [sys.executable, str(SERVER), str(sayso_home / "keys.json")]


def answers(command, home, calls):
    """The text of the result of each `(account, token)`."""

    async def run():
        parameters = StdioServerParameters(command=command[0], args=command[1:], env={"SAYSO_HOME": str(home)})
        texts = []
        async with Client(parameters) as client:
            for account, token in calls:
                meta = {"sayso/capability": token} if token else None
                texts.append((await client.call_tool("get_balance", {"account": account}, meta=meta)).content[0].text)
        return texts

    return asyncio.run(run())


def test_the_example_server_runs_a_call_once_and_only_as_sayso_allowed_it(sayso, sayso_home, server, tmp_path):
    wire = tmp_path / "wire"
    tapped = ["sh", "-c", 'tee "$0" | "$@"', str(wire), *server]
    gateway = [sayso, "mcp", "--name", "payments", "--", *tapped]
    assert answers(gateway, sayso_home, [("savings", "forged")]) == ["savings holds 120.00"]

    token = wire.read_text().split('"sayso/capability"')[1].split('"')[1]
    claims = jwt.decode(token, options={"verify_signature": False})
    assert (claims["effect"], claims["exp"] - claims["iat"] <= 60) == ("read", True)
    direct = [("savings", None), ("savings", token[:-4] + "AAAA"), ("other", token), ("savings", token)]
    ran = ["holds" in text for text in answers(server, sayso_home, [*direct, ("savings", token)])]
    assert ran == [False, False, False, True, False]
