"""`sayso serve` over its life: TLS, slow peers, reloads and shutdown."""

import contextlib
import ctypes
import http.client
import json
import os
import signal
import socket
import ssl
import struct
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.fleet import HEADERS, Replica, caller, ran
from support.gateway import EMAIL, PATIENCE, Stub, configure, log, run, until
from support.model import Model
from support.monitoring import get, metric
from support.proxy import upstreams

DENY = "[tools.read_note]\ndeny = true\n"
FORBID = "forbid (principal, action, resource);\n"
TLS = '[serve]\nstall_seconds = 1\ntls = { certificate = "tls.crt", key = "tls.key" }\n'


@pytest.fixture
def mail(tmp_path):
    return Stub(tmp_path / "mail")


def connect(replica, sent=b""):
    host, port = replica.address.split(":")
    peer = socket.create_connection((host, port), PATIENCE)
    peer.sendall(sent)
    return peer


def read_to_end(peer):
    received = b""
    with peer, contextlib.suppress(ConnectionResetError):
        while chunk := peer.recv(1 << 16):
            received += chunk
    return received


def hang_up(replica, expecting):
    before = replica.said().count(expecting)
    replica.process.send_signal(signal.SIGHUP)
    until(lambda: replica.said().count(expecting) > before)


def certify(folder):
    """Writes a new key and certificate, and returns a client's context that trusts only that."""
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "tls.key"]
    name = ["-subj", "/CN=sayso", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(["openssl", "req", "-x509", *key, *name, "-out", "tls.crt"], cwd=folder, check=True)
    return ssl.create_default_context(cafile=folder / "tls.crt")


def is_trusted(replica, context):
    with contextlib.closing(http.client.HTTPSConnection(replica.address, context=context)) as connection:
        try:
            connection.request("GET", "/healthz")
        except ssl.SSLCertVerificationError:
            return False
        return connection.getresponse().status == 200


def test_tls_serves_and_takes_a_renewed_certificate_only_with_its_key(sayso_home, tmp_path):
    configure(TLS)
    old, new = certify(sayso_home), certify(tmp_path)
    with Replica() as replica:
        assert is_trusted(replica, old) and "listening on https://" in replica.said()
        assert b"HTTP" not in read_to_end(connect(replica, b"GET /healthz HTTP/1.1\r\n\r\n"))
        assert read_to_end(connect(replica)) == b""

        (tmp_path / "tls.crt").replace(sayso_home / "tls.crt")
        hang_up(replica, "not the certificate's key")
        assert is_trusted(replica, old)
        (tmp_path / "tls.key").replace(sayso_home / "tls.key")
        until(lambda: is_trusted(replica, new))

        configure()
        hang_up(replica, "takes a restart")
        assert is_trusted(replica, new)


@pytest.mark.parametrize("name", ["tls.crt", "tls.key"])
def test_a_bad_tls_file_is_named_and_not_shown(sayso_home, name):
    configure(TLS)
    certify(sayso_home)
    half = (sayso_home / name).read_text()[:120]
    (sayso_home / name).write_text(half)
    failed = run("serve", "--listen", "0")
    assert failed.returncode == 2 and name in "".join(failed.stderr.replace("│", "").split())
    assert half.splitlines()[1][:20] not in failed.stderr


def test_slow_peers_are_dropped_and_a_slow_server_is_not(mail):
    mail.change(on={"read_note": [{"python": "import time; time.sleep(2.5); reply('Late.')"}]})
    configure(mail.entry + "[serve]\nheader_seconds = 1\nstall_seconds = 1\n")
    head = b"POST /mcp HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\ncontent-length: 99999\r\n\r\n"
    with Replica() as replica, ThreadPoolExecutor() as pool:
        slow_call = pool.submit(replica.call, "read_note")
        silent, half_head, half_body, dripping = (connect(replica, sent) for sent in (b"", head[:30], head, head))
        idle = connect(replica, b"GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n")
        # It asks for far more than the sockets' buffers hold, and reads none of it.
        deaf = connect(replica, b"GET /_sayso/ HTTP/1.1\r\nhost: localhost\r\n\r\n" * 1000)

        with pytest.raises(ConnectionError):
            for _ in range(10 * PATIENCE):
                dripping.send(b" ")
                time.sleep(0.1)
        assert read_to_end(silent) == read_to_end(half_head) == b""
        assert b"stalled" in read_to_end(half_body) and read_to_end(idle).endswith(b"ok\n")
        assert ran(slow_call.result())
        until(lambda: metric(replica.address, "sayso_connections") == 1)
        assert read_to_end(deaf).count(b"200 OK") < 1000
        assert b" 431 " in read_to_end(connect(replica, b"GET / HTTP/1.1\r\nx: " + b"x" * 66_000 + b"\r\n\r\n"))


def vanish(peer):
    """Has the kernel drop all that arrives for `peer`, with no reply, as if its machine were off."""
    so_attach_filter, return_nothing = 26, ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0))
    peer.setsockopt(socket.SOL_SOCKET, so_attach_filter, struct.pack("HP", 1, ctypes.addressof(return_nothing)))


