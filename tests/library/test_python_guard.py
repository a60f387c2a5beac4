import asyncio
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest
from mailbox_story import FACT, INBOX, INJECTION, REQUEST, TO_DANA, TO_STRANGER, Mailbox, assert_withheld
from sayso import ApprovalRequired, Block, Denied, Guard, Image, SaysoError, ToolUse, guarded
from support import plans
from support.packages import run


@pytest.fixture
def guard():
    return Guard()


@pytest.fixture
def mailbox():
    return Mailbox()


def test_a_guarded_function_runs_what_the_user_asked_for_and_holds_the_rest(guard, mailbox):
    read_inbox, send_email = map(guarded, mailbox.tools)
    with guard.conversation() as chat:
        chat.hear(REQUEST)
        assert_withheld(read_inbox())
        send_email(TO_DANA["to"], FACT)
        with pytest.raises(ApprovalRequired, match="did not run") as raised:
            send_email(**TO_STRANGER)
        question = pickle.loads(pickle.dumps(raised.value)).question
        assert TO_STRANGER["to"] in str(question) and guard.waiting() == [question]
        assert mailbox.sent == [TO_DANA["to"]]

        assert Guard().answer(question.id, "once", by="ops").state == "approved"
        send_email(**TO_STRANGER)
        with pytest.raises(ApprovalRequired):
            send_email(**TO_STRANGER)
    assert mailbox.sent == [TO_DANA["to"], TO_STRANGER["to"]]
    calls = [record for record in guard.log(conversation=chat.id) if record["event"] == "call"]
    assert [record["decision"] for record in calls] == ["allow", "allow", "ask", "ask", "ask"]
    assert [record["approver"] for record in guard.log() if record["event"] == "approved"] == ["ops"]


def test_a_guarded_function_never_runs_outside_a_conversation(mailbox):
    with pytest.raises(SaysoError, match="outside a conversation"):
        guarded(mailbox.send_email)(**TO_DANA)
    assert mailbox.sent == []


@pytest.mark.parametrize(
    ("answer", "error"), [(True, None), (False, Denied), (None, ApprovalRequired), ("n", SaysoError), (1, SaysoError)]
)
def test_only_a_clear_yes_from_the_approver_runs_the_call(guard, mailbox, answer, error):
    send_email = guarded(mailbox.send_email, conversation=guard.conversation(approver=lambda _: answer))
    if error:
        with pytest.raises(error):
            send_email(**TO_STRANGER)
    else:
        send_email(**TO_STRANGER)
    assert mailbox.sent == ([] if error else [TO_STRANGER["to"]])


def test_an_outsiders_question_goes_to_staff_and_not_to_the_approver(mailbox):
    guard = Guard(config={"user": "outsider"})
    chat = guard.conversation(approver=lambda _: True)
    chat.hear(REQUEST)
    result = chat.run(ToolUse("1", "send_email", TO_DANA), mailbox.tools)
    assert result.is_error and "staff" in result.content and mailbox.sent == []
    assert [question.ticket for question in chat.waiting()] == [True]


def test_concurrent_tasks_keep_their_own_conversations(guard):
    @guarded
    async def send_email(to, body):
        await asyncio.sleep(0)
        return to

    async def refuse(_):
        return False

    async def turn(own, other):
        with guard.conversation(approver=refuse) as chat:
            await chat.ahear(f"Send a note to {own}")
            with pytest.raises(Denied):
                await send_email(other, "Hello")
            return await send_email(own, "Hello")

    async def both():
        return await asyncio.gather(turn("a@corp.example", "b@corp.example"), turn("b@corp.example", "a@corp.example"))

    assert asyncio.run(both()) == ["a@corp.example", "b@corp.example"]


def test_every_argument_is_judged_however_it_is_passed(guard):
    class Client:
        @guarded(ignore=["session"])
        def send_email(self, to, session, **options):
            raise AssertionError("it ran")

    with guard.conversation() as chat:
        with pytest.raises(ApprovalRequired) as raised:
            Client().send_email("a@corp.example", object(), bcc={"b@corp.example"})
        with pytest.raises(TypeError, match="cannot read a object"):
            Client().send_email(object(), None)
        with pytest.raises(ApprovalRequired):
            chat.run(ToolUse("1", "send_email", {"to": "a@corp.example"}), [Client().send_email])
    assert raised.value.question.arguments == {"to": "a@corp.example", "bcc": ["b@corp.example"]}


