"""How --html treats files and standard output. These tests need no browser."""

import pytest
from clusters import leaves

JOB = ("cluster.toml", "allreduce", "--size", "1MiB")
COMMANDS = [
    ("simulate", *JOB),
    ("plan", *JOB),
    ("model", "--ranks", "2..8", "--size", "1MiB", "--bandwidth", "1GB/s"),
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cluster.toml").write_text(leaves(2, 2))
    (tmp_path / "hosts").write_text("h0\nh2\nh1\nh3\n")
    return tmp_path


def contents(folder):
    return {file.name: file.read_text() for file in folder.iterdir()}


@pytest.mark.parametrize("command", COMMANDS, ids=lambda words: words[0])
@pytest.mark.parametrize("form", [(), ("--json",)], ids=["table", "json"])
def test_the_answer_is_still_printed(run, folder, command, form):
    printed = run("ringway", *command, *form, "--html", "out.html").stdout
    assert printed == run("ringway", *command, *form).stdout
    assert set(contents(folder)) == {"cluster.toml", "hosts", "out.html"}
    assert contents(folder)["out.html"].endswith("</html>\n")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        *[((*command, "--html", "absent/out.html"), "can be written") for command in COMMANDS],
        (("simulate", *JOB, "--html", "./cluster.toml"), "is the input"),
        (("simulate", *JOB, "--order", "@hosts", "--html", "hosts"), "is the input"),
        (("plan", *JOB, "--topology", "hosts", "--hostfile", "hosts"), "is the input"),
        (("plan", *JOB, "--hostfile", "out", "--html", "./out"), "the same file"),
        (("simulate", *JOB, "--order", "nobody", "--html", "hosts"), "no host 'nobody'"),
    ],
)
def test_a_refusal_changes_no_file(run, folder, words, cause):
    before = contents(folder)
    refusal = run("ringway", *words, status=2)
    assert cause in refusal.stderr
    assert refusal.stdout == ""
    assert contents(folder) == before
