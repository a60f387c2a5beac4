"""Faults under load. Each run prints its figures (`-s`); `FAULT_ROUNDS` makes it longer."""

import contextlib
import http.client
import itertools
import json
import os
import random
import resource
import shutil
import signal
import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.fleet import HEADERS, Replica, answering, ran
from support.gateway import EMAIL, PATIENCE, Stub, configure, log, run, until
from support.postgres import Postgres, program

ROUNDS = int(os.environ.get("FAULT_ROUNDS", "3"))
ALLOWED = '[[allow]]\neffect = "send"\nto = ["team@corp.example"]\n'
TEAM = "team@corp.example"


class Load:
    """Clients that send numbered mails: some allowed, some approved once and then presented again and again."""

    clients = 6

    def __init__(self, mail, replicas):
        self.mail, self.replicas, self.numbers = mail, replicas, itertools.count()
        self.acknowledged, self.failures, self.stopping = [], Counter(), threading.Event()
        self.threads = [threading.Thread(target=self.client, args=[random.Random(n)]) for n in range(self.clients)]

    def __enter__(self):
        for thread in self.threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        for thread in self.threads:
            thread.join()

    def client(self, chance):
        def attempt(arguments, **more):
            try:
                meta = {"sessionId": f"chat {number % 20}"}
                result = chance.choice(self.replicas).call("send_email", arguments, dialog=True, meta=meta, **more)
            except (OSError, http.client.HTTPException, ValueError):
                result = {}
            if ran(result):
                self.acknowledged.append(arguments["body"])
            elif not result or "the store" in str(result):
                self.failures["refused" if result else "cut off"] += 1
                self.stopping.wait(0.02)
            return result

        while not self.stopping.is_set():
            number = next(self.numbers)
            arguments = {"to": TEAM if number % 2 else EMAIL["to"], "body": f"mail {number}"}
            if "requestState" in (asked := attempt(arguments)):
                again = [attempt(arguments, **answering(asked, "once")) for _ in range(2)]
                # The repeat is a new question. Left open, they would reach the limit.
                if "requestState" in again[-1]:
                    attempt(arguments, **answering(again[-1], "no"))

    def progresses(self, calls=15):
        goal = len(self.acknowledged) + calls
        until(lambda: len(self.acknowledged) >= goal)

    def check(self, fault):
        records = log()
        forwarded = Counter(call["arguments"]["body"] for call in self.mail.calls())
        calls = [record for record in records if record["event"] == "call"]
        asked = {record["question"]: record["call"]["arguments"]["body"] for record in calls if record["question"]}
        minted = [record for record in records if record["event"] in ("call", "approved") and record["capability"]]
        permitted = Counter(
            record["call"]["arguments"]["body"] if "call" in record else asked[record["question"]] for record in minted
        )
        assert forwarded - permitted == Counter(), "forwarded without a record"
        assert Counter(self.acknowledged) - forwarded == Counter(), "acknowledged and not forwarded"
        assert max(permitted.values()) == 1, "one approval was used twice"
        assert len({record["capability"] for record in minted}) == len(minted)
        assert run("log", "verify").returncode == 0
        print(f"\n{fault}: {forwarded.total()} calls forwarded, {len(records)} records, {dict(self.failures)}")


class Bursts(Load):
    """Clients that send twelve calls in one request, so that they share transactions, in the same few conversations."""

    clients = 3

    def client(self, chance):
        while not self.stopping.is_set():
            # A replica may be gone, or unable to open a session.
            with contextlib.suppress(OSError, http.client.HTTPException, ValueError, AssertionError):
                replica = chance.choice(self.replicas)
                session = replica.session(protocolVersion="2025-03-26")
                for _ in range(4):
                    self.burst(replica, session)
                replica.send(None, session, "DELETE").close()
            self.stopping.wait(0.02)

    def burst(self, replica, session):
        def call(number):
            arguments, meta = {"to": TEAM, "body": f"mail {number}"}, {"sessionId": f"chat {number % 20}"}
            params = {"name": "send_email", "arguments": arguments, "_meta": meta}
            return {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}

        with contextlib.closing(http.client.HTTPConnection(replica.address, timeout=PATIENCE)) as connection:
            calls = [call(next(self.numbers)) for _ in range(12)]
            connection.request("POST", "/mcp", json.dumps(calls), HEADERS | session)
            replies = json.load(connection.getresponse())
        assert isinstance(replies, list)
        self.acknowledged += [f"mail {reply['id']}" for reply in replies if ran(reply.get("result", {}))]


