"""What PyTorch gets when it asks for the backend: a whole process group, or one of its backends."""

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
from ringway.torch._collectives import LONGEST_TIMEOUT, Collectives
from ringway.torch._work import Lane, leave

# What these turn on lies between a process group and its backends.
_DEBUGGING = ("TORCH_DIST_NAN_CHECK", "TORCH_FR_BUFFER_SIZE", "TORCH_DISTRIBUTED_DEBUG")


class _Store:
    """PyTorch's, with a `get` that does not wait."""

    def __init__(self, store: dist.Store) -> None:
        self._store = store

    def set(self, key: str, value: str) -> None:
        self._store.set(key, value)

    def get(self, key: str) -> bytes | None:
        return self._store.get(key) if self._store.check([key]) else None


def _join(store: dist.Store, rank: int, size: int, timeout: timedelta) -> list[Lane]:
    patience: Duration = min(timeout, LONGEST_TIMEOUT)
    if timeout == dist.default_pg_timeout:
        patience = os.environ.get("RINGWAY_TIMEOUT") or timeout
    world = _core.connect(rank, size, _Store(store), {"timeout": patience})
    # Messages have their own, because a receive may be posted before any number of collectives.
    pairs = world.split(0, 0)
    assert pairs is not None
    return [Lane(world, patience), Lane(pairs, patience)]


class _Group(Collectives, dist.ProcessGroup):
    """PyTorch's Python code calls it directly, in a third of the time of a call to a backend."""

    supports_coalescing = False
    supports_splitting = False
    _name = _description = ""

    def _get_backend(self, device: torch.device) -> _Group:
        if device.type != "cpu":
            raise Unsupported(f"ringway takes CPU tensors, not those on {device}")
        return self

    # PyTorch would keep these in the backends, of which there may be none.

    def getGroupName(self) -> str:
        return self._name

    def setGroupName(self, name: str) -> None:
        self._name = name

    def getGroupDesc(self) -> str:
        return self._description

    def setGroupDesc(self, description: str) -> None:
        self._description = description


# None in releases that do not let Python subclass a backend.
_Backend = (
    type("_Backend", (Collectives, dist.BackendBase), {}) if hasattr(dist, "BackendBase") else None
)


def _is_alone_in(group: dist.ProcessGroup) -> bool:
    """A group takes its name from another device's backend, if it has one."""
    return group.name() == "custom" and not any(name in os.environ for name in _DEBUGGING)


def create(given: Any, options: object) -> Collectives:
    if options is not None:
        raise Unsupported("ringway takes no pg_options; its settings are the RINGWAY_ variables")
    rank, size = given.group_rank, given.group_size
    lanes = _join(given.store, rank, size, given.timeout)

    def make(kind: Any) -> Any:
        made = kind(rank, size)
        made._size, made._lanes = size, lanes
        return made

    whole = make(_Group if _Backend is None or _is_alone_in(given.process_group) else _Backend)
    if _Backend is not None and isinstance(whole, _Group):
        # For what asks the group for its devices, such as monitored_barrier.
        custom = dist.ProcessGroup.BackendType.CUSTOM
        whole._register_backend(torch.device("cpu"), custom, make(_Backend))
        whole._set_default_backend(custom)
    weakref.finalize(whole, leave, lanes)
    assert isinstance(whole, Collectives)
    return whole
