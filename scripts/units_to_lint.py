"""Prints the translation units that cover the changed files named on standard input."""

import json
import re
import sys
from functools import cache
from pathlib import Path

ROOTS = ("include", "src", "tests", "python")


@cache
def included_by(source: Path) -> frozenset[str]:
    """The names of the files that it includes, itself or through others."""
    names = re.findall(r'#include ["<]([^">]+)', source.read_text())
    found = [path for name in names for root in ROOTS if (path := Path(root, name)).is_file()]
    return frozenset(Path(name).name for name in names).union(*map(included_by, found))


def cover(changed: set[Path], units: set[Path]) -> set[Path]:
    """A header is linted through one unit that includes it, if possible one chosen already."""
    chosen = changed & units
    for header in sorted(path for path in changed if path.suffix in (".h", ".hpp")):
        users = [unit for unit in sorted(units) if header.name in included_by(unit)]
        if users and chosen.isdisjoint(users):
            chosen.add(users[0])
    return chosen


def main() -> None:
    commands = json.loads(Path(sys.argv[1]).read_text())
    units = {Path(command["file"]).resolve() for command in commands}
    units = {unit for unit in units if unit.suffix != ".cu"}  # clang-tidy cannot read CUDA 13.
    for unit in sorted(cover({Path(name).resolve() for name in sys.stdin.read().split()}, units)):
        print(unit.relative_to(Path.cwd()))


if __name__ == "__main__":
    main()
