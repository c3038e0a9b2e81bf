import sys

import pytest


@pytest.mark.parametrize(
    ("name", "include", "status"),
    [
        ("src/runtime/a.cpp", '"schedule/b.hpp"', 0),
        ("src/base/a.cpp", "<ringway/error.hpp>", 0),
        ("src/schedule/a.hpp", '"runtime/b.hpp"', 1),
        ("src/schedule/a.hpp", "<runtime/b.hpp>", 1),
        ("src/schedule/a.hpp", '"../runtime/b.hpp"', 1),
        ("src/other/a.cpp", "<vector>", 1),
        ("include/ringway/a.h", '"base/b.hpp"', 1),
    ],
)
def test_includes_must_point_down(run, root, tmp_path, name, include, status):
    (tmp_path / name).parent.mkdir(parents=True)
    (tmp_path / name).write_text(f"#include {include}\n")
    result = run(sys.executable, root / "scripts/check_layers.py", tmp_path, status=status)
    assert (name in result.stderr) == bool(status)
