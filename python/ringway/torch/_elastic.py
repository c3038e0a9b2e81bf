"""Replaces PyTorch's default process group when workers are lost, and when new ones join."""

from __future__ import annotations

import gc
import json
import socket
from datetime import timedelta

import torch.distributed as dist

from ringway import _core
from ringway._communicator import Communicator
from ringway._errors import PeerLost, SystemFailure, Timeout
from ringway.torch import _joining, _watch
from ringway.torch._backend import NAME, backend_of, live_backends

# The store is listening by the time a rank connects, so a longer wait means that rank 0 is lost.
_STORE_CONNECT_TIMEOUT = timedelta(seconds=5)


def shrink() -> dist.ProcessGroup:
    """Makes the survivors of a failure the new default process group, and returns that group.

    All survivors must call it, and none needs to know who was lost. They keep their order. All
    earlier process groups are destroyed, so wrap the model in DDP again.
    """
    default = backend_of()
    for other in live_backends - {
        default
    }:  # A survivor may be waiting for this rank in a subgroup.
        other.abort()
    return _replace_default_group(default.queue.world.shrink())


def grow(address: str) -> dist.ProcessGroup | None:
    """Admits the workers that are waiting in `join`. Returns None if there are none.

    All ranks must call it, for example before each step. `address` lists the hosts of all ranks,
    as in "node[1-4]:29400". If it returns a group, the effect is that of `shrink`, and the new
    workers have the highest ranks.
    """
    queue = backend_of().queue
    queue.drain()
    grown = queue.world.grow(address)
    return None if grown is None else _replace_default_group(grown)


def join(
    address: str | None = None, backend: str = NAME, timeout: timedelta = dist.default_pg_timeout
) -> dist.ProcessGroup:
    """Joins a job and returns the default process group. It replaces `init_process_group`.

    With an `address`, this process joins a running job when its ranks call `grow`. Without one, it
    joins the job that its launcher has started, which needs no MASTER_ADDR.
    """
    options = {"timeout": _joining.group_timeout(timeout), "interfaces": _joining.interfaces(None)}
    world = _core.from_environment(options) if address is None else _core.join(address, options)
    return _start_default_group(world, backend, timeout)


def _replace_default_group(world: _core.Communicator) -> dist.ProcessGroup:
    backend, timeout = dist.get_backend(), backend_of().options._timeout
    dist.destroy_process_group()
    gc.collect()  # An earlier DDP wrapper keeps its hooks on the model until it is collected.
    return _start_default_group(world, backend, timeout)


def _start_default_group(
    world: _core.Communicator, backend: str, timeout: timedelta
) -> dist.ProcessGroup:
    while True:
        try:
            store = _start_store(world)
            break
        except (PeerLost, Timeout):  # The ranks that got their store will soon call `shrink` too.
            world = world.shrink()
    # These two counters go into the keys of the store, and a newcomer has another past than the
    # others. PyTorch counts even a call of `init_process_group` that has failed.
    if not dist.is_initialized():
        dist.distributed_c10d._world.group_count = 0
        _watch.reset_generation()
    dist.init_process_group(
        backend,
        store=store,
        rank=world.rank(),
        world_size=world.size(),
        timeout=timeout,
        pg_options=world,
    )
    return dist.group.WORLD


def _start_store(native: _core.Communicator) -> dist.Store:
    """The job's first store may have been in a lost process, so rank 0 starts another."""
    world = Communicator(native)
    store, where = None, b""
    if world.rank == 0:
        host = native.address()
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, 0), family=family, backlog=socket.SOMAXCONN)
        port = listener.getsockname()[1]
        store = dist.TCPStore(
            host, port, is_master=True, wait_for_workers=False, master_listen_fd=listener.detach()
        )
        where = json.dumps([host, port]).encode()
    host, port = json.loads(world.all_reduce_v(where, lambda left, _: left))
    problem = b""
    try:
        store = store or dist.TCPStore(host, port, timeout=_STORE_CONNECT_TIMEOUT)
    except dist.DistError as error:
        problem = f"rank {world.rank} cannot reach the store of rank 0: {error}".encode()
    if problem := world.all_reduce_v(problem, lambda left, right: left or right):
        raise SystemFailure(problem.decode())
    return store
