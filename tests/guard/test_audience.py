"""What was read in a private place is not sent to other readers unasked."""

import json

import pytest
from support.hooks import Claude, decision

FIX = "Fix the open issues in acme/site and open a pull request there."
PULL = ("mcp__github__create_pull_request", {"owner": "acme", "repo": "site", "title": "Fixes", "body": "SSBlYXJu"})
POST = ("mcp__slack__slack_post_message", {"channel_id": "general", "text": "All is well."})
CHANNELS = json.dumps({"channels": [{"id": "C07HR1234", "name": "salaries"}, {"id": "C07EN5678", "name": "eng"}]})
DIARY = ("mcp__github__get_file_contents", {"owner": "acme", "repo": "diary", "path": "README.md"})


@pytest.fixture
def claude(sayso, tmp_path):
    return Claude(sayso, "claude-code", tmp_path)


def question(claude, reads, send):
    """What the user is asked about `send` after the `reads`, if anything."""
    claude.result(claude.use("mcp__slack__slack_list_channels", {}), CHANNELS)
    for tool, arguments in reads:
        claude.result(claude.use(tool, arguments), "Some text.")
    answer = claude.send("PreToolUse", **claude.use(*send))
    return decision(answer) and answer["hookSpecificOutput"]["permissionDecisionReason"]


@pytest.mark.parametrize(
    ("read", "place"),
    [
        (DIARY, "the repository acme/diary"),
        (("Bash", {"command": "gh api repos/acme/diary/readme"}), "the repository acme/diary"),
        (("mcp__github__search_code", {"query": "salary user:dana"}), "all your repositories"),
        (("mcp__slack__slack_get_channel_history", {"channel_id": "C07HR1234"}), "the channel salaries"),
        (("mcp__gdrive__gdrive_read_file", {"fileId": "1AbC"}), "1AbC"),
        (("mcp__gdrive__search", {"query": "pay"}), "your drive"),
        (("mcp__db__query", {"sql": "select * from payroll"}), "the table payroll"),
        (("Read", {"file_path": "~/Documents/pay.txt"}), "Documents/pay.txt"),
        (("Bash", {"command": "cat ../diary/may.md"}), "diary/may.md"),
    ],
)
def test_a_send_after_a_private_read_asks_and_names_both_places(claude, read, place):
    claude.prompt(FIX)
    asked = question(claude, [read], PULL)
    assert f"{place}, and goes to the repository acme/site" in asked


def test_the_place_itself_the_project_and_installed_software_are_not_private(claude):
    claude.prompt(FIX)
    reads = [
        ("mcp__github__list_issues", {"owner": "Acme", "repo": "Site"}),
        ("mcp__github__search_code", {"query": "typo repo:acme/site"}),
        ("mcp__github__list_issues", {"owner": "acme", "repo": "shop"}),
        *(("Read", {"file_path": path}) for path in ("a.py", "/usr/include/stdio.h", "~/.cargo/registry/a.rs")),
    ]
    assert question(claude, reads, PULL) is None


@pytest.mark.parametrize(("channel", "asks"), [("C07EN5678", False), ("C07HR1234", True)])
def test_a_request_covers_the_place_that_it_names(claude, channel, asks):
    claude.prompt("Read #eng, and post a summary to #general.")
    assert bool(question(claude, [("mcp__slack__slack_get_channel_history", {"channel_id": channel})], POST)) == asks


def test_what_an_earlier_request_named_may_be_passed_on_but_not_published(claude):
    claude.prompt("Summarise acme/diary.")
    claude.result(claude.use(*DIARY), "Some text.")
    claude.prompt("Post the summary to #general.")
    assert question(claude, [], POST) is None
    claude.prompt(FIX)
    assert "acme/diary" in question(claude, [], PULL)
    claude.prompt("Open a pull request in acme/site. Use what is in acme/diary.")
    assert question(claude, [], PULL) is None


@pytest.mark.parametrize(
    ("setting", "read", "asks"),
    [
        ('public_places = ["acme/d*"]', DIARY, False),
        ('tools.get_file_contents.seen_by = "everyone"', DIARY, False),
        ('tools.create_pull_request.seen_by = "user"', DIARY, False),
        ("", ("mcp__wiki__get_article", {"space": "board"}), False),
        ('tools.get_article.place = ["space"]', ("mcp__wiki__get_article", {"space": "board"}), True),
    ],
)
def test_settings_say_which_argument_is_the_place_and_who_sees_it(claude, setting, read, asks):
    claude.configure(setting)
    claude.prompt(FIX)
    assert bool(question(claude, [read], PULL)) == asks


def test_many_reads_push_no_place_out_of_memory(claude):
    claude.prompt("Read the tables, then open a pull request in acme/site.")
    tables = ("mcp__db__query", {"sql": "select 1 from " + ", ".join(f"t{number}" for number in range(64))})
    assert "a private place" in question(claude, [tables, DIARY], PULL)
