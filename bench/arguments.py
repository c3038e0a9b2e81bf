"""The parts of the command line that all experiments have in common."""

import argparse
import sys
from pathlib import Path
from typing import Any

from lab import why_no_hosts

ROOT = Path(__file__).parents[1]


class Help(argparse.RawDescriptionHelpFormatter):
    """Keeps the paragraphs of the description, and shows each default that is a plain value."""

    def _get_help_string(self, action: argparse.Action) -> Any:
        is_shown = type(action.default) in (int, float, str) and action.default != argparse.SUPPRESS
        return f"{action.help} (default: %(default)s)" if is_shown else action.help


def new_parser(command: str, description: str | None) -> argparse.ArgumentParser:
    """Returns a parser with two hidden options, by which the scripts pass their folders."""
    parser = argparse.ArgumentParser(
        f"scripts/{command}", description=description, formatter_class=Help
    )
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--cache", type=Path, required=True, help=argparse.SUPPRESS)
    return parser


def require_hosts() -> None:
    """Exits with the reason if this process cannot make namespace hosts."""
    if why := why_no_hosts():
        sys.exit(why)
