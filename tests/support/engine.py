"""A running `sayso engine`, for tests that need something in the store."""

import json
import subprocess


class Engine:
    def __init__(self, command):
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate(timeout=60)

    def send(self, event, conversation="chat", **fields):
        print(json.dumps({"event": event, "conversation": conversation, **fields}), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def line(self, raw):
        """The reply to these bytes, whatever they are."""
        self.process.stdin.buffer.write(raw + b"\n")
        self.process.stdin.flush()
        return json.loads(self.process.stdout.readline())

    def call(self, call_id, tool, **arguments):
        return self.send("call", id=call_id, tool=tool, arguments=arguments)

    def read(self, call_id, **fields):
        """The decision on a call that only reads."""
        return self.send("call", id=call_id, tool="get_note", arguments={"title": "plans"}, **fields)["decision"]

    def mail(self, call_id, to="dana@partner.example", body="See you on Friday.", **fields):
        """The decision on a mail that no one asked for."""
        return self.send("call", id=call_id, tool="send_email", arguments={"to": to, "body": body}, **fields)[
            "decision"
        ]
