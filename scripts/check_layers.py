"""Checks that includes point down the layers of src/, and that public headers include none."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = (
    *("cli", "report", "explain", "gpu", "sketch", "runtime", "transport", "plan", "simulate"),
    *("schedule", "channels", "topology", "fabric", "tables", "base"),
)
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^/">]*)')


def faults(root: Path) -> Iterator[str]:
    for path in sorted([*root.glob("src/**/*.[ch]*"), *root.glob("include/**/*.h*")]):
        top, folder, *_ = (name := path.relative_to(root)).parts
        if top == "src" and folder not in LAYERS:
            yield f"{name}: src/{folder} is not a layer"
            continue
        allowed = LAYERS[LAYERS.index(folder) :] if top == "src" else ()
        for number, line in enumerate(path.read_text().splitlines(), 1):
            match = INCLUDE.match(line)
            if match and (match[1] == '"' or match[2] in LAYERS) and match[2] not in allowed:
                yield f"{name}:{number}: {folder} may not include {match[2]}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1] if sys.argv[1:] else "."))) or None)
