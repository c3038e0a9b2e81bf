"""Fits the efficiencies of `ringway explain` to known logs, and gives its error on each machine
when that machine is left out of the fit."""

import argparse
import json
import statistics
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomllib

# What stands where no log is left to fit to. docs/explain.md gives the sources.
PUBLISHED = {
    "nvlink": 1.0,
    "nvls-hopper": 0.85,
    "nvls-blackwell": 0.74,
    "nvls-domain": 0.74,
    "tree": 0.68,
    "xgmi": 1.0,
    "pcie": 0.95,
    "network": 0.94,
}
ROUNDS = 3

Shares = dict[str, float]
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


def explain(ringway: str, log: Log, shares: Shares | None, flags: bool = True) -> Json:
    command = [ringway, "explain", str(log.path), "--json", *(log.flags if flags else ())]
    if shares:
        command += ["--efficiency", ",".join(f"{name}={share}" for name, share in shares.items())]
    answer: Json = json.loads(subprocess.check_output(command))
    return answer


def implied_change(table: Json) -> float:
    """By how much the binding link's efficiency must grow for the measurement to be expected."""
    largest = table["results"][-1]
    moving = largest["expected_seconds"] * largest["expected_busbw"] / table["peak_busbw"]
    return float(moving / (largest["seconds"] - (largest["expected_seconds"] - moving)))


def fit(ringway: str, logs: list[Log]) -> Shares:
    """Each is the median over the machines on which it binds, of that machine's median. Beside
    two machines or more, the published figure counts as another."""
    # From below, so that no healthy table is taken for a slow one of a faster algorithm.
    shares = {name: 0.85 * share for name, share in PUBLISHED.items()}
    for _ in range(ROUNDS):
        changes: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for log in logs:
            for table in explain(ringway, log, shares)["tables"] if log.state == "healthy" else []:
                changes[table["bottleneck"]["technology"]][log.machine].append(
                    implied_change(table)
                )
        for name, machines in changes.items():
            votes = [shares[name] * statistics.median(each) for each in machines.values()]
            votes += [PUBLISHED[name]] if len(votes) > 1 else []
            shares[name] = min(1.0, statistics.median(votes))
    return PUBLISHED | {name: shares[name] for name in changes}


def score(title: str, answers: dict[Log, Json]) -> str:
    errors = [
        abs(table["expected_busbw"] / table["measured_busbw"] - 1)
        for log, answer in answers.items()
        for table in answer["tables"]
        if log.state == "healthy" and table["verdict"] != "unknown"
    ]
    right = sum(answer["verdict"] == log.state for log, answer in answers.items())
    unknown = sum(answer["verdict"] == "unknown" for answer in answers.values())
    error = f"{statistics.median(errors):.1%} | {max(errors):.0%}" if errors else " | "
    return f"| {title} | {right} | {unknown} | {len(answers) - right - unknown} | {error} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ringway", default="ringway", help="the command")
    parser.add_argument("folder", type=Path, help="of the logs that known_logs.toml names")
    options = parser.parse_args()
    ringway, logs = options.ringway, known_logs(options.folder)
    if not logs:
        parser.error(f"{options.folder} has none of the logs")
    print("Fitted:", {name: round(share, 3) for name, share in fit(ringway, logs).items()})
    print("| | Right | Unknown | Wrong | Median error | Largest |\n|---|---|---|---|---|---|")
    left_out: dict[Log, Json] = {}
    for machine in dict.fromkeys(log.machine for log in logs):
        shares = fit(ringway, [log for log in logs if log.machine != machine])
        answers = {log: explain(ringway, log, shares) for log in logs if log.machine == machine}
        print(score(f"{machine}, left out", answers))
        left_out |= answers
    print(score("all, each left out in turn", left_out))
    print(score("as shipped", {log: explain(ringway, log, None) for log in logs}))
    print(score("with no flags", {log: explain(ringway, log, None, False) for log in logs}))


if __name__ == "__main__":
    main()
