"""Fixtures for the Python package's tests. CTest puts the built package on PYTHONPATH."""

from functools import partial

import pytest
from jobs import in_torch_group, require_torch


@pytest.fixture(autouse=True)
def only_loopback(clean_environment, monkeypatch):
    monkeypatch.setenv("RINGWAY_INTERFACES", "=lo")
    monkeypatch.setenv("RINGWAY_TIMEOUT", "60s")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")


@pytest.fixture(params=["ringway", "cpu:ringway,cuda:gloo"], ids=["alone", "with-another-backend"])
def backend(request):
    if request.param != "ringway" and not hasattr(require_torch().distributed, "BackendBase"):
        pytest.skip("this PyTorch release does not let Python code subclass a backend")
    return request.param


@pytest.fixture
def in_group(backend):
    return partial(in_torch_group, backend)
