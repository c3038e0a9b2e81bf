"""`ringway explain` names the guilty ranks of real Gloo jobs. See also `validate hangs`."""

import pytest
from jobs import require_torch
from lab import why_no_hosts

torch = require_torch()

from lab.hung_jobs import FAULTS, draw_scenario, explain, grade, record  # noqa: E402


@pytest.mark.parametrize("seed", range(2 * len(FAULTS)))
def test_a_seeded_hang_blames_no_innocent_rank(build, tmp_path, seed):
    scenario = draw_scenario(seed)
    if scenario.fault == "network" and (why := why_no_hosts()):
        pytest.skip(why)
    truth = record(scenario, tmp_path / "dumps")
    hang = explain(build, tmp_path / "dumps")
    allowed = ["exact"] if truth.is_decided else ["exact", "suspected"]
    assert grade(scenario, truth, hang) in allowed, (scenario, truth, hang)
