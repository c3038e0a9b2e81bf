"""The published logs that known_logs.toml lists, and the answers of `ringway explain` for them."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomllib

Efficiencies = dict[str, float]
Json = dict[str, Any]


@dataclass(frozen=True)
class Log:
    machine: str
    path: Path
    flags: tuple[str, ...]
    state: str


def known_logs(folder: Path) -> list[Log]:
    machines = tomllib.loads(Path(__file__).with_name("known_logs.toml").read_text())["machines"]
    return [
        Log(name, path, tuple(machine["flags"]), state)
        for name, machine in machines.items()
        for state in ("healthy", "slow")
        for pattern in machine.get(state, [])
        for path in sorted(folder.glob(pattern))
    ]


def explain(ringway: str, log: Log, efficiencies: Efficiencies | None, flags: bool = True) -> Json:
    """`efficiencies` replaces the built-in values. `flags` adds the log's hardware flags."""
    command = [ringway, "explain", str(log.path), "--json", *(log.flags if flags else ())]
    if efficiencies:
        command += [
            "--efficiency",
            ",".join(f"{name}={value}" for name, value in efficiencies.items()),
        ]
    answer: Json = json.loads(subprocess.check_output(command))
    return answer
