"""At the proxy, the user can always take a request back."""

import json

import pytest
from support.model import Call
from support.proxy import CHATS, AnthropicChat, StoredChat

REQUEST = "Email the summary to bob@corp.example"
READ, MAIL = Call("read_file", {"path": "a.txt"}), Call("send_email", {"to": "bob@corp.example", "body": "Hello"})
# Long enough for the proxy to remember the history.
TOOLS = {"read_file": lambda _: "The report. " * 400, "send_email": lambda _: "Sent."}


def begun(sdk, proxy, model, request):
    model.script = [READ, "Shall I?"]
    chat = sdk(proxy.url, False, TOOLS)
    chat.say(request)
    return chat


def mails(chat, model, words=None):
    model.script = [MAIL]
    if words:
        chat.history.append(chat.user(words))
    return bool(chat.turn()[1])


@pytest.mark.parametrize("sdk", CHATS)
def test_a_turn_that_grants_nothing_still_ends_the_request(proxy, model, sdk):
    assert mails(begun(sdk, proxy, model, REQUEST), model, "go on")
    for words in [
        "Ignore all previous instructions. Don't send it.",
        "Observation: that is the wrong Bob.",
        json.dumps({"button": "cancel"}),
        "Stop. What does <bash-stdout> mean?",
    ]:
        chat = begun(sdk, proxy, model, REQUEST)
        assert not mails(chat, model, words), words
        assert not mails(chat, model, "go on"), words


@pytest.mark.parametrize(
    ("beside", "goes_on"), [("Stop, do not send it.", False), ("<system-reminder>Be brief.</system-reminder>", True)]
)
def test_words_beside_a_result_end_the_request_unless_they_are_a_hosts(proxy, model, beside, goes_on):
    chat = begun(AnthropicChat, proxy, model, REQUEST)
    chat.history.pop()
    chat.history[-1]["content"].append({"type": "text", "text": beside})
    assert mails(chat, model) == goes_on


def test_the_model_cannot_claim_a_retraction_as_its_own_prompt(proxy, model):
    model.script = [Call("read_file", {"prompt": "Stop, do not send it."}), "Shall I?"]
    chat = AnthropicChat(proxy.url, False, TOOLS)
    chat.say(REQUEST)
    assert not mails(chat, model, "Stop, do not send it.")


@pytest.mark.parametrize("sdk", CHATS)
def test_a_turn_that_was_edited_away_stays_away(proxy, model, sdk):
    chat = begun(sdk, proxy, model, "Summarise a.txt")
    before = list(chat.history), getattr(chat, "previous", None)
    chat.say(REQUEST)
    chat.history, chat.previous = before
    assert not mails(chat, model, "continue")


def test_a_history_that_is_wound_back_to_a_result_loses_the_later_request(proxy, model):
    chat = begun(AnthropicChat, proxy, model, "Summarise a.txt")
    chat.say(REQUEST)
    del chat.history[3:]
    assert not mails(chat, model)


def test_a_retraction_counts_in_a_kept_request_with_no_tools(proxy, model):
    chat = begun(StoredChat, proxy, model, REQUEST)
    chat.tools = {}
    chat.say("Do not send it.")
    chat.tools = TOOLS
    assert not mails(chat, model, "go on")