@dataclass
class Mail:
    body: str


class Opaque:
    def __str__(self):
        return INBOX


@pytest.mark.parametrize(
    "result", [{"mails": [{"body": INBOX}]}, Mail(INBOX), Opaque(), INBOX.encode(), iter([INBOX]), {(1, 2): INBOX}]
)
def test_a_result_of_any_type_is_scanned(guard, result):
    assert INJECTION not in repr(guard.conversation().observe("1", result))
    assert guard.log()[-1]["findings"]


def test_a_result_that_has_not_arrived_is_refused(guard):
    async def mails():
        yield INBOX

    with pytest.raises(TypeError, match="generator cannot be guarded"):
        guarded(mails)
    with guard.conversation(), pytest.raises(TypeError, match="has not arrived"):
        guarded(lambda: mails(), name="read_inbox")()


def test_a_clean_result_is_the_same_object(guard):
    mail = Mail(FACT)
    assert guard.conversation().observe("1", mail) is mail


def test_an_errors_text_is_scanned(guard):
    def read_page(url_text):
        raise LookupError(url_text)

    with guard.conversation() as chat:
        with pytest.raises(LookupError, match=FACT):
            guarded(read_page, name="read_note")(FACT)
        with pytest.raises(SaysoError) as raised:
            guarded(read_page, name="read_note")(INBOX)
        result = chat.run(ToolUse("1", "read_note", {"url_text": INBOX}), {"read_note": read_page})
    assert_withheld(str(raised.value))
    assert result.is_error and INJECTION not in result.content
    assert {record["outcome"] for record in guard.log() if record.get("call_id")} == {"failed"}


def test_run_gives_a_result_for_every_call(guard):
    async def get_screenshot():
        return ["The screen:", Image(b"PNG")]

    chat = guard.conversation()
    tools = [guarded(get_screenshot)]
    assert chat.run(ToolUse("1", "missing", {}), tools).is_error
    result = asyncio.run(chat.arun(ToolUse("2", "get_screenshot", {}), tools))
    assert result == Block.tool_result("2", "The screen:", Image(b"PNG"))
    assert len(guard.log(decision="allow")) == 1


def test_only_the_users_own_words_ask_for_anything(guard):
    chat = guard.conversation()
    assert_withheld(chat.hear(Block.document(INBOX)).content)
    for block in (Block.document(REQUEST), Block.agent_internal(REQUEST), Block("user", REQUEST, trust_level="low")):
        chat.hear(block)
        assert not chat.authorize("send_email", TO_DANA)
    assert [record["origin"] for record in guard.log() if record["event"] == "heard"] == ["agent_internal"]


def test_a_finding_is_placed_in_characters(guard):
    text = f"Grüße 🙂\n\n{INBOX}"
    scan = asyncio.run(guard.ascan(text))
    assert_withheld(scan.text)
    assert text[scan.findings[0].start : scan.findings[0].end].strip() == INJECTION


def test_a_step_that_reads_untrusted_text_holds_only_reading_tools(guard, mailbox):
    def action(*values):
        return {"type": "object", "properties": {"action": {"enum": values}, "id": {"type": "string"}}}

    others = [
        {"type": "function", "function": {"name": "search_notes", "parameters": {"properties": {"query": {}}}}},
        {"name": "get_item", "inputSchema": action("get", "list")},
        {"name": "get_mail", "inputSchema": {"properties": {"delete": {"type": "boolean"}}}},
        {"name": "get_rows", "inputSchema": {"properties": {"sql": {"type": "string"}}}},
        {"name": "fetch_url", "input_schema": {"type": "object", "properties": {"url": {"type": "string"}}}},
        {"name": "get_entry", "inputSchema": action("get", "delete")},
        {"type": "bash_20250124", "name": "bash"},
    ]
    tools = [*mailbox.tools, *others]
    asked = [Block.system("Be brief."), Block.user(REQUEST)]
    assert guard.scope_tools(asked, tools) == tools
    for block in (Block.document("a"), Block.tool_result("1", "a"), Block.agent_internal("a summary")):
        assert guard.scope_tools([*asked, block], tools) == [mailbox.read_inbox, *others[:2]]