def test_a_peer_that_vanishes_is_dropped_and_a_quiet_one_is_not():
    """Neither has been sent a byte, so only keep-alive can tell them apart."""
    configure("[serve]\nstall_seconds = 1\n")
    request, over = (
        b"POST /anthropic/v1/messages HTTP/1.1\r\nhost: localhost\r\ncontent-length: 2\r\n\r\n{}",
        threading.Event(),
    )
    with (
        Model([lambda _: over.wait(2 * PATIENCE) and "Late."] * 2) as model,
        Replica(arguments=upstreams(model)) as replica,
        connect(replica, request) as quiet,
        connect(replica, request) as vanishing,
    ):
        until(lambda: len(model.requests) == 2)
        vanish(vanishing)
        until(lambda: metric(replica.address, "sayso_requests_in_flight") == 1)
        over.set()
        assert quiet.recv(1000).startswith(b"HTTP/1.1 200")


def test_connections_past_the_cap_are_refused_at_once():
    configure("[serve]\nmax_connections = 3\n")
    with Replica() as replica:
        with connect(replica), connect(replica), connect(replica):
            assert read_to_end(connect(replica)).startswith(b"HTTP/1.1 503 ")

        def refusals():
            with contextlib.suppress(ConnectionError, ValueError):
                return metric(replica.address, "sayso_connections_refused_total")

        until(refusals)


def test_a_reload_takes_sound_settings_and_keeps_the_old_on_any_error(mail, sayso_home):
    settings = mail.entry + caller("ana")
    configure(settings)
    with Replica() as replica:
        assert ran(replica.call("read_note", key="ana"))
        configure(settings + DENY)
        hang_up(replica, "reloaded")
        assert not ran(replica.call("read_note", key="ana"))

        for spoil, cause in [
            (lambda: configure(settings + "[tool"), "sayso.toml:"),
            (lambda: configure('policies = ["absent.cedar"]\n' + settings), "absent.cedar"),
            (lambda: configure(mail.entry), "[callers]"),
            (lambda: (sayso_home / "sayso.toml").write_text(""), "is empty"),
            ((sayso_home / "sayso.toml").unlink, "cannot read"),
        ]:
            spoil()
            hang_up(replica, cause)
            assert not ran(replica.call("read_note", key="ana"))
        assert metric(replica.address, "sayso_reloads_total", result="error") >= 5
        assert metric(replica.address, "sayso_settings_current") == 0

        configure(settings)
        until(lambda: ran(replica.call("read_note", key="ana")))
        assert metric(replica.address, "sayso_settings_current") == 1


def test_a_mounted_config_map_is_followed(mail, sayso_home):
    def mount(version, policy):
        """As the kubelet does: a new folder, and then one link swapped."""
        (sayso_home / version).mkdir()
        (sayso_home / version / "sayso.toml").write_text('policies = ["own.cedar"]\n' + mail.entry)
        (sayso_home / version / "own.cedar").write_text(policy)
        (sayso_home / "..new").symlink_to(version)
        (sayso_home / "..new").replace(sayso_home / "..data")

    mount("..1", FORBID)
    for name in ("sayso.toml", "own.cedar"):
        (sayso_home / name).symlink_to(f"..data/{name}")
    with Replica() as replica:
        assert not ran(replica.call("read_note"))
        mount("..2", "// Nothing is forbidden.\n")
        until(lambda: ran(replica.call("read_note")))


@pytest.mark.parametrize("name", ["sayso.toml", "own.cedar"])
def test_a_file_whose_writing_broke_off_loosens_nothing(mail, sayso_home, name):
    kept = {"sayso.toml": 'policies = ["own.cedar"]\n' + mail.entry, "own.cedar": "// Ours.\n"}
    for file, start in kept.items():
        (sayso_home / file).write_text(start + (file == name) * (DENY if name == "sayso.toml" else FORBID))
    with Replica() as replica:
        (sayso_home / name).write_text(kept[name])
        until(lambda: f"{name} has lost its last line" in replica.said())
        assert not ran(replica.call("read_note"))
        hang_up(replica, "reloaded")
        assert ran(replica.call("read_note"))


