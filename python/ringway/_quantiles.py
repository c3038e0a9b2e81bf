"""Weighted quantiles of a table's columns, each with proven bounds on its rank."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, overload

from ringway import _core
from ringway._communicator import Communicator
from ringway._types import Array

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Column = NDArray[np.float64]


@dataclass(frozen=True, eq=False, repr=False)
class Cuts(Sequence["Column"]):
    """Where each column's bins begin: `cuts[c]` has increasing values of column c.

    A bin holds the values from one cut up to, but not including, the next. The share of the weight
    strictly below `cuts[c][i]` lies between `rank_low[c][i]` and `rank_high[c][i]`.
    """

    values: tuple[Column, ...]
    rank_low: tuple[Column, ...]
    rank_high: tuple[Column, ...]

    def __len__(self) -> int:
        return len(self.values)

    @overload
    def __getitem__(self, column: int) -> Column: ...
    @overload
    def __getitem__(self, column: slice) -> tuple[Column, ...]: ...
    def __getitem__(self, column: int | slice) -> Column | tuple[Column, ...]:
        return self.values[column]

    def __repr__(self) -> str:
        most = max(map(len, self), default=0)
        return f"<ringway.Cuts of {len(self)} columns, with up to {most} cuts each>"


def _cuts_from(columns: list[tuple[bytes, bytes, bytes]]) -> Cuts:
    import numpy as np  # noqa: PLC0415 - it would slow each start of the command

    return Cuts(*(tuple(np.frombuffer(column[part]) for column in columns) for part in range(3)))


def quantiles(
    comm: Communicator,
    array: Array,
    bins: int = 256,
    weights: Array | None = None,
    *,
    threads: int = 1,
    stream: int | None = None,
) -> Cuts:
    """Collective: the cuts of all ranks' rows together. Every rank gets the same.

    `array` is rows by columns, or one column, of float32 or float64 with any strides. NaN is a
    missing value. If one rank's table is refused, all raise, and `comm` stays usable.
    """
    return _cuts_from(_core.quantiles(comm._native, array, weights, bins, threads, stream))


class Sketch:
    """A summary of any number of rows. With a `stream` it lies on the current GPU, as must they."""

    def __init__(
        self, columns: int, bins: int = 256, *, threads: int = 1, stream: int | None = None
    ) -> None:
        self._native = _core.new_sketch(columns, bins, threads, stream)

    @staticmethod
    def deserialize(data: Array, *, threads: int = 1, stream: int | None = None) -> Sketch:
        """Reads what `serialize` wrote, in this or an earlier version. Refuses damaged bytes."""
        sketch = Sketch.__new__(Sketch)
        sketch._native = _core.read_sketch(data, threads, stream)
        return sketch

    @property
    def columns(self) -> int:
        return self._native.columns()

    @property
    def bins(self) -> int:
        return self._native.bins()

    def add(self, array: Array, weights: Array | None = None) -> None:
        """How the same rows are cut into batches does not change the result."""
        self._native.add(array, weights)

    def merge(self, other: Sketch) -> None:
        """Adds the other's rows. Both must have the same columns and bins."""
        self._native.merge(other._native)

    def prune(self, entries: int) -> None:
        """Keeps at most `entries` values of each column. The bounds stay true, but move apart."""
        self._native.prune(entries)

    def cuts(self, comm: Communicator | None = None) -> Cuts:
        """Of this sketch; or, as a collective call, of all ranks' sketches together."""
        return _cuts_from(self._native.cuts(None if comm is None else comm._native))

    def serialize(self) -> bytes:
        return self._native.serialize()

    def __reduce__(self) -> tuple[Callable[[bytes], Sketch], tuple[bytes]]:
        return Sketch.deserialize, (self.serialize(),)

    def __repr__(self) -> str:
        return f"<ringway.Sketch of {self.columns} columns, for {self.bins} bins>"