@pytest.fixture
def mail(tmp_path):
    stub = Stub(tmp_path / "mail")
    configure(stub.entry + ALLOWED)
    return stub


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_replicas_killed_at_random(store, request, mail):
    if store == "postgres":
        request.getfixturevalue("shared_store")
    chance = random.Random(1)
    with Replica() as first, Replica() as second, Load(mail, [first, second]) as load:
        for _ in range(2 * ROUNDS):
            load.progresses(chance.randrange(1, 20))
            chance.choice([first, second]).kill_and_replace()
        load.progresses()
    load.check(f"{2 * ROUNDS} kills on {store}")


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_kills_during_shared_transactions(store, mail, monkeypatch):
    chance = random.Random(2)
    with contextlib.ExitStack() as stack:
        if server := store == "postgres" and stack.enter_context(Postgres()):
            for name, value in server.new_store().items():
                monkeypatch.setenv(name, value)
        with Replica() as first, Replica() as second, Bursts(mail, [first, second]) as load:
            for turn in range(ROUNDS):
                load.progresses(chance.randrange(24, 72))
                chance.choice([first, second]).kill_and_replace()
                if server and turn % 3 == 0:
                    load.progresses()
                    server.crash()
                    server.start()
            load.progresses()
        load.check(f"{ROUNDS} kills during shared transactions on {store}")
        if server:
            largest = "SELECT count(*) FROM sayso_log GROUP BY xmin::text ORDER BY 1 DESC LIMIT 1"
            assert int(server.sql(largest, os.environ["SAYSO_STORE_URL"])) > 1, "no transaction was shared"


@pytest.mark.parametrize("record", ["call", "result"])
def test_a_call_cancelled_while_its_record_is_written_has_an_outcome(record, shared_store, postgres, mail):
    url, go = os.environ["SAYSO_STORE_URL"], mail.folder / "go"
    wait = f"import os, time\nwhile not os.path.exists({str(go)!r}): time.sleep(0.01)\nreply('Read.')"
    mail.change(on={"read_note": [{"python": wait}]})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with Replica() as replica, ThreadPoolExecutor() as pool:
        session = replica.session()
        replica.send({"id": 2, "method": "tools/list"}, session).read()
        call = {"id": 3, "method": "tools/call", "params": {"name": "read_note"}}
        if record == "result":
            pool.submit(replica.send, call, session)
            until(mail.calls)
        with subprocess.Popen([program("psql"), "-XAtq", url], **pipes) as holder:
            print("BEGIN; LOCK sayso_log IN SHARE MODE; SELECT 'held';", file=holder.stdin, flush=True)
            assert holder.stdout.readline() == "held\n"
            if record == "result":
                go.touch()
            else:
                pool.submit(replica.send, call, session)
            waiting = "SELECT 1 FROM pg_locks WHERE relation = 'sayso_log'::regclass AND NOT granted"
            until(lambda: postgres.sql(waiting, url))
            replica.send({"method": "notifications/cancelled", "params": {"requestId": 3}}, session).close()
        outcomes = until(lambda: [entry["outcome"] for entry in log() if entry["event"] == "result"])
        go.touch()
    assert outcomes == ["cancelled" if record == "call" else "returned"]


def test_the_database_crashes_and_comes_back(mail, monkeypatch):
    server = Postgres()
    # Left to this, the server would acknowledge commits that a crash loses.
    server.configure("synchronous_commit=off", "wal_writer_delay=10s")
    with server:
        for name, value in server.new_store().items():
            monkeypatch.setenv(name, value)
        with Replica() as first, Replica() as second, Load(mail, [first, second]) as load:
            for _ in range(ROUNDS):
                load.progresses()
                server.crash()
                assert not ran(first.call("send_email", {"to": TEAM, "body": "unrecorded"}, meta={"sessionId": "x"}))
                server.start()
            load.progresses()
        load.check(f"{ROUNDS} database crashes")


def test_a_frozen_database_gets_calls_refused_and_is_used_again(shared_store, postgres, mail):
    with Replica() as replica:
        assert ran(replica.call("read_note"))
        backends = "SELECT pid FROM pg_stat_activity WHERE application_name = 'sayso' AND datname = current_database()"
        frozen = [*map(int, postgres.sql(backends, os.environ["SAYSO_STORE_URL"]).split())]
        try:
            for pid in frozen:
                os.kill(pid, signal.SIGSTOP)
            assert "did not answer" in str(replica.call("read_note"))
        finally:
            for pid in frozen:
                os.kill(pid, signal.SIGCONT)
        assert len(mail.calls()) == 1 and ran(replica.call("read_note"))


