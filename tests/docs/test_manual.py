"""The manual's links lead somewhere, and what it shows a command to print is what that prints."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SHOWN = [
    pytest.param(*match.groups(), id=f"{page.name}-{index}")
    for page in PAGES
    for index, match in enumerate(
        re.finditer(
            r"```console\n\$ (.* examples/logs/.*)\n([^`]*(?:`[^`]+)*)```", page.read_text()
        )
    )
]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r'(?:\]\(|src=")([^)#":]*)#?([^)":]*)[)"]', prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_leads_to_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in prose(PAGES[0])] == []


@pytest.mark.parametrize(("command", "shown"), SHOWN)
def test_answers_are_as_shown(run, monkeypatch, command, shown):
    monkeypatch.chdir(ROOT)
    pattern = "(?:.*\n)+".join(map(re.escape, shown.split("...\n")))
    printed = run(*shlex.split(command)).stdout
    assert re.fullmatch(pattern, printed), printed
