import os

import pytest
from faults import Fault, Scene, built, cause_of, explain, is_placed, record
from lab import why_no_hosts

FAULTS = [
    Fault("late-rank", "2", 0.25),
    Fault("slow-link", "h1", 0.2, "both"),
    Fault("shared-cut", "leaf1", 0.2, "degraded"),
]
SCENES = [Scene(mebibytes=1, megabits=200)]
if os.environ.get("RINGWAY_TEST_FULL"):
    SCENES += [
        Scene(algorithm="halving-doubling", megabits=200),
        Scene("allgather", hosts_per_leaf=3, megabits=200),
        Scene(algorithm="two-level", leaves=3, megabits=200),
    ]


@pytest.mark.parametrize("scene", SCENES, ids=lambda scene: f"{scene.collective}-{scene.algorithm}")
def test_explain_finds_each_fault_on_a_shaped_fabric(build, tmp_path, scene):
    if why := why_no_hosts():
        pytest.skip(str(why))
    with built(build, scene) as network:
        for fault in FAULTS:
            record(network, scene, fault, tmp_path / fault.kind)
    for fault in FAULTS:
        for has_cluster in False, True:
            answer = explain(build, tmp_path / fault.kind, has_cluster)
            assert cause_of(answer) == fault.kind, answer
            assert is_placed(answer, fault, has_cluster), answer
