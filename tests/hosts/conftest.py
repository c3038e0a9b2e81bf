"""Fixtures for the tests whose ranks are processes on loopback or on namespace hosts."""

import contextlib

import pytest
from lab import UCX_BACK_END, Hosts, Job, why_no_hosts


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def job(build, cleanup):
    return lambda *arguments, **settings: cleanup.enter_context(Job(build, *arguments, **settings))


@pytest.fixture
def hosts(cleanup):
    if why := why_no_hosts():
        pytest.skip(why)
    return lambda *arguments, **options: cleanup.enter_context(Hosts(*arguments, **options))


@pytest.fixture
def hosts_to_cut(hosts):
    if UCX_BACK_END == "sm":
        pytest.skip("a packet filter cannot disconnect UCX's shared memory")
    return hosts
