import contextlib

import pytest
from lab import Hosts, Job, why_no_hosts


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
        pytest.skip(str(why))
    return lambda *arguments, **options: cleanup.enter_context(Hosts(*arguments, **options))