def test_the_disk_fills_and_is_cleared(mail, sayso_home, tmp_path):
    small = tmp_path / "small"
    small.mkdir()
    mount = f'mount -t tmpfs -o size=64m tmpfs {small} && cp {sayso_home}/sayso.toml {small} && exec "$@"'
    with Replica(["unshare", "-Urm", "sh", "-c", mount, "sh"], SAYSO_HOME=str(small)) as replica:
        disk = Path(f"/proc/{replica.process.pid}/root{small}")
        with Load(mail, [replica]) as load:
            for _ in range(ROUNDS):
                load.progresses()
                refused = load.failures["refused"]
                with contextlib.suppress(OSError):
                    (disk / "ballast").write_bytes(bytes(64 << 20))
                until(lambda: load.failures["refused"] > refused + 10)  # noqa: B023 (called at once)
                (disk / "ballast").unlink()
            load.progresses()
        replica.process.send_signal(signal.SIGSTOP)
        for name in ("sayso.db", "sayso.db-wal", "sayso.key"):
            shutil.copy(disk / name, sayso_home)
    load.check(f"{ROUNDS} full disks")


def test_the_databases_disk_fills_and_is_cleared(mail, monkeypatch):
    def works_again():
        # With no room for its write-ahead log the server stops, and the operator must start it.
        if not (server.folder / "data/postmaster.pid").exists():
            server.start()
        return len(load.acknowledged) > acknowledged + 15

    with Postgres(disk="64m") as server:
        for name, value in server.new_store().items():
            monkeypatch.setenv(name, value)
        ballast = server.folder / "data/../ballast"
        with Replica() as first, Replica() as second, Load(mail, [first, second]) as load:
            load.progresses()
            for _ in range(ROUNDS):
                refused = load.failures["refused"]
                subprocess.run(
                    ["dd", "if=/dev/zero", f"of={ballast}", "bs=64k"],
                    user=server.user,
                    capture_output=True,
                    check=False,
                )
                until(lambda: load.failures["refused"] > refused + 10)  # noqa: B023 (called at once)
                ballast.unlink()
                acknowledged = len(load.acknowledged)
                until(works_again)
        assert "No space left on device" in (server.folder / "log").read_text()
        load.check(f"{ROUNDS} full disks of PostgreSQL")


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_the_clock_jumps(store, request, mail, tmp_path):
    if store == "postgres":
        request.getfixturevalue("shared_store")
    clock = tmp_path / "clock"

    def set_clock(offset):
        (tmp_path / "next").write_text(offset)
        (tmp_path / "next").replace(clock)

    set_clock("+0d")
    library = str(next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")))
    faked = {"FAKETIME_TIMESTAMP_FILE": str(clock), "FAKETIME_NO_CACHE": "1", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
    assert subprocess.run(["date"], env={"LD_PRELOAD": library} | faked, capture_output=True, check=False).stderr == b""
    with Replica() as right, Replica(LD_PRELOAD=library, **faked) as wrong, Load(mail, [right, wrong]) as load:
        load.progresses()
        for offset in ["+3000d", "+0d", "-30d", "+0d"] * (ROUNDS // 3 or 1):
            set_clock(offset)
            load.progresses(25)
    assert len({record["time"][:4] for record in log()}) > 1, "the clock did not jump"
    load.check(f"{4 * (ROUNDS // 3 or 1)} clock jumps on {store}")


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_a_thousand_conversations_have_a_call_in_flight(store, request, mail):
    if store == "postgres":
        request.getfixturevalue("shared_store")
    count, (_, most) = 1000, resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 8192), most))
    wait_for_all = {"python": "try: everyone.wait(); reply('Read.')\nexcept Exception: send(id=request_id, error={})"}
    mail.change(at_start=f"everyone = threading.Barrier({count}, timeout={PATIENCE})", on={"read_note": [wait_for_all]})
    with Replica() as replica, ThreadPoolExecutor(count) as pool:
        calls = pool.map(lambda number: replica.call("read_note", meta={"sessionId": str(number)}), range(count))
        assert all(map(ran, calls))
    assert len({record["conversation"] for record in log() if record["event"] == "result"}) == count
