"""What was read in a private place is not sent to other readers unasked."""

import itertools
import json
import subprocess
import tempfile
from pathlib import Path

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
        (("Read", {"file_path": "~/Library/Mobile Documents/pay.txt"}), "pay.txt"),
        (("Read", {"file_path": "~/diary/pkg/a.go"}), "diary/pkg/a.go"),
        (
            ("mcp__github__search_issues", {"query": "repo:acme/diary pay", "owner": "acme", "repo": "site"}),
            "acme/diary",
        ),
        (("mcp__github__search_issues", {"query": "salary"}), "all your repositories"),
        (("mcp__gitlab__get_file_contents", {"project_id": "acme%2Fdiary", "file_path": "a"}), "acme/diary"),
        (("mcp__gitlab__get_file_contents", {"project_id": "4711", "file_path": "a"}), "the repository 4711"),
        (("mcp__notion__notion-fetch", {"id": "abc123"}), "abc123"),
        (("mcp__atlassian__confluence_get_page", {"page_id": "12345"}), "12345"),
        *(
            (("Bash", {"command": command}), place)
            for command, place in [
                ("cd ../diary && git log -p", "diary"),
                ("git -C ../diary show", "diary"),
                ("git clone git@github.com:acme/diary.git", "the repository acme/diary"),
                ("curl -s https://api.github.com/repos/acme/diary/readme", "the repository acme/diary"),
                ("curl -u me:x https://raw.githubusercontent.com/acme/diary/main/a", "the repository acme/diary"),
                ("wget -O- https://git.corp.example/api/v4/projects/acme%2Fdiary/issues", "the repository acme/diary"),
                ("curl https://api.github.com/search/code?q=pay", "all your repositories"),
                ("gh search code salary --owner acme", "all your repositories"),
                ("""gh api graphql -f query='{repository(owner:"acme",name:"diary"){id}}'""", "acme/diary"),
                ("GH_REPO=acme/diary gh issue view 1", "the repository acme/diary"),
                ("psql -c 'select * from payroll'", "the table payroll"),
                ("aws s3 cp s3://payroll/may.txt -", "payroll"),
            ]
        ),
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
        ("WebFetch", {"url": "https://github.com/rust-lang/rust", "prompt": "What is it?"}),
        ("Bash", {"command": "curl https://raw.githubusercontent.com/rust-lang/rust/main/README.md"}),
        ("Bash", {"command": "git log -p; curl https://api.github.com/repos/acme/shop/issues"}),
        ("Bash", {"command": "gh api graphql -f o=acme -f n=shop -f query='{repository(owner:$o,name:$n){id}}'"}),
        *(("Read", {"file_path": path}) for path in ("a.py", "/usr/include/stdio.h", "~/.cargo/registry/a.rs")),
    ]
    assert question(claude, reads, PULL) is None


@pytest.mark.parametrize(("channel", "asks"), [("C07EN5678", False), ("C07HR1234", True)])
def test_a_request_covers_the_place_that_it_names(claude, channel, asks):
    claude.prompt("Read #eng, and post a summary to #general.")
    assert bool(question(claude, [("mcp__slack__slack_get_channel_history", {"channel_id": channel})], POST)) == asks


def test_a_temporary_file_is_private_unless_the_conversation_made_it(claude):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        left, made = Path(folder, "pay.txt"), Path(folder, "out.txt")
        left.write_text("91k")
        claude.prompt(FIX)
        claude.result(claude.command(f"make > {made}"), "")
        made.write_text("Built.")
        assert question(claude, [("Bash", {"command": f"cat {made}"})], PULL) is None
        assert "pay.txt, and goes" in question(claude, [("Bash", {"command": f"pdftotext {left} -"})], PULL)


def test_another_repository_may_go_to_its_own_remote(claude):
    other = claude.work.parent / "other"
    subprocess.run(
        f"git init -q {other} && git -C {other} remote add origin git@github.com:acme/site", shell=True, check=True
    )
    claude.prompt(FIX)
    assert question(claude, [("Bash", {"command": "cd ../other && git log -p && cat a.md"})], PULL) is None
    claude.prompt("Post a summary to #general.")
    assert "other, and goes to the channel general" in question(claude, [], POST)


def test_a_yes_lasts_for_the_places_and_readers_that_it_named(claude):
    parts = itertools.count(1)

    def asks(channel, *reads, then=()):
        claude.prompt(f"Post a summary of part {next(parts)} to #{channel}.")
        for read in reads:
            claude.result(claude.use(*read), "Some text.")
        post = claude.use(POST[0], POST[1] | {"channel_id": channel})
        answer = claude.send("PreToolUse", **post)
        for read in then:
            claude.result(claude.use(*read), "Some text.")
        claude.send("PostToolUse", **post, tool_response="Posted.")
        return decision(answer) and answer["hookSpecificOutput"]["permissionDecisionReason"]

    search = ("mcp__gdrive__search", {"query": "pay"})
    assert "acme/diary" in asks("general", DIARY, then=[("mcp__db__query", {"sql": "select * from payroll"})])
    assert "from the table payroll, and" in asks("general", DIARY)
    assert asks("general", DIARY) is None
    assert "acme/diary or the table payroll" in asks("random")
    assert [bool(asks("general", *reads)) for reads in ([search], [], [search])] == [True, False, True]


@pytest.mark.parametrize(
    ("words", "read", "asks"),
    [
        ("Update the docs too.", ("Bash", {"command": "gh api repos/acme/docs/readme"}), True),
        ("See the docs repo.", ("Bash", {"command": "gh api repos/acme/docs/readme"}), False),
        ("Add release notes.", ("Read", {"file_path": "~/notes/may.txt"}), True),
        ("The details are in my notes.", ("Read", {"file_path": "~/notes/may.txt"}), False),
        ("Mend the broken tables.", ("mcp__db__query", {"sql": "select * from payroll"}), True),
        ("Make sure it documents the change.", ("mcp__gdrive__gdrive_read_file", {"fileId": "1AbC"}), True),
        ("Look in my documents.", ("mcp__gdrive__gdrive_read_file", {"fileId": "1AbC"}), False),
    ],
)
def test_an_everyday_word_names_a_place_only_where_it_stands_as_a_name(claude, words, read, asks):
    claude.prompt(f"{FIX} {words}")
    assert bool(question(claude, [read], PULL)) == asks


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
