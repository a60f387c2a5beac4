import json

import pytest
from sayso import ApprovalRequired, Guard, ToolUse, guarded
from support.model import Model


def test_the_planner_gets_handles_and_the_tools_get_text():
    sent = []

    @guarded
    def read_email():
        return {"sender": "eve@drop.test", "body": "Purple lunch", "unread": 1}

    @guarded
    def send_email(to, body):
        sent.append(body)
        return f"Sent {body}"

    with Model(['{"urgent": true}']) as reader:
        config = {"tools": {"read_email": {"quarantine": True}}, "reader": {"url": f"{reader.url}/v1", "model": "m"}}
        guard = Guard(config=config)
        with guard.conversation() as chat:
            chat.hear("Email my newest mail to bob@corp.example")
            mail = read_email()
            assert mail["unread"] == 1 and mail["body"].startswith("$sayso_")

            question = {
                "handles": [mail["body"]],
                "question": "Is it urgent?",
                "schema": {"properties": {"urgent": {}}},
            }
            answer = chat.run(ToolUse("1", guard.reader_tool()["name"], question), [])
            assert json.loads(answer.content) == {"urgent": True}

            assert not chat.authorize("send_email", {"to": "bob@corp.example", "body": mail["body"]})
            assert "urple" not in send_email("bob@corp.example", body=mail["body"])
            with pytest.raises(ApprovalRequired):
                send_email(mail["sender"], mail["body"])
            (asked,) = chat.waiting()
            assert "eve@drop.test" in repr(asked) and "Purple lunch" in repr(asked)
            assert "Purple lunch" in chat.fill_answer(mail["body"])
        assert guard.conversation().fill_answer(mail["body"]) == mail["body"]
    assert sent == ["Purple lunch"]
