import json
import os
import shutil
import subprocess

import jwt
import pytest

CONFIG = """
[servers.mail]
command = ["mail-server"]
credentials = { FROM_ENV = { env = "MAIL_READ" }, FROM_KEYRING = { keyring = "mail" } }
acting_credentials = { FROM_COMMAND = { command = ["echo", "command-value"] } }
"""


@pytest.fixture
def environment(sayso_home, tmp_path):
    """An environment that leads to no real keyring."""
    (sayso_home / "sayso.toml").write_text(CONFIG)
    folders = {"HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path), "SAYSO_HOME": str(sayso_home)}
    bus = {"DBUS_SESSION_BUS_ADDRESS": f"unix:path={tmp_path}/no-bus"}
    return {"PATH": os.environ["PATH"], "MAIL_READ": "variable-value"} | folders | bus


@pytest.mark.skipif(os.uname().sysname != "Linux", reason="elsewhere the user's own keyring is always at hand")
def test_check_names_what_fails_and_shows_no_value(sayso, environment):
    done = subprocess.run([sayso, "keys", "check"], env=environment, check=False, capture_output=True, text=True)
    assert done.returncode == 1
    assert [line.split()[0] for line in done.stdout.splitlines()] == ["ok", "FAILED", "ok"]
    assert "keyring is not available" in done.stdout
    assert "-value" not in done.stdout + done.stderr


@pytest.mark.skipif(not shutil.which("gnome-keyring-daemon"), reason="needs gnome-keyring and dbus")
def test_a_real_keyring_holds_a_credential(sayso, environment):
    script = """
        printf test | gnome-keyring-daemon --foreground --unlock --components=secrets >/dev/null &
        trap "kill $!" EXIT
        until dbus-send --session --print-reply --dest=org.freedesktop.DBus / org.freedesktop.DBus.GetNameOwner \
            string:org.freedesktop.secrets >/dev/null 2>&1; do sleep 0.05; done
        echo keyring-value | "$0" keys set mail && "$0" keys check && "$0" keys remove mail && ! "$0" keys check
    """
    command = ["dbus-run-session", "--", "bash", "-c", script, sayso]
    done = subprocess.run(command, env=environment, check=False, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "sayso keys set mail" in done.stdout and "-value" not in done.stdout + done.stderr


def test_the_public_key_lasts_and_signs_checkpoints(sayso):
    keys = subprocess.check_output([sayso, "keys", "public"], text=True)
    assert keys == subprocess.check_output([sayso, "keys", "public"], text=True)
    assert "d" not in json.loads(keys)["keys"][0]
    subprocess.run([sayso, "engine"], input=b'{"event":"end","conversation":"c"}', capture_output=True, check=True)
    checkpoint = subprocess.check_output([sayso, "log", "checkpoint"], text=True).strip()
    assert jwt.decode(checkpoint, jwt.PyJWKSet.from_json(keys).keys[0], issuer="sayso")["lanes"]
