"""Importing this module registers "ringway" as a `torch.distributed` backend for CPU tensors.

An operation passes through these private modules:

- `_group` creates the object that PyTorch calls, and joins the job.
- `_collectives` has one method for each PyTorch operation.
- `_operation` converts an operation's tensors and options into calls of a communicator.
- `_work` tracks asynchronous operations, and completes their futures.

`watch` names the guilty rank when a job hangs, whatever its backend. It uses `_watch`, which starts
a watcher beside the rank, and `_recorder`, which reads PyTorch's flight recorders.
"""

import torch.distributed as dist

from ringway.torch._collectives import NAME
from ringway.torch._group import create
from ringway.torch._watch import watch

__all__ = ["register", "watch"]


def register() -> None:
    """Registers the backend. PyTorch 2.16 calls this through the package's entry point."""
    dist.Backend.register_backend(NAME, create, extended_api=True, devices=["cpu"])


register()
