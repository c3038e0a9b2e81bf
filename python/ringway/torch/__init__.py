"""Importing this makes "ringway" a backend of `torch.distributed`, for CPU tensors."""

import torch.distributed as dist

from ringway.torch._collectives import NAME
from ringway.torch._group import create

__all__ = ["register"]


def register() -> None:
    """PyTorch calls this by itself, if it is new enough to look for the package's entry point."""
    dist.Backend.register_backend(NAME, create, extended_api=True, devices=["cpu"])


register()
