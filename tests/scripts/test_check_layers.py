"""Tests the layer check on source trees of one file."""

import shutil
import sys

import pytest


@pytest.mark.parametrize(
    ("name", "line", "fault"),
    [
        ("src/exec/a.cpp", '#include "schedule/b.hpp"', None),
        ("src/base/a.cpp", "#include <ringway/error.hpp>", None),
        ("src/schedule/a.hpp", '#include "exec/b.hpp"', "schedule may not include exec"),
        ("src/schedule/a.hpp", "#include <exec/b.hpp>", "schedule may not include exec"),
        ("src/schedule/a.hpp", '#include "../exec/b.hpp"', "schedule may not include .."),
        ("src/plan/a.hpp", '#include "nccl/b.hpp"', "plan may not include nccl"),
        ("src/other/a.cpp", "#include <vector>", "src/other is not a layer"),
        ("include/ringway/a.h", '#include "base/b.hpp"', "may not include base"),
        ("src/os/a.cpp", "#include <sys/mman.h>", None),
        ("src/cli/a.cpp", "#include <unistd.h>", "only os may include unistd.h"),
        ("src/transport/tcp/a.cpp", "#include <sys/socket.h>", "only os may include"),
        ("src/gpu/a.cpp", "// NCCL runs this call.", None),
        ("src/engine/a.cpp", 'return "nccl";', "engine may not mention NCCL"),
    ],
)
def test_each_broken_rule_is_named(run, root, tmp_path, name, line, fault):
    (tmp_path / name).parent.mkdir(parents=True)
    (tmp_path / name).write_text(f"{line}\n")
    (tmp_path / "src").mkdir(exist_ok=True)
    shutil.copy(root / "src/CMakeLists.txt", tmp_path / "src")
    result = run(
        sys.executable, root / "scripts/check_layers.py", tmp_path, status=int(bool(fault))
    )
    if fault:
        assert name in result.stderr
        assert fault in result.stderr
