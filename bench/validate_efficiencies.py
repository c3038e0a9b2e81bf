"""Fits the link efficiencies of `ringway explain` to known logs, and reports the error.

The error on each machine comes from a fit that leaves out the logs of that machine.
tests/lab/known_logs.toml lists the logs. See docs/explain.md.
"""

import statistics
from collections import defaultdict
from pathlib import Path

from arguments import new_parser
from lab.known_logs import Efficiencies, Json, Log, explain, known_logs

# A technology gets its published efficiency if no log measures it. docs/explain.md has the sources.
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
ITERATIONS = 3


def implied_change(table: Json) -> float:
    """Returns the factor on the bottleneck's efficiency that would predict the measured time."""
    largest = table["results"][-1]
    transfer_seconds = largest["expected_seconds"] * largest["expected_busbw"] / table["peak_busbw"]
    return float(
        transfer_seconds / (largest["seconds"] - (largest["expected_seconds"] - transfer_seconds))
    )


def fit(ringway: str, logs: list[Log]) -> Efficiencies:
    """Fits the efficiency of each technology to the machines on which it is the bottleneck.

    Each machine contributes the median of its tables, and the result is the median of the machines.
    If there are two or more machines, the published figure counts as one more machine.
    """
    # The fit starts low, so that a healthy table does not look like a faster algorithm's slow run.
    efficiencies = {name: 0.85 * value for name, value in PUBLISHED.items()}
    for _ in range(ITERATIONS):
        changes: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for log in logs:
            for table in (
                explain(ringway, log, efficiencies)["tables"] if log.state == "healthy" else []
            ):
                changes[table["bottleneck"]["technology"]][log.machine].append(
                    implied_change(table)
                )
        for name, machines in changes.items():
            votes = [efficiencies[name] * statistics.median(each) for each in machines.values()]
            votes += [PUBLISHED[name]] if len(votes) > 1 else []
            efficiencies[name] = min(1.0, statistics.median(votes))
    return PUBLISHED | {name: efficiencies[name] for name in changes}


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
    parser = new_parser("validate efficiencies", __doc__)
    parser.add_argument("folder", type=Path, help="folder that holds the logs")
    options = parser.parse_args()
    ringway, logs = f"{options.build}/bin/ringway", known_logs(options.folder)
    if not logs:
        parser.error(f"{options.folder} contains none of the known logs")
    print("Fitted:", {name: round(value, 3) for name, value in fit(ringway, logs).items()})
    print("| | Right | Unknown | Wrong | Median error | Largest |\n|---|---|---|---|---|---|")
    left_out: dict[Log, Json] = {}
    for machine in dict.fromkeys(log.machine for log in logs):
        efficiencies = fit(ringway, [log for log in logs if log.machine != machine])
        answers = {
            log: explain(ringway, log, efficiencies) for log in logs if log.machine == machine
        }
        print(score(f"{machine}, left out", answers))
        left_out |= answers
    print(score("all, each left out in turn", left_out))
    print(score("as shipped", {log: explain(ringway, log, None) for log in logs}))
    print(score("with no flags", {log: explain(ringway, log, None, False) for log in logs}))


if __name__ == "__main__":
    main()
