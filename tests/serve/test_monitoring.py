"""Health, readiness, metrics and traces of `sayso serve`."""

import contextlib
import http.client
import json
import os
import re
import time

import pytest
from support.fleet import Replica, caller, ran
from support.gateway import EMAIL, INJECTION, Stub, configure, log, text, until
from support.model import Call, Model
from support.monitoring import Collector, attributes, get, metric
from support.postgres import Postgres

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"


@pytest.fixture
def mail(tmp_path):
    return Stub(tmp_path / "mail", on={"read_note": [{"result": text(f"A private note. {INJECTION}")}]})


def test_readiness_follows_the_database_and_a_flood_of_probes_spares_it(mail, monkeypatch):
    configure(mail.entry)
    with Postgres() as postgres:
        postgres.configure("log_statement='mod'")
        postgres.crash()
        postgres.start()
        for name, value in postgres.new_store().items():
            monkeypatch.setenv(name, value)
        with Replica() as replica:

            def writes():
                return (postgres.folder / "log").read_text().count("LOG:")

            before = writes()
            until(lambda: get(replica.address, "/readyz") == (200, "ready\n"))
            for_one, began = writes() - before, time.monotonic()
            for _ in range(300):
                get(replica.address, "/readyz")
            assert 0 < writes() - before <= for_one * (time.monotonic() - began + 3)

            assert ran(replica.call("read_note"))
            postgres.crash()
            until(lambda: get(replica.address, "/readyz") == (503, "the store takes no writes\n"))
            assert get(replica.address, "/healthz") == (200, "ok\n")
            assert not ran(replica.call("read_note"))
            assert metric(replica.address, "sayso_store_failures_total") >= 1
            postgres.start()
            until(lambda: get(replica.address, "/readyz")[0] == 200)
            assert "not ready: " in replica.said() and "ready again" in replica.said()


def test_metrics_count_what_happened_and_name_nobody(mail):
    configure(mail.entry + caller("ana", "acme") + caller("bo", "bolt"))
    with Replica() as replica:
        for key in ("ana", "bo"):
            assert ran(replica.call("read_note", key=key))
            assert not ran(replica.call("send_email", EMAIL, key=key))
        for path in ("/mcp", "/nowhere/private", "/mcp/private"):
            get(replica.address, path)

        def value(name, **labels):
            return metric(replica.address, name, **labels)

        assert value("sayso_decisions_total", door="mcp", decision="allow", effect="read") == 2
        assert value("sayso_decisions_total", door="mcp", decision="ask", effect="send") == 2
        assert value("sayso_decisions_total") == 4
        assert value("sayso_findings_total", door="mcp") >= 2
        until(lambda: value("sayso_questions_waiting") == 2)
        until(lambda: value("sayso_request_duration_seconds_count", route="mcp", status="2xx") == 4)
        assert value("sayso_request_duration_seconds_bucket", route="mcp", status="4xx", le="+Inf") == 2
        until(lambda: (value("sayso_connections"), value("sayso_requests_in_flight")) == (1, 0))
        assert value("sayso_store_failures_total") == 0
        assert value("process_resident_memory_bytes") > 1 << 20 or not os.path.exists("/proc")
        assert not re.search(r"acme|bolt|\bana\b|mail|note|private", get(replica.address, "/metrics")[1])


def test_metrics_can_have_a_port_of_their_own():
    with Replica(arguments=["--monitor", "0"]) as replica:
        monitor = until(lambda: re.search(r"Metrics: http://(\S+)/metrics", replica.said()))[1]
        assert get(replica.address, "/metrics")[0] == get(monitor, "/_sayso/")[0] == 404
        assert metric(monitor, "sayso_settings_current") == 1
        until(lambda: get(monitor, "/readyz")[0] == get(replica.address, "/readyz")[0] == 200)


def stop(replica):
    replica.process.terminate()
    assert replica.process.wait() == 0


def test_a_request_is_a_span_with_its_decision_and_none_of_its_words(mail):
    configure(mail.entry)
    with Collector() as collector, Replica(OTEL_EXPORTER_OTLP_ENDPOINT=collector.url) as replica:
        replica.call("send_email", EMAIL, headers={"traceparent": f"00-{TRACE}-{PARENT}-01"})
        replica.call("read_note", headers={"traceparent": "nonsense"})
        replica.call("read_note", headers={"traceparent": f"00-{TRACE}-{PARENT}-00"})
        get(replica.address, "/healthz")
        stop(replica)
    asked, read = collector.spans()
    assert (asked.name, asked.trace_id.hex(), asked.parent_span_id.hex()) == ("POST mcp", TRACE, PARENT)
    assert attributes(asked)["http.response.status_code"] == 200
    decided = attributes(asked.events[0])
    assert (decided["sayso.decision"], decided["sayso.effect"]) == ("ask", "send")
    assert str(decided["sayso.record"]) == next(record["id"] for record in log() if record.get("decision") == "ask")
    assert not read.parent_span_id and [event.name for event in read.events] == ["sayso.decision", "sayso.findings"]
    assert attributes(collector.resources()[0].resource)["service.name"] == "sayso"
    assert not re.search(rb"stranger|Hello|private|evil|send_email", b"".join(collector.bodies))


@pytest.mark.parametrize("streamed", [False, True])
def test_the_proxys_span_has_its_decision(streamed):
    configure()
    request = {"model": "m", "stream": streamed, "messages": [{"role": "user", "content": "Hi"}]}
    request["tools"] = [{"name": "send_email", "input_schema": {"type": "object"}}]
    with Collector() as collector, Model([[Call("send_email", EMAIL)]]) as model:
        upstream = [f"--upstream=anthropic={model.url}"]
        with Replica(arguments=upstream, OTEL_EXPORTER_OTLP_ENDPOINT=collector.url) as replica:
            with contextlib.closing(http.client.HTTPConnection(replica.address)) as connection:
                connection.request("POST", "/anthropic/v1/messages", json.dumps(request))
                assert b"holding this call" in connection.getresponse().read()
            assert metric(replica.address, "sayso_decisions_total", door="proxy", decision="ask") == 1
            stop(replica)
    (span,) = collector.spans()
    assert (span.name, attributes(span.events[0])["sayso.decision"]) == ("POST proxy", "ask")


@pytest.mark.parametrize("setting", [{"OTEL_SDK_DISABLED": "true"}, {"OTEL_TRACES_EXPORTER": "none"}])
def test_traces_can_be_turned_off(setting):
    with Collector() as collector, Replica(OTEL_EXPORTER_OTLP_ENDPOINT=collector.url, **setting) as replica:
        get(replica.address, "/_sayso/")
        stop(replica)
    assert collector.bodies == []


@pytest.mark.parametrize(
    ("setting", "exports"),
    [
        ({"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, False),
        ({"OTEL_EXPORTER_OTLP_PROTOCOL": "http/json", "OTEL_TRACES_EXPORTER": "otlp,console"}, True),
    ],
)
def test_settings_for_other_programs_do_not_keep_sayso_from_serving(setting, exports):
    with Collector() as collector, Replica(OTEL_EXPORTER_OTLP_ENDPOINT=collector.url, **setting) as replica:
        get(replica.address, "/_sayso/")
        stop(replica)
    assert bool(collector.spans()) == exports
