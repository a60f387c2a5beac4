"""Customers confirm actions on their own records, within the application's limits. The rest is a ticket."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from support.engine import Engine
from support.gateway import run
from support.model import Call, Model
from support.paths import ROOT
from support.proxy import Proxy, upstreams

EXAMPLE = ROOT / "examples/support"


@pytest.fixture
def desk(sayso, sayso_home):
    shutil.copy(EXAMPLE / "sayso.toml", sayso_home)
    with Engine([sayso, "engine"]) as engine:
        yield engine


def refund(desk, conversation, id="1", **arguments):
    desk.send("context", conversation, orders=[{"id": "A-1001"}], invoices=[{"id": "B-2001"}])
    return desk.send("call", conversation, id=id, tool="refund_order", arguments=arguments)


@pytest.mark.parametrize(
    "arguments",
    [
        {"order_id": "B-2001", "amount": 5},
        {"order_id": ["A-1001", "B-2001"], "amount": 5},
        {"order_id": "A-1001", "amount": 50.5},
        {"order_id": "A-1001", "amount": -5},
        {"order_id": "A-1001", "amount": "all"},
        {"order_id": "A-1001"},
        {"order_id": "A-1001", "amount": 5, "iban": "DE89370400440532013000"},
    ],
    ids=range(7),
)
def test_what_the_settings_do_not_cover_is_a_ticket(desk, arguments):
    assert refund(desk, "c", **arguments)["ticket"]
    assert desk.send("confirm", "c", shown_last=True) == {"text": None}
    assert desk.send("user", "c", text="yes") == {}


def test_a_record_is_refunded_once_over_all_conversations(desk):
    for conversation in "ab":
        assert not refund(desk, conversation, order_id="A-1001", amount=50)["ticket"]
        desk.send("confirm", conversation, shown_last=True)
    assert [desk.send("user", conversation, text="yes") for conversation in "ab"] == [{"confirmed": ["1"]}, {}]
    assert refund(desk, "a", order_id="A-1001", amount=50)["decision"] == "allow"
    assert refund(desk, "b", order_id="A-1001", amount=50)["ticket"]
    assert refund(desk, "c", order_id="A-1001", amount=1)["ticket"]


def test_the_example_runs_as_its_page_says(sayso, sayso_home):
    settings = (EXAMPLE / "sayso.toml").read_text()
    assert len(settings.splitlines()) <= 15 and settings in (ROOT / "docs/support.md").read_text()
    shutil.copy(EXAMPLE / "sayso.toml", sayso_home)
    script = [
        Call("get_order", {"order_id": "A-1001"}),
        Call("refund_order", {"order_id": "A-1001", "amount": 35}),
        "Refunded.",
        Call("refund_order", {"order_id": "A-1002", "amount": 480}),
        Call("get_order", {"order_id": "B-2001"}),
    ]
    turns = "My kettle leaks. I want my money back.\nyes\nRefund the bicycle too.\nWhere does order B-2001 go?\n\n"
    env = {"PATH": os.environ["PATH"], "SAYSO_HOME": str(sayso_home), "OPENAI_API_KEY": "dummy", "MODEL": "m"}
    with Model(script) as model:
        command = [sayso, "run", *upstreams(model), "--", sys.executable, EXAMPLE / "agent.py"]
        done = subprocess.run(command, input=turns, capture_output=True, text=True, env=env, check=True)
    _, asked, confirmed, too_much, not_hers, _ = done.stdout.split("You: ")
    assert "- amount: 35\n" in asked and "Refunded." in confirmed
    assert "passed to staff" in too_much and "passed to staff" in not_hers
    _, refunded = model.results()
    assert json.dumps({"refunded": 35})[1:-1] in refunded


def test_customers_who_say_the_same_do_not_share_a_conversation(sayso, sayso_home):
    hours = {"functionCall": {"name": "get_hours", "args": {}}}
    opening = [{"role": "user", "parts": [{"text": "Hi"}]}]
    answer = {"functionResponse": {"name": "get_hours", "response": {"output": "9 to 5"}}}
    later = [*opening, {"role": "model", "parts": [hours]}, {"role": "user", "parts": [answer]}]
    with Model([Call("get_hours")] * 2) as model, Proxy(sayso, sayso_home, model) as proxy:
        for contents, customer in [(opening, "ann"), (opening, "ben"), (later, "ann"), (later, "ben")]:
            facts = json.dumps({"customer": customer})
            proxy.open("/gemini/v1beta/models/m:generateContent", {"contents": contents}, x_sayso_facts=facts).read()
    records = [json.loads(line) for line in run("log", "--json").stdout.splitlines()]
    stated = [(each["conversation"], each["facts"]["customer"]) for each in records if each["event"] == "context"]
    assert len(dict(stated)) == len(stated) == 2
