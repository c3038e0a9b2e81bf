"""Importing this module registers "ringway" as a `torch.distributed` backend for CPU tensors.

An operation passes through these private modules:

- `_group` creates the object that PyTorch calls, and joins the job.
- `_collectives` has one method for each PyTorch operation.
- `_operation` converts an operation's tensors and options into calls of a communicator.
- `_work` tracks asynchronous operations, and completes their futures.
"""

import torch.distributed as dist

from ringway.torch._collectives import NAME
from ringway.torch._group import create

__all__ = ["register"]


def register() -> None:
    """Registers the backend. PyTorch 2.16 calls this through the package's entry point."""
    dist.Backend.register_backend(NAME, create, extended_api=True, devices=["cpu"])


register()
