"""One operation of torch.distributed: from its tensors and options to calls of a communicator."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor
from torch.utils.dlpack import to_dlpack

from ringway import _core
from ringway._errors import InvalidArgument, Unsupported
from ringway.torch._work import Copies, Lane, Work, copy_back

Item = TypeVar("Item")

# A reduction hashes to its kind, which is quicker than asking it for that.
_OPS = {
    hash(dist.ReduceOp(dist.ReduceOp.SUM)): "sum",
    hash(dist.ReduceOp(dist.ReduceOp.AVG)): "avg",
    hash(dist.ReduceOp(dist.ReduceOp.PRODUCT)): "prod",
    hash(dist.ReduceOp(dist.ReduceOp.MIN)): "min",
    hash(dist.ReduceOp(dist.ReduceOp.MAX)): "max",
    hash(dist.ReduceOp(dist.ReduceOp.BAND)): "and",
    hash(dist.ReduceOp(dist.ReduceOp.BOR)): "or",
    hash(dist.ReduceOp(dist.ReduceOp.BXOR)): "xor",
}
_ALL_REDUCE = _core.Collective.all_reduce
_NO_TIME = timedelta(0)


def only(items: Sequence[Item]) -> Item:
    if len(items) != 1:
        raise Unsupported(f"a rank gives one tensor or list to an operation, not {len(items)}")
    return items[0]


def _is_dense(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.layout is torch.strided and not tensor.is_nested


def _require_dense(tensor: Tensor) -> None:
    if not _is_dense(tensor):
        kind = "nested" if tensor.is_nested else tensor.layout
        raise Unsupported(f"ringway takes dense CPU tensors, not {kind} on {tensor.device}")


def _is_plain(tensor: Tensor) -> bool:
    """Whether its memory holds just its values, in order."""
    return (
        _is_dense(tensor) and tensor.is_contiguous() and not (tensor.is_conj() or tensor.is_neg())
    )


def _plain(tensor: Tensor) -> Tensor:
    if _is_plain(tensor):
        return tensor
    _require_dense(tensor)
    return tensor.detach().resolve_conj().resolve_neg().contiguous()


def all_reduce_directly(lane: Lane, tensors: Sequence[Tensor], options: Any) -> bool:
    """Makes the commonest call, a blocking all-reduce that needs nothing more, in half the time of
    an `Operation`. Returns False, and does nothing, for any other."""
    if options is None or options.asyncOp or lane.unfinished or len(tensors) != 1:
        return False
    if options.timeout > _NO_TIME or getattr(options, "config", None) is not None:
        return False
    op = _OPS.get(hash(options.reduceOp))
    if op is None or not _is_plain(tensor := tensors[0]):
        return False
    capsule = to_dlpack(tensor)
    lane.world.run(_ALL_REDUCE, capsule, capsule, op)
    return True


class Operation:
    """A context. Tensors that are not plain, and lists of them, go through a copy."""

    __slots__ = ("_calls", "_collective", "_copies", "_in_library", "_lane", "_options", "_timeout")

    def __init__(self, lane: Lane, collective: _core.Collective, options: Any = None) -> None:
        """Without options it is asynchronous, as in PyTorch."""
        self._lane = lane
        self._collective = collective
        self._options = options
        self._calls: list[_core.Pending] | None = [] if getattr(options, "asyncOp", True) else None
        self._copies: Copies = []
        self._in_library = False
        timeout = _NO_TIME if options is None else options.timeout
        self._timeout = timeout if timeout > _NO_TIME else None

    def __enter__(self) -> Operation:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: object, traceback: object) -> None:
        # Otherwise this rank's next call could pair with the other ranks' present one.
        if kind is not None and not self._in_library:
            self._lane.world.refuse_call(self._collective)

    def output(self, tensor: Tensor) -> Tensor:
        """Where the result for `tensor` is to go. It starts with the tensor's values."""
        plain = _plain(tensor)
        if plain is not tensor:
            self._copies.append((tensor, plain))
        return plain

    def joined_input(self, tensors: Sequence[Tensor], like: Tensor) -> Tensor:
        self._check_list(tensors, like)
        return torch.cat([_plain(tensor).detach().view(-1) for tensor in tensors])

    def joined_output(self, tensors: Sequence[Tensor], like: Tensor) -> Tensor:
        self._check_list(tensors, like)
        counts = [tensor.numel() for tensor in tensors]
        joined = torch.empty(sum(counts), dtype=like.dtype, device="cpu")
        for tensor, share in zip(tensors, joined.split(counts), strict=True):
            _require_dense(tensor)
            self._copies.append((tensor, share.view(tensor.shape)))
        return joined

    def _check_list(self, tensors: Sequence[Tensor], like: Tensor) -> None:
        if len(tensors) != (size := self._lane.world.size()):
            raise InvalidArgument(f"a list has {len(tensors)} tensors for {size} ranks")
        for tensor in tensors:
            if tensor.dtype != like.dtype:
                raise InvalidArgument(f"the tensors mix {tensor.dtype} and {like.dtype}")

    def reduce(
        self,
        data: Tensor,
        out: Tensor,
        *,
        root: int | None = None,
        counts: list[int] | None = None,
    ) -> None:
        """`call`, with the reduction that the options name."""
        if self._options is None:
            return self.call(data, out, "sum", root, None, counts, counts)
        reduction = self._options.reduceOp
        if (op := _OPS.get(hash(reduction))) is None:
            kind = reduction.op
            if kind != dist.ReduceOp.PREMUL_SUM or not data.is_floating_point():
                raise Unsupported(f"{data.dtype} cannot be reduced with {kind.name}")
            data, op = _plain(data).detach().clone().mul_(reduction.factor), "sum"
        return self.call(data, out, op, root, None, counts, counts)

    def call(
        self,
        data: Tensor | None,
        out: Tensor | None,
        op: str | None = None,
        peer: int | None = None,
        tag: int | None = None,
        in_counts: list[int] | None = None,
        out_counts: list[int] | None = None,
    ) -> None:
        """`out` must come from `output` or `joined_output`."""
        if getattr(self._options, "config", None) is not None:
            raise Unsupported("ringway has no settings for a single operation; leave config out")
        target = None if out is None else to_dlpack(out)
        source = target if data is out else None if data is None else to_dlpack(_plain(data))
        arguments = (self._collective, source, target, op, None, peer, tag, in_counts, out_counts)
        self._in_library = True
        if self._calls is not None:
            self._calls.append(self._lane.world.start(*arguments))
        elif self._timeout is None:
            self._lane.world.run(*arguments)
        else:
            with self._lane.timeout_of(self._timeout):
                self._lane.world.run(*arguments)
        self._in_library = False

    def end(self, results: Sequence[Tensor]) -> Work | None:
        """The work, whose future gives `results`; or None if the operation was not asynchronous."""
        lane = self._lane
        if lane.unfinished:
            lane.collect()
        if self._calls is None:
            if self._copies:
                copy_back(self._copies)
            return None
        work = Work(lane, self._collective, self._calls, self._copies, results, self._timeout)
        lane.unfinished.append(work)
        return work
