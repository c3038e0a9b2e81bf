"""C and C++ programs can build against an installed Ringway, even after it has been moved."""

from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture
def prefix(run, build, tmp_path, sanitizers):
    if sanitizers:
        pytest.skip("a sanitized library links only into sanitized programs")
    run("cmake", "--install", build, "--prefix", tmp_path / "first")
    return (tmp_path / "first").rename(tmp_path / "moved")


def assert_runs(run, launcher, program):
    lines = run(launcher, "run", "-n", 3, "--", program).stdout.splitlines()
    assert sorted(lines) == [f"rank {rank} of 3" for rank in range(3)]


@pytest.mark.parametrize("program", ["use_from_c", "use_from_cpp"])
def test_programs_run_in_the_build_tree(run, program):
    assert_runs(run, "ringway", program)


def test_a_cmake_project_finds_the_library(run, prefix, tmp_path):
    run("cmake", "-G", "Ninja", "-S", HERE, "-B", tmp_path / "user", CMAKE_PREFIX_PATH=prefix)
    run("cmake", "--build", tmp_path / "user")
    for program in ["use_from_c", "use_from_cpp"]:
        assert_runs(run, prefix / "bin/ringway", tmp_path / "user" / program)


@pytest.mark.parametrize(
    ("compiler", "standard", "source"),
    [("cc", "c99", "use_from_c.c"), ("c++", "c++20", "use_from_cpp.cpp")],
)
def test_pkg_config_finds_the_library(run, prefix, tmp_path, compiler, standard, source):
    folder = next(prefix.rglob("ringway.pc")).parent
    flags = run(
        "pkg-config", "--cflags", "--libs", "ringway", PKG_CONFIG_PATH=folder
    ).stdout.split()
    flags += [f"-std={standard}", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    run(compiler, HERE / source, *flags, f"-Wl,-rpath,{folder.parent}", "-o", tmp_path / "user")
    assert_runs(run, prefix / "bin/ringway", tmp_path / "user")


def test_the_library_exports_only_its_api(run, prefix):
    listing = run("nm", "-DCj", "--defined-only", next(prefix.rglob("libringway.so.0"))).stdout
    names = {line.removeprefix("typeinfo name for ") for line in listing.splitlines()}
    names = {name.removeprefix("typeinfo for ").removeprefix("vtable for ") for name in names}
    assert "ringway_all_reduce" in names
    public = ["Communicator", "Pending", "Buffer", "Error", "to_", "version", "Coordinator"]
    public += ["Table::", "Sketch::", "Cuts::", "quantiles", "DeviceBytes::"]
    allowed = ("ringway_", "RINGWAY_", *(f"ringway::{name}" for name in public))
    assert [name for name in names if not name.startswith(allowed)] == []
