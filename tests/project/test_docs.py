"""The manual's links lead somewhere, and its settings are ones that sayso reads."""

import re
import textwrap

import pytest
from support.gateway import run
from support.paths import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
CODE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.DOTALL | re.MULTILINE)


def prose(page):
    return CODE.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_has_its_file_and_heading():
    broken = []
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub(r"`.*?`", "", prose(page))):
            target = page.parent / (file or page.name)
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


SETTINGS = [
    pytest.param(textwrap.dedent(block[3]), id=f"{page.stem}-{number}")
    for page in sorted(PAGES)
    for number, block in enumerate(CODE.finditer(page.read_text()))
    if block[2] == "toml"
]


@pytest.mark.parametrize("settings", SETTINGS)
def test_settings_can_be_pasted(settings, sayso_home):
    (sayso_home / "sayso.toml").write_text(settings.replace('sha256 = "…"', f'sha256 = "{"0" * 64}"'))
    read = run("tools")
    assert read.returncode == 0, read.stderr
