"""Checks the rules that keep the layers of src/ apart.

A layer includes only itself and the layers that src/CMakeLists.txt declares before it, and a public
header includes no layer. Only os/ includes the operating system's headers. The layers that run
collectives do not mention NCCL.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

INCLUDE = re.compile(r'\s*#\s*include\s*(["<])(([^/">]*)[^">]*)')
SYSTEM_HEADER = re.compile(
    r"(sys|linux|net|netinet|arpa)/.*"
    r"|(unistd|fcntl|sched|poll|signal|pthread|dlfcn|netdb|ifaddrs|spawn|termios)\.h"
)
RUNTIME = ("call", "kernels", "transport", "bootstrap", "control", "exec", "engine", "federation")
# The name of the benchmark suite, whose sizes the library follows, is allowed.
NCCL = re.compile(r"nccl(?!-tests)", re.IGNORECASE)


def faults(root: Path) -> Iterator[str]:
    """Yields one message for each place under `root` that breaks a rule."""
    layers = re.findall(r"^layer\((\w+)", (root / "src/CMakeLists.txt").read_text(), re.MULTILINE)
    for path in sorted([*root.glob("src/**/*.[ch]*"), *root.glob("include/**/*.h*")]):
        top, folder, *_ = (name := path.relative_to(root)).parts
        if top == "src" and folder not in layers:
            yield f"{name}: src/{folder} is not a layer"
            continue
        allowed = layers[: layers.index(folder) + 1] if top == "src" else []
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if folder in RUNTIME and NCCL.search(line):
                yield f"{name}:{number}: {folder} may not mention NCCL"
            if not (match := INCLUDE.match(line)):
                continue
            quote, header, layer = match.groups()
            if (quote == '"' or layer in layers) and layer not in allowed:
                yield f"{name}:{number}: {folder} may not include {layer}"
            elif SYSTEM_HEADER.fullmatch(header) and folder != "os":
                yield f"{name}:{number}: only os may include {header}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1] if sys.argv[1:] else "."))) or None)
