"""scripts/clang_tidy.py finds the same faults in a file that it checks alone or with others."""

import shutil
import sys

import pytest

pytestmark = pytest.mark.skipif(
    not shutil.which("clang-tidy-22"), reason="scripts/setup --lint installs clang-tidy"
)

FILES = {
    "src/clean.cpp": "int main() { return 0; }\n",
    "src/misnamed.cpp": "int BadName() { return 0; }\n",
    "src/null.cpp": "int load() {\n  const int* none = nullptr;\n  return *none;\n}\n",
    "src/user.cpp": '#include "header.hpp"\n',
    "src/header.hpp": "#pragma once\nint BadHeader();\n",
}
MISNAMED, NULL, HEADER = "misnamed.cpp:1:5", "core.NullDereference", "header.hpp:2:5"


@pytest.fixture
def tidy(run, root, tmp_path, monkeypatch):
    """Makes a project of one unity unit, and returns a function that checks some of its files."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "src").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    shutil.copy(root / ".clang-tidy", tmp_path)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(toy CXX)\n"
        f"add_library(toy OBJECT {' '.join(FILES)})\n"
    )
    run("cmake", "-B", "build", "-DCMAKE_UNITY_BUILD=ON", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    script = [sys.executable, root / "scripts/clang_tidy.py", "build", "build/lint"]
    return lambda names, *flags, status=1: (
        run(*script, *flags, stdin="\n".join(names), status=status).stdout
    )


@pytest.mark.parametrize(("flags", "units"), [([], 1), (["--per-file"], 4)])
def test_each_fault_is_found(tidy, flags, units):
    printed = tidy(FILES, *flags)
    assert f"4 of 4 source files, in {units} units" in printed
    assert [fault for fault in (MISNAMED, NULL, HEADER) if fault not in printed] == []


def test_only_the_named_files_are_checked(tidy):
    assert "1 of 4" in tidy(["src/clean.cpp", "README.md"], status=0)
    printed = tidy(["src/header.hpp"])
    assert HEADER in printed
    assert MISNAMED not in printed
