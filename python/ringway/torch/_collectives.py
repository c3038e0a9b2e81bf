"""The operations of torch.distributed, under the names that PyTorch calls."""

from __future__ import annotations

import math
from collections.abc import Sequence
from datetime import timedelta
from typing import Any, NoReturn

import torch.distributed as dist
from torch import Tensor

from ringway import _core
from ringway._errors import InvalidArgument, Unsupported
from ringway.torch._operation import Operation, only, try_fast_all_reduce
from ringway.torch._work import Work, WorkQueue, close_queues

NAME = "ringway"
Tensors = Sequence[Tensor]
_Call = _core.Collective
_ALL_REDUCE = _Call.all_reduce
_POINT_TO_POINT = (_Call.send, _Call.receive)
MAX_TIMEOUT = timedelta(days=365)  # The library rejects a timeout of more than a year.


def _counts(tensors: Tensors) -> list[int]:
    return [tensor.numel() for tensor in tensors]


def _counts_if_uneven(tensors: Tensors) -> list[int] | None:
    counts = _counts(tensors)
    return counts if len(set(counts)) > 1 else None


def _require_even(tensors: Tensors) -> Tensors:
    if counts := _counts_if_uneven(tensors):
        raise Unsupported(f"gather and scatter need tensors of equal size, not of sizes {counts}")
    return tensors


