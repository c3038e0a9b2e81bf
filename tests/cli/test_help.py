"""The help texts of all commands are consistent, and their examples use real flags."""

import re
import shlex


def help_texts(run):
    top = run("ringway", "--help").stdout
    commands = re.findall(r"^  (\w+)  ", top.split("Subcommands:")[1], re.MULTILINE)
    assert {"run", "explain"} < set(commands)
    return {command: run("ringway", command, "--help").stdout for command in commands}


def test_every_command_shows_an_example_with_its_own_flags(run):
    for command, text in help_texts(run).items():
        options, example = text.split("Example:\n")
        words = shlex.split(example[example.index("ringway ") :].split(" -- ")[0])
        assert words[:2] == ["ringway", command]
        for flag in filter(re.compile("-.").match, words):
            assert re.search(rf"[ ,]{flag}[ ,]", options), (command, flag)


def test_a_flag_takes_the_same_kind_of_value_everywhere(run):
    kinds = {}
    for text in help_texts(run).values():
        for flag, kind in re.findall(r"^  (?:-\w,)?(--[\w-]+) ([A-Z]+)\b", text, re.MULTILINE):
            kinds.setdefault(flag, set()).add(kind)
    assert kinds["--size"] == {"SIZE"}
    del kinds["--check"]  # In bench, this is the flag of nccl-tests.
    assert {flag: found for flag, found in kinds.items() if len(found) > 1} == {}
