"""The command's answers, for programs and notebooks."""

import html
import json
import os
import subprocess
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

from ringway._errors import Error, InvalidArgument
from ringway._types import Path

COMMAND = os.path.join(os.path.dirname(__file__), "bin", "ringway")
_WRONG_USAGE = 2

Flag: TypeAlias = "Path | float | Sequence[str | float] | None"


@dataclass(frozen=True)
class _Question:
    words: tuple[str, ...]
    stdin: str
    folder: str

    def ask(self, *more: str) -> tuple[str, list[str]]:
        """Returns the standard output, and what the command said beside it."""
        result = subprocess.run(
            [COMMAND, *self.words, *more],
            input=self.stdin,
            cwd=self.folder,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
        remarks = [line.removeprefix("ringway: ") for line in result.stderr.splitlines()]
        if result.returncode != 0:
            kind = InvalidArgument if result.returncode == _WRONG_USAGE else Error
            raise kind("\n".join(remarks) or f"the command ended with status {result.returncode}")
        return result.stdout, remarks


class Answer(dict[str, Any]):
    """The command's JSON object. It shows as the command's text, or in a notebook as its page.

    The command runs once more for each of those, when it is first needed.
    """

    def __init__(self, question: _Question, *outputs: str) -> None:
        self._question = question
        text, remarks = question.ask("--json", *outputs)
        super().__init__(json.loads(text))
        for remark in remarks:
            warnings.warn(remark, stacklevel=4)

    @cached_property
    def text(self) -> str:
        return self._question.ask()[0]

    @cached_property
    def html(self) -> str:
        """A whole page, which needs no other file."""
        with tempfile.TemporaryDirectory() as folder:
            self._question.ask(f"--html={folder}/page.html")
            with open(f"{folder}/page.html", encoding="utf-8") as page:
                return page.read()

    def __repr__(self) -> str:
        return self.text.rstrip()

    def _repr_html_(self) -> str:
        # A page quotes its inputs, so it is kept from the notebook and its kernel.
        return (
            f'<iframe sandbox="allow-scripts" srcdoc="{html.escape(self.html)}" '
            'style="width: 100%; height: 48em; border: 0; resize: vertical"></iframe>'
        )


def _words_for(flags: Mapping[str, Flag]) -> list[str]:
    words = []
    for name, value in flags.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            words.append(flag)
        elif isinstance(value, os.PathLike):
            words.append(f"{flag}={os.fspath(value)}")
        elif isinstance(value, Sequence) and not isinstance(value, str):
            words.append(f"{flag}={','.join(map(str, value))}")
        elif value is not None and value is not False:
            words.append(f"{flag}={value}")
    return words


def _answer(
    command: str, inputs: Sequence[Path], words: Sequence[str], flags: dict[str, Flag]
) -> Answer:
    texts = [each for each in inputs if isinstance(each, str) and "\n" in each]
    if len(texts) > 1:
        raise InvalidArgument("only one input can be a text; give the others as files")
    paths = ["-" if each in texts else os.fspath(each) for each in inputs]
    paths = [f"./{path}" if path != "-" and path.startswith("-") else path for path in paths]
    # Files are written by the first run alone.
    outputs = _words_for({name: flags.pop(name, None) for name in ("html", "hostfile", "launcher")})
    question = _Question((command, *paths, *words, *_words_for(flags)), "".join(texts), os.getcwd())
    return Answer(question, *outputs)


def simulate(
    cluster: Path,
    collective: str = "allreduce",
    size: int | str | None = None,
    *,
    algorithm: str | None = None,
    order: Sequence[str] | None = None,
    **flags: Flag,
) -> Answer:
    """Lays a collective on a fabric, and finds the cut that binds, as `ringway simulate` does.

    `cluster` is a file or its text, and `size` bytes or such as "16MiB". Any other keyword is a
    flag of the command: `no_traffic=True` is `--no-traffic`.
    """
    flags |= {"size": size, "algorithm": algorithm, "order": order}
    return _answer("simulate", [cluster], [collective], flags)


def plan(
    cluster: Path,
    collective: str = "allreduce",
    size: int | str | None = None,
    *,
    algorithm: str | None = None,
    order: Sequence[str] | None = None,
    **flags: Flag,
) -> Answer:
    """Chooses the algorithm and the order of hosts, as `ringway plan` does. See `simulate`."""
    flags |= {"size": size, "algorithm": algorithm, "order": order}
    return _answer("plan", [cluster], [collective], flags)


def explain(
    *inputs: Path,
    gpu: str | None = None,
    hosts: int | None = None,
    gpus_per_host: int | None = None,
    network: str | None = None,
    topology: Path | None = None,
    cluster: Path | None = None,
    **flags: Flag,
) -> Answer:
    """Says whether a measurement is normal and what limits it, as `ringway explain` does.

    An input is a file, a folder or a log's text. Any other keyword is a flag of the command.
    """
    flags |= {"gpu": gpu, "hosts": hosts, "gpus_per_host": gpus_per_host, "network": network}
    flags |= {"topology": topology, "cluster": cluster}
    return _answer("explain", inputs, [], flags)