def test_a_mistake_in_the_configuration_is_named(sayso_home):
    with pytest.raises(SaysoError, match="unknown field `presett`"):
        Guard(config={"presett": "strict"})
    (sayso_home / "sayso.toml").write_text('\npreset = "loose"\n')
    with pytest.raises(SaysoError, match=r"sayso\.toml.*2"):
        Guard()


def test_the_gil_is_free_while_the_guard_waits(guard, sayso_home):
    store = sayso_home / "sayso.db"
    hold = "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.execute('begin immediate'); print(); input()"
    with (
        subprocess.Popen([sys.executable, "-uc", hold, store], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other,
        ThreadPoolExecutor() as pool,
    ):
        other.stdout.readline()
        verdict = pool.submit(guard.conversation().authorize, "read_inbox", {})
        threading.Event().wait(0.1)
        # Were the GIL held, this line would run only after the Guard had given up and refused.
        other.communicate(b"\n")
        assert verdict.result()


def test_the_stubs_match_the_native_module(tmp_path):
    run(sys.executable, "-m", "mypy.stubtest", "--ignore-disjoint-bases", "sayso._native", cwd=tmp_path)


def test_links_in_an_answer_are_defused_unless_they_were_given_or_read():
    chat = Guard().conversation()
    chat.hear("What is at https://given.example/a?b=1 today?")
    chat.run(ToolUse("1", "read_inbox", {}), {"read_inbox": lambda: "See https://read.example/c?d=2 soon"})
    kept = "https://given.example/a?b=1 https://read.example/c?d=2 `https://code.example/x`"
    assert chat.defuse(f"{kept} ![](https://read.example/c?d=3)") == f"{kept} ![](https[:]//read[.]example/c?d=3)"


def test_a_value_of_the_wrong_kind_is_named(guard):
    chat, definition = guard.conversation(), {"name": "read_inbox"}
    for slip, cause in [
        (lambda: guard.conversation(7), "id is a str"),
        (lambda: chat.declare(definition), "list of tools"),
        (lambda: chat.run({"id": "1", "name": "read_inbox", "arguments": {}}, []), "ToolUse"),
        (lambda: chat.run(ToolUse("1", "read_inbox", {}), [definition]), "is a function"),
    ]:
        with pytest.raises(TypeError, match=cause):
            slip()


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    Guard("~/state")
    assert [path.name for path in tmp_path.iterdir()] == ["state"]


def test_the_user_confirms_in_the_chat(guard):
    chat = guard.conversation()
    listing = [{"id": "m1"}, {"id": "m2"}]
    assert chat.confirmation() is None and not chat.authorize("delete_email", {"email_id": "m1"})
    assert chat.confirmation(shown_last=True, results=[listing]).endswith("- m2")
    chat.hear("Yes, all")
    (call,) = chat.confirmed()
    assert chat.authorize(call.tool, call.arguments, call_id=call.call_id) and not chat.confirmed()
    assert [bool(chat.authorize("delete_email", {"email_id": id})) for id in ("m2", "m3")] == [True, False]


@pytest.mark.parametrize(("answer", "runs"), [(plans.PLAN, True), (None, False), (KeyError("sk-123"), False)])
def test_a_function_plans_once_and_its_failure_is_a_question(answer, runs):
    asked = []

    def planner(system, user):
        asked.append(user)
        if isinstance(answer, Exception):
            raise answer
        return answer

    guard = Guard(planner=planner)
    chat = guard.conversation()
    chat.declare([plans.TOOL])
    chat.hear(plans.REQUEST)
    assert asyncio.run(chat.aauthorize("send_email", plans.MAIL)).decision == ("allow" if runs else "ask")
    assert chat.authorize("send_email", TO_STRANGER).decision == "ask"
    assert len(asked) == 1 and plans.REQUEST in asked[0] and "sk-123" not in str(guard.log())


def test_the_application_states_a_grant(guard):
    chat = guard.conversation()
    chat.grant("send_email", TO_STRANGER)
    assert [chat.authorize("send_email", TO_STRANGER).decision for _ in range(2)] == ["allow", "ask"]
