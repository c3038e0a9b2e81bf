"""Keeps the contributor page true to the code."""

import re


def test_each_named_file_exists_and_has_the_named_symbol(root):
    page = (root / "docs/contributing.md").read_text()
    places = re.findall(r"(?:`([\w:]+)`\s+in\s+)?`((?:src|include|tests)/[^`]*)`", page)
    assert sum(bool(symbol) for symbol, _ in places) > 12
    for symbol, path in places:
        assert (root / path).exists(), path
        if symbol and (root / path).is_file():
            text = (root / path).read_text()
            assert all(re.search(rf"\b{name}\b", text) for name in symbol.split("::")), symbol
