"""What the package's functions take."""

from array import array
from datetime import timedelta
from os import PathLike
from typing import Any, Literal, Protocol, TypeAlias, TypedDict


class SupportsDLPack(Protocol):
    def __dlpack__(self, *arguments: Any, **keywords: Any) -> Any: ...


class SupportsBuffer(Protocol):
    def __buffer__(self, flags: int, /) -> memoryview: ...


Array: TypeAlias = "SupportsDLPack | SupportsBuffer | bytes | bytearray | memoryview | array[Any]"
Op: TypeAlias = Literal[
    "sum", "product", "prod", "min", "max", "average", "avg", "and", "or", "xor"
]
Duration: TypeAlias = timedelta | float | str  # A number is seconds, and a text such as "2s".
Path: TypeAlias = str | PathLike[str]


class Store(Protocol):
    """A program's own key-value store, through which ranks find each other."""

    def set(self, key: str, value: str, /) -> object:
        """Replaces any earlier value."""

    def get(self, key: str, /) -> str | bytes | None:
        """Gives None if the key is not there yet, and is then called again."""


class Options(TypedDict, total=False):
    """A communicator's settings. One that is left out comes from its RINGWAY_ variable."""

    timeout: Duration | None
    host_timeout: Duration | None
    host: str | None
    secret: str | None
    interfaces: str | None
    ports: str | None
    connections: int | None
    transport: str | None
    algorithm: str | None
    chunk_bytes: int | None
    reproducible: bool | None
    payload_limit: int | None
    cluster: Path | None
    trace: Path | None
    nccl: Path | None
    coordinator: str | None
    certificate: Path | None
    key: Path | None
    authority: Path | None
