"""The exceptions, one for each of the library's error codes."""

from collections.abc import Iterable


class Error(RuntimeError):
    """What Ringway raises. `ranks` are those at fault; it is empty if the fault is this rank's."""

    def __init__(self, message: str, ranks: Iterable[int] = ()) -> None:
        super().__init__(message)
        self.ranks = tuple(ranks)


class InvalidArgument(Error, ValueError):
    """This rank's arguments or settings are wrong."""


class Mismatch(Error):
    """Ranks disagree on a call or a setting."""


class Timeout(Error):
    """A rank did not take part in time."""


class PeerLost(Error):
    """A rank died, or left while it was needed."""


class Unsupported(Error, NotImplementedError):
    """The request is well formed, but Ringway cannot serve it."""


class SystemFailure(Error):
    """The operating system, CUDA or NCCL refused something."""


class Aborted(Error):
    """A rank called `abort`, or was interrupted."""


class MergeFailed(Error):
    """The merge of an `all_reduce_v` raised."""


class TooLarge(Error):
    """A payload is over the limit."""


_BY_CODE: dict[int, type[Error]] = {
    1: InvalidArgument,
    2: Mismatch,
    3: Timeout,
    4: PeerLost,
    5: Unsupported,
    6: SystemFailure,
    7: Aborted,
    8: MergeFailed,
    9: TooLarge,
}

for _kind in (Error, *_BY_CODE.values()):
    _kind.__module__ = "ringway"  # As tracebacks show it.


def error_from(code: int, message: bytes, ranks: list[int]) -> Error:
    """For the binding. A message may have been cut in the middle of a character."""
    return _BY_CODE[code](message.decode(errors="replace"), ranks)
