"""The tests of the Python package. CTest puts the build's copy on the path, if it has one."""

from functools import partial

import pytest
from jobs import in_torch_group, require_torch


@pytest.fixture(autouse=True)
def only_loopback(clean_environment, monkeypatch):
    monkeypatch.setenv("RINGWAY_INTERFACES", "=lo")
    monkeypatch.setenv("RINGWAY_TIMEOUT", "60s")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")


@pytest.fixture(params=["ringway", "cpu:ringway,cuda:gloo"], ids=["alone", "beside-another"])
def backend(request):
    if request.param != "ringway" and not hasattr(require_torch().distributed, "BackendBase"):
        pytest.skip("this PyTorch lets Python stand only for a whole process group")
    return request.param


@pytest.fixture
def in_group(backend):
    return partial(in_torch_group, backend)
