"""Injects faults into real jobs on a shaped network, and checks that `explain` finds each one."""

import os

import pytest
from lab import why_no_hosts
from lab.faults import Fault, Scenario, cause_of, explain, is_located, record, shaped_fabric

FAULTS = [
    Fault("late-rank", "2", 0.25),
    Fault("slow-link", "h1", 0.2, "both"),
    Fault("shared-cut", "leaf1", 0.2, "degraded"),
]
SCENARIOS = [Scenario(mebibytes=1, megabits=200)]
if os.environ.get("RINGWAY_TEST_FULL"):
    SCENARIOS += [
        Scenario(algorithm="halving-doubling", megabits=200),
        Scenario("allgather", hosts_per_leaf=3, megabits=200),
        Scenario(algorithm="two-level", leaves=3, megabits=200),
    ]


@pytest.mark.parametrize(
    "scenario", SCENARIOS, ids=lambda scenario: f"{scenario.collective}-{scenario.algorithm}"
)
def test_explain_finds_each_fault_on_a_shaped_fabric(build, tmp_path, scenario):
    if why := why_no_hosts():
        pytest.skip(why)
    with shaped_fabric(build, scenario) as network:
        for fault in FAULTS:
            record(network, scenario, fault, tmp_path / fault.kind)
    for fault in FAULTS:
        for has_cluster in False, True:
            answer = explain(build, tmp_path / fault.kind, has_cluster)
            assert cause_of(answer) == fault.kind, answer
            assert is_located(answer, fault, has_cluster), answer