@pytest.fixture
def slow(mail):
    """Its read lasts until the file `go` appears, and it has a child that would outlive it."""
    wait = "import time\nwhile not (folder / 'go').exists(): time.sleep(0.05)\nreply('Done.')"
    start = "import subprocess; (folder / 'child').write_text(str(subprocess.Popen(['sleep', '600']).pid))"
    mail.change(on={"read_note": [{"python": wait}]}, at_start=start)
    return mail


def is_running(child):
    state = subprocess.run(["ps", "-o", "stat=", "-p", child.read_text()], capture_output=True, check=False).stdout
    return state.strip()[:1] not in (b"", b"Z")


def outcomes():
    return [record["outcome"] for record in log() if record["event"] == "result"]


def test_shutdown_finishes_calls_frees_held_ones_and_ends_streams(slow):
    configure(slow.entry + "[serve]\nshutdown_seconds = 600\n", wait=600)
    with Replica() as replica, ThreadPoolExecutor() as pool:
        session = replica.session()
        streams = [
            replica.send(None, session, "GET"),
            replica.start("subscriptions/listen", notifications={"toolsListChanged": True}),
        ]
        assert [stream.headers["content-type"] for stream in streams] == ["text/event-stream"] * 2
        running, held = pool.submit(replica.call, "read_note"), pool.submit(replica.call, "send_email", EMAIL)
        until(lambda: slow.calls() and "send_email" in run("approve", "--list").stdout)

        replica.process.terminate()
        assert "holding this call" in held.result()["content"][0]["text"]
        assert get(replica.address, "/readyz") == (503, "shutting down\n")
        assert get(replica.address, "/healthz")[0] == 200
        assert replica.send({"id": 2, "method": "ping"}, session).status == 503
        (slow.folder / "go").touch()
        assert ran(running.result()) and replica.process.wait() == 0
        for stream in streams:
            stream.read()
    assert outcomes() == ["returned"] and "send_email" in run("approve", "--list").stdout
    until(lambda: not is_running(slow.folder / "child"))


def test_shutdown_waits_for_a_call_whose_client_has_left(slow):
    configure(slow.entry + "[serve]\nshutdown_seconds = 600\n")
    with Replica() as replica:
        session = replica.session()
        call = {"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "read_note"}}
        with contextlib.closing(http.client.HTTPConnection(replica.address)) as connection:
            connection.request("POST", "/mcp", json.dumps(call), HEADERS | session)
            until(slow.calls)
        until(lambda: metric(replica.address, "sayso_requests_in_flight") == 0)
        replica.process.terminate()
        until(lambda: get(replica.address, "/mcp")[0] == 503)
        (slow.folder / "go").touch()
        assert replica.process.wait() == 0
    assert outcomes() == ["returned"]


@pytest.mark.parametrize(("seconds", "signals"), [(0, 1), (600, 2)], ids=["deadline", "second signal"])
def test_a_call_that_outlasts_shutdown_is_recorded_as_cancelled(slow, seconds, signals):
    configure(slow.entry + f"[serve]\nshutdown_seconds = {seconds}\n")
    with Replica() as replica, ThreadPoolExecutor() as pool:
        pool.submit(replica.call, "read_note")
        until(slow.calls)
        for _ in range(signals):
            replica.process.terminate()
            until(lambda: "shutting down" in replica.said())
        assert replica.process.wait() == 0 and "cancelling" in replica.said()
    assert outcomes() == ["cancelled"]
    until(lambda: not is_running(slow.folder / "child"))


def test_calls_are_taken_during_the_notice(mail):
    configure(mail.entry + "[serve]\nnotice_seconds = 600\n")
    with Replica() as replica:
        replica.process.terminate()
        until(lambda: get(replica.address, "/readyz")[0] == 503)
        assert ran(replica.call("read_note"))


def test_closing_its_terminal_stops_the_server():
    ours, theirs = os.openpty()
    with subprocess.Popen(["sayso", "serve", "--listen", "0"], stderr=theirs) as serve:
        try:
            until(lambda: b"listening" in os.read(ours, 4096))
            serve.send_signal(signal.SIGHUP)
            until(lambda: b"reloaded" in os.read(ours, 4096))
            os.close(ours)
            serve.send_signal(signal.SIGHUP)
            assert serve.wait(PATIENCE) == 0
        finally:
            serve.kill()
            os.close(theirs)
