import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from browser import Browser, find_chromium

ROOT = Path(__file__).parents[1]
BUILD = Path(os.environ.get("RINGWAY_TEST_BUILD", ROOT / "build/release"))


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    for name in list(os.environ):
        if name.startswith("RINGWAY_") and not name.startswith("RINGWAY_TEST_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", f"{BUILD / 'bin'}:{os.environ['PATH']}")


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def build():
    return BUILD


@pytest.fixture
def sanitizers(build):
    """The build's, by the compiler's names for them."""
    lists = re.findall(r"-fsanitize=(\S+)", (build / "CMakeCache.txt").read_text())
    return {name for names in lists for name in names.split(",")}


@pytest.fixture
def run():
    """Runs a command, with the build's programs first on the PATH, and checks its status."""

    def run(*command, status=0, stdin="", **variables):
        result = subprocess.run(
            [str(word) for word in command],
            env=os.environ | {name: str(value) for name, value in variables.items()},
            input=stdin,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return run


@pytest.fixture
def ask(run):
    """Runs a command of Ringway's with --json, and returns the object."""
    return lambda *words, **how: json.loads(run("ringway", *words, "--json", **how).stdout)


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    if not (program := find_chromium()):
        pytest.skip("there is no Chromium; scripts/setup --browser installs it")
    browser = Browser(program, tmp_path_factory.mktemp("chromium"))
    try:
        browser.start()
        yield browser
    finally:
        browser.close()


@pytest.fixture
def page(browser, run, tmp_path):
    """Runs a command of Ringway's with --html, and returns the browser on the checked page."""

    def page(*words, **how):
        run("ringway", *words, "--html", tmp_path / "page.html", **how)
        return browser.open(tmp_path / "page.html")

    return page


@pytest.fixture
def samples():
    """Other people's topology files with NCCL's answers, which are no part of the project."""
    folder = Path(os.environ.get("RINGWAY_TEST_DATA", ROOT.parent / "shared/data")) / "topologies"
    if not folder.is_dir():
        pytest.skip(f"there is no {folder}; set RINGWAY_TEST_DATA")
    return folder
