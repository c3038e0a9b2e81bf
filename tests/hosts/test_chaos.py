import chaos
import pytest
from lab import UCX_BACK_END


@pytest.mark.skipif(UCX_BACK_END == "sm", reason="shared memory cannot be cut")
@pytest.mark.usefixtures("hosts")
def test_a_short_chaos_run(build):
    results, problems = chaos.run(build, range(24), at_once=4)
    assert not problems
    assert len({(fault, transport) for fault, transport, *_ in results}) == 6
