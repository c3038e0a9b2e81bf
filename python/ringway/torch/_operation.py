"""Converts the tensors and options of one PyTorch operation into calls of a communicator."""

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
from ringway.torch._work import Copies, Work, WorkQueue, copy_back

Item = TypeVar("Item")

# The hash of a ReduceOp identifies its kind, and is faster to get than its attribute `op`.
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
_NO_TIMEOUT = timedelta(0)


def only(items: Sequence[Item]) -> Item:
    if len(items) != 1:
        raise Unsupported(f"an operation takes one tensor or list per rank, not {len(items)}")
    return items[0]


def _is_dense(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.layout is torch.strided and not tensor.is_nested


def _require_dense(tensor: Tensor) -> None:
    if not _is_dense(tensor):
        kind = "nested" if tensor.is_nested else tensor.layout
        raise Unsupported(f"ringway supports only dense CPU tensors, not {kind} on {tensor.device}")


def _is_plain(tensor: Tensor) -> bool:
    """Returns True if the tensor's memory holds exactly its values, in order."""
    return (
        _is_dense(tensor) and tensor.is_contiguous() and not (tensor.is_conj() or tensor.is_neg())
    )


def _plain(tensor: Tensor) -> Tensor:
    if _is_plain(tensor):
        return tensor
    _require_dense(tensor)
    return tensor.detach().resolve_conj().resolve_neg().contiguous()


def try_fast_all_reduce(queue: WorkQueue, tensors: Sequence[Tensor], options: Any) -> bool:
    """Runs the most common call, a blocking all-reduce of one plain tensor, and returns True.

    This takes half the time of an `Operation`. Any other call is not run, and gives False.
    """
    if options is None or options.asyncOp or queue.unfinished or len(tensors) != 1:
        return False
    if options.timeout > _NO_TIMEOUT or getattr(options, "config", None) is not None:
        return False
    op = _OPS.get(hash(options.reduceOp))
    if op is None or not _is_plain(tensor := tensors[0]):
        return False
    capsule = to_dlpack(tensor)
    queue.calls += 1
    queue.world.run(_ALL_REDUCE, capsule, capsule, op)
    return True


class Operation:
    """One PyTorch operation, which makes one or more calls of a communicator.

    Make the calls inside a `with` block, and then return `end(...)` to PyTorch. The library needs
    contiguous memory, so other tensors and lists of tensors are copied in and out.
    """

    __slots__ = (
        "_calls",
        "_collective",
        "_copies",
        "_in_library",
        "_options",
        "_queue",
        "_timeout",
    )

    def __init__(self, queue: WorkQueue, collective: _core.Collective, options: Any = None) -> None:
        """As in PyTorch, an operation without options is asynchronous."""
        self._queue = queue
        self._collective = collective
        self._options = options
        # This holds the started calls, or None if the operation is blocking.
        self._calls: list[_core.Pending] | None = [] if getattr(options, "asyncOp", True) else None
        self._copies: Copies = []
        self._in_library = False
        timeout = _NO_TIMEOUT if options is None else options.timeout
        self._timeout = timeout if timeout > _NO_TIMEOUT else None

    def __enter__(self) -> Operation:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: object, traceback: object) -> None:
        # A call that was rejected before it reached the library must still use up its sequence
        # number. Otherwise the other ranks' current call could match this rank's next call.
        if kind is not None and not self._in_library:
            self._queue.world.refuse_call(self._collective)

    def output(self, tensor: Tensor) -> Tensor:
        """Returns the buffer for `tensor`'s result, which initially holds `tensor`'s values."""
        plain = _plain(tensor)
        if plain is not tensor:
            self._copies.append((tensor, plain))
        return plain

    def concatenated_input(self, tensors: Sequence[Tensor], like: Tensor) -> Tensor:
        self._check_list(tensors, like)
        return torch.cat([_plain(tensor).detach().view(-1) for tensor in tensors])

    def concatenated_output(self, tensors: Sequence[Tensor], like: Tensor) -> Tensor:
        self._check_list(tensors, like)
        counts = [tensor.numel() for tensor in tensors]
        concatenated = torch.empty(sum(counts), dtype=like.dtype, device="cpu")
        for tensor, block in zip(tensors, concatenated.split(counts), strict=True):
            _require_dense(tensor)
            self._copies.append((tensor, block.view(tensor.shape)))
        return concatenated

    def _check_list(self, tensors: Sequence[Tensor], like: Tensor) -> None:
        if len(tensors) != (size := self._queue.world.size()):
            raise InvalidArgument(f"the list has {len(tensors)} tensors for {size} ranks")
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
        """Makes a `call` with the reduction operation from the options."""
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
        """Runs or starts one call. `out` must come from `output` or `concatenated_output`."""
        if getattr(self._options, "config", None) is not None:
            raise Unsupported("ringway does not support the argument config; remove it")
        target = None if out is None else to_dlpack(out)
        source = target if data is out else None if data is None else to_dlpack(_plain(data))
        arguments = (self._collective, source, target, op, None, peer, tag, in_counts, out_counts)
        self._in_library = True
        if self._calls is not None:
            self._calls.append(self._queue.world.start(*arguments))
        elif self._timeout is None:
            self._queue.world.run(*arguments)
        else:
            with self._queue.temporary_timeout(self._timeout):
                self._queue.world.run(*arguments)
        self._in_library = False

    def end(self, results: Sequence[Tensor]) -> Work | None:
        """Returns the `Work` whose future yields `results`, or None for a blocking operation."""
        queue = self._queue
        if queue.unfinished:
            queue.finish_completed()
        if self._calls is None:
            if self._copies:
                copy_back(self._copies)
            return None
        work = Work(queue, self._collective, self._calls, self._copies, results, self._timeout)
        queue.unfinished.append(work)
        return work
