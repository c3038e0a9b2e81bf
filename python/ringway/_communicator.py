"""The communicator: the public form of the binding's two calls, `run` and `start`."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NoReturn, Protocol

from ringway import _core
from ringway._errors import MergeFailed, Unsupported
from ringway._types import Array, Duration, Op, Options, Store

if TYPE_CHECKING:
    from typing_extensions import Unpack

# Looking a member up in its enumeration would slow the shortest calls.
_ALL_REDUCE = _core.Collective.all_reduce
_REDUCE_SCATTER = _core.Collective.reduce_scatter
_ALL_GATHER = _core.Collective.all_gather
_ALL_TO_ALL = _core.Collective.all_to_all
_BROADCAST = _core.Collective.broadcast
_REDUCE = _core.Collective.reduce
_GATHER = _core.Collective.gather
_SCATTER = _core.Collective.scatter
_BARRIER = _core.Collective.barrier
_SEND = _core.Collective.send
_RECEIVE = _core.Collective.receive


class Pending(Protocol):
    """A started call. Its arrays belong to Ringway until it is done. Dropping it waits for it."""

    def wait(self) -> None:
        """Blocks until the call is done, and raises its error if it failed."""

    def done(self) -> bool:
        """Whether `wait` would return, or raise, at once."""


class Communicator:
    """A group of processes that make the same collective calls in the same order.

    An array is anything contiguous with DLPack or the buffer protocol, and is never copied. Calls
    release the GIL. A `stream` is the number of a CUDA stream, for arrays on a GPU.
    """

    __slots__ = ("__weakref__", "_native")

    def __init__(self, native: _core.Communicator) -> None:
        """Use `from_environment` or `connect`."""
        self._native = native

    @staticmethod
    def from_environment(**options: Unpack[Options]) -> Communicator:
        """Joins the job in the launcher's variables. With no launcher it has one rank."""
        return Communicator(_core.from_environment(options))

    @staticmethod
    def connect(rank: int, size: int, at: str | Store, **options: Unpack[Options]) -> Communicator:
        """Joins a job whose rank 0 listens at "host:port", or leaves its address in a store."""
        return Communicator(_core.connect(rank, size, at, options))

    @property
    def rank(self) -> int:
        return self._native.rank()

    @property
    def size(self) -> int:
        return self._native.size()

    @property
    def is_federated(self) -> bool:
        """Whether the ranks are parties that talk only to a coordinator."""
        return self._native.is_federated()

    @property
    def last_algorithm(self) -> str:
        """The name of the algorithm chosen for the latest call."""
        return self._native.last_algorithm()

    def host(self, rank: int) -> str:
        return self._native.host(rank)

    def transport(self, rank: int, other: int) -> str:
        """What carries data between two ranks: "shared-memory", "tcp", "ucx" or "tls"."""
        return self._native.transport(rank, other)

    def former_rank(self, rank: int) -> int:
        """A rank's number in the communicator that this one was split or shrunk from."""
        return self._native.former_rank(rank)

    def all_reduce(
        self, data: Array, op: Op = "sum", *, out: Array | None = None, stream: int | None = None
    ) -> None:
        """Every rank gets the reduction of all ranks' elements, in `out` or else in place."""
        self._native.run(_ALL_REDUCE, data, data if out is None else out, op, stream)

    def reduce_scatter(
        self,
        data: Array,
        out: Array,
        op: Op = "sum",
        *,
        counts: Iterable[int] | None = None,
        stream: int | None = None,
    ) -> None:
        """Rank r gets share r of the reduction. `counts` has each share's elements, if unequal."""
        self._native.run(_REDUCE_SCATTER, data, out, op, stream, None, None, counts, counts)

    def all_gather(
        self,
        data: Array,
        out: Array,
        *,
        counts: Iterable[int] | None = None,
        stream: int | None = None,
    ) -> None:
        """Share r of every rank's `out` is rank r's `data`."""
        self._native.run(_ALL_GATHER, data, out, None, stream, None, None, counts, counts)

    def all_to_all(
        self,
        data: Array,
        out: Array,
        *,
        in_counts: Iterable[int] | None = None,
        out_counts: Iterable[int] | None = None,
    ) -> None:
        """Share j of rank r's `data` becomes share r of rank j's `out`."""
        self._native.run(_ALL_TO_ALL, data, out, None, None, None, None, in_counts, out_counts)

    def broadcast(self, data: Array, root: int, *, stream: int | None = None) -> None:
        """Every rank gets the root's `data`."""
        self._native.run(_BROADCAST, data, data, None, stream, root)

    def reduce(self, data: Array, root: int, op: Op = "sum", *, out: Array | None = None) -> None:
        """The root gets the reduction, in `out` or else in place."""
        self._native.run(_REDUCE, data, data if out is None else out, op, None, root)

    def gather(self, data: Array, out: Array | None, root: int) -> None:
        """Share r of the root's `out` is rank r's `data`."""
        self._native.run(_GATHER, data, out, None, None, root)

    def scatter(self, data: Array | None, out: Array, root: int) -> None:
        """Rank r gets share r of the root's `data`."""
        self._native.run(_SCATTER, data, out, None, None, root)

    def barrier(self) -> None:
        """Returns once all ranks have called it."""
        self._native.run(_BARRIER)

    def send(self, data: Array, to: int, tag: int = 0) -> None:
        """May wait for the receive, whose count, type and tag must be the same."""
        self._native.run(_SEND, data, None, None, None, to, tag)

    def receive(self, out: Array, source: int, tag: int = 0) -> None:
        """Takes the next message from `source`."""
        self._native.run(_RECEIVE, None, out, None, None, source, tag)

    # The same calls, advanced by a thread of the communicator while the caller goes on.

    def start_all_reduce(
        self, data: Array, op: Op = "sum", *, out: Array | None = None, stream: int | None = None
    ) -> Pending:
        return self._native.start(_ALL_REDUCE, data, data if out is None else out, op, stream)

    def start_reduce_scatter(
        self,
        data: Array,
        out: Array,
        op: Op = "sum",
        *,
        counts: Iterable[int] | None = None,
        stream: int | None = None,
    ) -> Pending:
        return self._native.start(
            _REDUCE_SCATTER, data, out, op, stream, None, None, counts, counts
        )

    def start_all_gather(
        self,
        data: Array,
        out: Array,
        *,
        counts: Iterable[int] | None = None,
        stream: int | None = None,
    ) -> Pending:
        return self._native.start(_ALL_GATHER, data, out, None, stream, None, None, counts, counts)

    def start_all_to_all(
        self,
        data: Array,
        out: Array,
        *,
        in_counts: Iterable[int] | None = None,
        out_counts: Iterable[int] | None = None,
    ) -> Pending:
        return self._native.start(
            _ALL_TO_ALL, data, out, in_counts=in_counts, out_counts=out_counts
        )

    def start_broadcast(self, data: Array, root: int, *, stream: int | None = None) -> Pending:
        return self._native.start(_BROADCAST, data, data, None, stream, root)

    def start_reduce(
        self, data: Array, root: int, op: Op = "sum", *, out: Array | None = None
    ) -> Pending:
        return self._native.start(_REDUCE, data, data if out is None else out, op, None, root)

    def start_gather(self, data: Array, out: Array | None, root: int) -> Pending:
        return self._native.start(_GATHER, data, out, None, None, root)

    def start_scatter(self, data: Array | None, out: Array, root: int) -> Pending:
        return self._native.start(_SCATTER, data, out, None, None, root)

    def start_barrier(self) -> Pending:
        return self._native.start(_BARRIER)

    def start_send(self, data: Array, to: int, tag: int = 0) -> Pending:
        return self._native.start(_SEND, data, None, None, None, to, tag)

    def start_receive(self, out: Array, source: int, tag: int = 0) -> Pending:
        return self._native.start(_RECEIVE, None, out, None, None, source, tag)

    def all_reduce_v(
        self, data: Array, merge: Callable[[bytes, bytes], Array] | None, *, name: str = ""
    ) -> bytes:
        """Every rank gets the merge of all ranks' payloads, which may have any sizes.

        `merge(left, right)` need not commute: `left` stands for the lower ranks. The ranks must
        agree on the `name`. In a federation the coordinator's merge of that name runs instead.
        """
        raised: list[BaseException] = []

        def merge_and_remember(left: bytes, right: bytes) -> Array:
            assert merge is not None
            try:
                return merge(left, right)
            except BaseException as error:
                raised.append(error)
                raise

        try:
            return self._native.all_reduce_v(
                data, merge_and_remember if callable(merge) else None, name
            )
        except MergeFailed as failure:
            if raised and not isinstance(raised[0], Exception):
                raise raised.pop() from None
            raise failure from (raised.pop() if raised else None)

    def split(self, color: int, key: int = 0) -> Communicator | None:
        """Collective. Ranks of one colour form a new communicator; a negative one joins none."""
        group = self._native.split(color, key)
        return None if group is None else Communicator(group)

    def shrink(self) -> Communicator:
        """Collective over the survivors of a failure: gives them a new communicator."""
        return Communicator(self._native.shrink())

    def allocate(self, size: int) -> memoryview:
        """Collective. Zeroed bytes that ranks on this host use in place, which saves the copies."""
        return self._native.allocate(size)

    def set_timeout(self, timeout: Duration) -> None:
        """Changes how long this rank waits without progress, once its started calls are done."""
        self._native.set_timeout(timeout)

    def close(self) -> None:
        """Collective, and optional. Confirms that all ranks made the same calls."""
        self._native.close()

    def abort(self, reason: str = "") -> None:
        """Fails the communicator on every rank, waiting calls included. Safe from any thread."""
        self._native.abort(reason)

    def __enter__(self) -> Communicator:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """Closes it; or, on an exception, tells the other ranks of that."""
        if error is None:
            self.close()
        else:
            self.abort(ascii(error))

    def __reduce__(self) -> NoReturn:
        raise Unsupported("a communicator stays in its process; each rank must join by itself")

    def __repr__(self) -> str:
        return f"<ringway.Communicator, rank {self.rank} of {self.size}>"
