"""Creates the object that PyTorch gets when it asks for the backend.

PyTorch normally wraps one backend per device in a process group. If Ringway is the only backend, it
returns a `_Group`, which replaces that process group and saves the dispatch. Together with another
device's backend, or with PyTorch's debugging aids, it returns a `_Backend` for PyTorch to wrap.
"""

from __future__ import annotations

import os
import weakref
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from ringway import _core
from ringway._errors import Unsupported
from ringway._types import Duration
from ringway.torch._collectives import MAX_TIMEOUT, Collectives
from ringway.torch._work import WorkQueue, close_queues

# These variables enable features of PyTorch's own process group, which `_Group` would bypass.
_DEBUG_VARIABLES = ("TORCH_DIST_NAN_CHECK", "TORCH_FR_BUFFER_SIZE", "TORCH_DISTRIBUTED_DEBUG")


class _Store:
    """Adapts PyTorch's store, whose `get` blocks, to Ringway's, whose `get` must not."""

    def __init__(self, store: dist.Store) -> None:
        self._store = store

    def set(self, key: str, value: str) -> None:
        self._store.set(key, value)

    def get(self, key: str) -> bytes | None:
        return self._store.get(key) if self._store.check([key]) else None


def _join(store: dist.Store, rank: int, size: int, timeout: timedelta) -> list[WorkQueue]:
    effective_timeout: Duration = min(timeout, MAX_TIMEOUT)
    if timeout == dist.default_pg_timeout:
        effective_timeout = os.environ.get("RINGWAY_TIMEOUT") or timeout
    world = _core.connect(rank, size, _Store(store), {"timeout": effective_timeout})
    # Sends and receives get their own communicator, so a posted receive does not block collectives.
    point_to_point = world.split(0, 0)
    assert point_to_point is not None
    return [WorkQueue(world, effective_timeout), WorkQueue(point_to_point, effective_timeout)]


class _Group(Collectives, dist.ProcessGroup):
    """A whole process group. Calling it takes a third of the time of calling a backend."""

    supports_coalescing = False
    supports_splitting = False
    _name = _description = ""

    def _get_backend(self, device: torch.device) -> _Group:
        if device.type != "cpu":
            raise Unsupported(f"ringway supports only CPU tensors, not tensors on {device}")
        return self

    # PyTorch stores the name and description in a group's backends, but this group may have none.

    def getGroupName(self) -> str:
        return self._name

    def setGroupName(self, name: str) -> None:
        self._name = name

    def getGroupDesc(self) -> str:
        return self._description

    def setGroupDesc(self, description: str) -> None:
        self._description = description


# This is None in PyTorch releases that do not let Python code subclass a backend.
_Backend = (
    type("_Backend", (Collectives, dist.BackendBase), {}) if hasattr(dist, "BackendBase") else None
)


def _can_replace(group: dist.ProcessGroup) -> bool:
    """Returns True if a `_Group` can replace `group` without losing any of its features."""
    # A group with another device's backend has that backend's name instead of "custom".
    return group.name() == "custom" and not any(name in os.environ for name in _DEBUG_VARIABLES)


def create(given: Any, options: object) -> Collectives:
    """Joins the job. `given` holds the store, rank, size, timeout and process group."""
    if options is not None:
        raise Unsupported(
            "ringway does not support pg_options; use the RINGWAY_ environment variables"
        )
    rank, size = given.group_rank, given.group_size
    queues = _join(given.store, rank, size, given.timeout)

    def make(kind: Any) -> Any:
        instance = kind(rank, size)
        instance._size, instance._queues = size, queues
        return instance

    backend = make(_Group if _Backend is None or _can_replace(given.process_group) else _Backend)
    if _Backend is not None and isinstance(backend, _Group):
        # Some functions, such as monitored_barrier, ask the group for its devices.
        custom = dist.ProcessGroup.BackendType.CUSTOM
        backend._register_backend(torch.device("cpu"), custom, make(_Backend))
        backend._set_default_backend(custom)
    weakref.finalize(backend, close_queues, queues)
    assert isinstance(backend, Collectives)
    return backend
