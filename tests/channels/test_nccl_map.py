"""The map from Ringway's functions to NCCL's, in src/channels/README.md, names real functions."""

import re


def test_every_function_in_the_map_exists(root):
    text = (root / "src/channels/README.md").read_text()
    rows = re.findall(r"^\| `([^`]+)` \|([^|]+)\|", text, re.MULTILINE)
    assert rows
    for file, functions in rows:
        code = re.sub(r"//.*", "", (root / "src" / file).read_text())
        for name in functions.replace("`", "").split(","):
            owner, _, function = name.strip().rpartition("::")
            # A definition is followed by its body, or by a constructor's initialisers.
            assert re.search(rf"\b{function}\([^;{{}}]*\)( const)?\s*[{{:]", code), (file, name)
            assert not owner or re.search(rf"class {owner}\b|{owner}::{function}\(", code), name