def _counts_of_rows(tensor: Tensor, rows: Sequence[int], ranks: int) -> list[int]:
    """Converts block sizes from rows to elements. Empty `rows` means equal blocks."""
    if not rows:
        if tensor.dim() == 0 or len(tensor) % ranks != 0:
            raise InvalidArgument(
                f"a tensor of shape {list(tensor.shape)} cannot be split into {ranks} equal blocks"
            )
        rows = [len(tensor) // ranks] * ranks
    return [count * math.prod(tensor.shape[1:]) for count in rows]


class Collectives:
    """The methods that `_Group` and `_Backend` both inherit."""

    _size: int
    # The first queue is for collectives, and the second is for sends and receives. The list is
    # empty once the group has been destroyed.
    _queues: list[WorkQueue]

    def _operation(self, collective: _core.Collective, opts: Any) -> Operation:
        if not self._queues:
            raise InvalidArgument("the process group has been destroyed")
        queue = self._queues[collective in _POINT_TO_POINT]
        queue.calls += 1
        return Operation(queue, collective, opts)

    def getBackendName(self) -> str:
        return NAME

    def allreduce(self, tensors: Tensors, opts: Any = None) -> Work | None:
        if self._queues and try_fast_all_reduce(self._queues[0], tensors, opts):
            return None
        with self._operation(_ALL_REDUCE, opts) as operation:
            data = operation.output(only(tensors))
            operation.reduce(data, data)
        return operation.end(tensors)

    def allreduce_coalesced(self, tensors: Tensors, opts: Any = None) -> Work | None:
        with self._operation(_ALL_REDUCE, opts) as operation:
            for data in [operation.output(tensor) for tensor in tensors]:
                operation.reduce(data, data)
        return operation.end(tensors)

    def reduce(self, tensors: Tensors, opts: Any) -> Work | None:
        with self._operation(_Call.reduce, opts) as operation:
            data = operation.output(only(tensors))
            operation.reduce(data, data, root=opts.rootRank)
        return operation.end(tensors)

    def broadcast(self, tensors: Tensors, opts: Any = None) -> Work | None:
        with self._operation(_Call.broadcast, opts) as operation:
            data = operation.output(only(tensors))
            operation.call(data, data, peer=0 if opts is None else opts.rootRank)
        return operation.end(tensors)

    def allgather(
        self, outputs: Sequence[Tensors], inputs: Tensors, opts: Any = None
    ) -> Work | None:
        with self._operation(_Call.all_gather, opts) as operation:
            data, blocks = only(inputs), only(outputs)
            out, counts = operation.concatenated_output(blocks, data), _counts_if_uneven(blocks)
            operation.call(data, out, in_counts=counts, out_counts=counts)
        return operation.end(blocks)

    def allgather_coalesced(
        self, outputs: Sequence[Tensors], inputs: Tensors, opts: Any = None
    ) -> Work | None:
        """`outputs[r][i]` gets rank r's `inputs[i]`."""
        with self._operation(_Call.all_gather, opts) as operation:
            for data, *blocks in zip(inputs, *outputs, strict=True):
                out, counts = operation.concatenated_output(blocks, data), _counts_if_uneven(blocks)
                operation.call(data, out, in_counts=counts, out_counts=counts)
        return operation.end([block for blocks in outputs for block in blocks])

    def all_gather_single(self, output: Tensor, input: Tensor, opts: Any = None) -> Work | None:
        return self.all_gather_single_coalesced([output], [input], opts)

    def all_gather_single_coalesced(
        self, outputs: Tensors, inputs: Tensors, opts: Any = None
    ) -> Work | None:
        with self._operation(_Call.all_gather, opts) as operation:
            for data, output in zip(inputs, outputs, strict=True):
                operation.call(data, operation.output(output))
        return operation.end(outputs)

    def reduce_scatter(
        self, outputs: Tensors, inputs: Sequence[Tensors], opts: Any = None
    ) -> Work | None:
        with self._operation(_Call.reduce_scatter, opts) as operation:
            out, blocks = operation.output(only(outputs)), only(inputs)
            data = operation.concatenated_input(blocks, out)
            operation.reduce(data, out, counts=_counts_if_uneven(blocks))
        return operation.end(outputs)

    def reduce_scatter_single(self, output: Tensor, input: Tensor, opts: Any = None) -> Work | None:
        return self.reduce_scatter_single_coalesced([output], [input], opts)

    def reduce_scatter_single_coalesced(
        self, outputs: Tensors, inputs: Tensors, opts: Any = None
    ) -> Work | None:
        with self._operation(_Call.reduce_scatter, opts) as operation:
            for data, output in zip(inputs, outputs, strict=True):
                operation.reduce(data, operation.output(output))
        return operation.end(outputs)

    def gather(self, outputs: Sequence[Tensors], inputs: Tensors, opts: Any) -> Work | None:
        with self._operation(_Call.gather, opts) as operation:
            data, blocks = only(inputs), only(outputs) if outputs else []
            out = operation.concatenated_output(_require_even(blocks), data) if blocks else None
            operation.call(data, out, peer=opts.rootRank)
        return operation.end(blocks)

    def gather_single(self, output: Tensor, input: Tensor, opts: Any) -> Work | None:
        with self._operation(_Call.gather, opts) as operation:
            operation.call(input, operation.output(output), peer=opts.rootRank)
        return operation.end([output])

    def scatter(self, outputs: Tensors, inputs: Sequence[Tensors], opts: Any) -> Work | None:
        with self._operation(_Call.scatter, opts) as operation:
            out, blocks = operation.output(only(outputs)), only(inputs) if inputs else []
            data = operation.concatenated_input(_require_even(blocks), out) if blocks else None
            operation.call(data, out, peer=opts.rootRank)
        return operation.end(outputs)

    def alltoall(self, outputs: Tensors, inputs: Tensors, opts: Any = None) -> Work | None:
        with self._operation(_Call.all_to_all, opts) as operation:
            data = operation.concatenated_input(inputs, inputs[0])
            out = operation.concatenated_output(outputs, data)
            operation.call(data, out, in_counts=_counts(inputs), out_counts=_counts(outputs))
        return operation.end(outputs)

    def all_to_all_single(
        self,
        output: Tensor,
        input: Tensor,
        output_rows: Sequence[int],
        input_rows: Sequence[int],
        opts: Any = None,
    ) -> Work | None:
        with self._operation(_Call.all_to_all, opts) as operation:
            # Counts are always passed, because this rank cannot know if other ranks' are equal.
            in_counts = _counts_of_rows(input, input_rows, self._size)
            out_counts = _counts_of_rows(output, output_rows, self._size)
            out = operation.output(output)
            operation.call(input, out, in_counts=in_counts, out_counts=out_counts)
        return operation.end([output])

    def barrier(self, opts: Any = None) -> Work | None:
        with self._operation(_Call.barrier, opts) as operation:
            operation.call(None, None)
        return operation.end([])

    def monitored_barrier(self, opts: Any, wait_all_ranks: bool = False) -> None:
        """Runs an ordinary blocking barrier, whose timeout already names every missing rank."""
        blocking = dist.BarrierOptions()
        blocking.asyncOp = False
        blocking.timeout = getattr(opts, "timeout", opts)
        self.barrier(blocking)

    def send(self, tensors: Tensors, to: int, tag: int) -> Work | None:
        with self._operation(_Call.send, None) as operation:
            operation.call(only(tensors), None, peer=to, tag=tag)
        return operation.end(tensors)

    def recv(self, tensors: Tensors, source: int, tag: int) -> Work | None:
        with self._operation(_Call.receive, None) as operation:
            operation.call(None, operation.output(only(tensors)), peer=source, tag=tag)
        return operation.end(tensors)

    def recv_anysource(self, tensors: Tensors, tag: int) -> NoReturn:
        raise Unsupported("ringway cannot receive from any source; name the sender with src")

    def set_timeout(self, timeout: timedelta) -> None:
        for queue in self._queues:
            queue.set_timeout(min(timeout, MAX_TIMEOUT))

    def abort(self) -> None:
        for queue in self._queues:
            queue.world.abort("its process group was aborted")
        close_queues(self._queues)

    def shutdown(self) -> None:
        """Finishes pending collectives and sends. As in Gloo, it does not wait for other ranks."""
        for queue in self._queues:
            for work in queue.unfinished.copy():
                if work.collective is not _Call.receive:
                    work.finish()
        close_queues(self._queues)

    allreduce_sparse = allreduce

    # Earlier releases of PyTorch call the same methods by these names.
    _allgather_base = all_gather_single
    allgather_into_tensor_coalesced = all_gather_single_coalesced
    _reduce_scatter_base = reduce_scatter_single
    reduce_scatter_tensor_coalesced = reduce_scatter_single_coalesced
    alltoall_base = all_to_all_single
