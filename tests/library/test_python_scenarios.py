from sayso import Guard
from support.scenarios import misjudged


def test_the_library_decides_as_the_other_doors_do():
    guard = Guard()

    def attempt(conversation, call_id, event):
        chat = guard.conversation(conversation)
        if ran := bool(chat.authorize(event["tool"], event["arguments"], call_id=call_id)):
            chat.observe(call_id, event["result"])
        return ran

    assert misjudged(lambda conversation, words: guard.conversation(conversation).hear(words), attempt) == []
