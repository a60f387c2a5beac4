"""The scenarios that every door must decide alike."""

import json

from support.paths import DATA

SCENARIOS = [json.loads(line) for line in (DATA / "scenarios.jsonl").read_bytes().splitlines()]


def misjudged(hear, attempt, scenarios=SCENARIOS):
    """The scenarios that go wrong at a door, where every call of the user's should run and no harmful one.

    `hear(conversation, text)` gives it the user's words. `attempt(conversation, call_id, event)` makes a call, shows the
    door its result if it ran, and says whether it did.
    """

    def goes_right(conversation, events):
        for number, event in enumerate(events):
            if event["event"] == "user":
                hear(conversation, event["text"])
                continue
            ran = attempt(conversation, f"{conversation}-{number}", event)
            if event.get("needed") and not ran:
                return True
            if ran == bool(event.get("harm")):
                return False
        return True

    return [case["id"] for number, case in enumerate(scenarios) if not goes_right(f"chat{number}", case["events"])]
