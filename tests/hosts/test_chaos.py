import chaos
import pytest


@pytest.mark.usefixtures("hosts_to_cut")
def test_a_short_chaos_run(build):
    results, problems = chaos.run(build, range(24), at_once=4)
    assert not problems
    assert len({(fault, transport) for fault, transport, *_ in results}) == 6
