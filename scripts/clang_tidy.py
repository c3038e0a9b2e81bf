"""Prints the translation units that cover the changed files named on standard input."""

import json
import re
import sys
from functools import cache
from pathlib import Path

ROOTS = ("include", "src", "tests", "python")


@cache
def included_by(source: Path) -> frozenset[Path]:
    """The project's files that it includes, itself or through others."""
    names = re.findall(r'#include ["<]([^">]+)', source.read_text())
    places = (Path(root, name) for name in names for root in (source.parent, *ROOTS))
    found = frozenset(path.resolve() for path in places if path.is_file())
    return found.union(*map(included_by, found))


def cover(changed: set[Path], units: set[Path]) -> set[Path]:
    """A header is linted through one unit that includes it, if possible one chosen already."""
    chosen = changed & units
    for header in sorted(path for path in changed if path.suffix in (".h", ".hpp")):
        users = [unit for unit in sorted(units) if header in included_by(unit)]
        if users and chosen.isdisjoint(users):
            chosen.add(users[0])
    return chosen


def main() -> None:
    commands = json.loads(Path(sys.argv[1]).read_text())
    units = {Path(command["file"]).resolve() for command in commands}
    # clang-tidy cannot read CUDA 13, and the .cxx files are CMake's.
    units = {unit for unit in units if unit.suffix not in (".cu", ".cxx")}
    for unit in sorted(cover({Path(name).resolve() for name in sys.stdin.read().split()}, units)):
        print(unit.relative_to(Path.cwd()))


if __name__ == "__main__":
    main()
