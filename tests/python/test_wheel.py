"""The package as pip installs it, from a wheel and from git. Each builds the whole project."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from jobs import require_package

require_package()

ROOT = Path(__file__).parents[2]
SYSTEM = ("linux-vdso", "/lib64/ld-", "/lib/ld-", "libc.", "libm.", "libgcc_s.", "libstdc++.")
PROGRAM = """
import numpy, ringway
world = ringway.Communicator.from_environment()
data = numpy.ones(3)
world.all_reduce(data)
assert data.tolist() == [2] * 3 and ringway.quantiles(world, numpy.arange(4.0), 2)[0] == 2
"""

pytestmark = pytest.mark.skipif(
    not os.environ.get("RINGWAY_TEST_FULL"),
    reason="scripts/test --full builds the wheels",
)


@pytest.fixture(autouse=True)
def outside_the_checkout(only_loopback, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)


def pip(environment, *arguments):
    cache = {"CMAKE_CXX_COMPILER_LAUNCHER": shutil.which("ccache") or ""}
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    command = [environment / "bin/pip", "--quiet", *arguments]
    subprocess.run(command, env=cache | os.environ, check=True, timeout=1500)


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONPATH", raising=False)
        source = f"git+{ROOT.as_uri()}"
        if request.param == "wheel":
            pip(folder / "builder", "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
            (source,) = folder.glob("*.whl")
            assert {
                name.split("/")[0].split("-")[0] for name in zipfile.ZipFile(source).namelist()
            } == {"ringway", "_ringway_autoload"}
        elif not (ROOT / ".git").exists():
            pytest.skip("this is not a git checkout")
        pip(folder / "user", "install", source)
    return folder / "user"


def test_the_package_and_the_command_work(run, installed):
    command, python = installed / "bin/ringway", installed / "bin/python"
    run(command, "run", "-n", 2, "--", python, "-c", PROGRAM)
    version = run(python, "-c", "from importlib.metadata import version; print(version('ringway'))")
    assert run(command, "--version").stdout == f"ringway {version.stdout}"
    cluster = ROOT / "examples/clusters/two-leaves.toml"
    run(
        python,
        "-c",
        f"import ringway; assert ringway.plan('{cluster}', size='1GiB')['seconds'] > 0",
    )


def test_the_package_needs_only_the_runtimes_of_the_system(run, installed):
    (package,) = installed.glob("lib/*/site-packages/ringway")
    assert (package / "py.typed").exists()
    for program in [package / "bin/ringway", *package.glob("_core.*.so")]:
        lines = [line.strip() for line in run("ldd", program).stdout.splitlines()]
        bundled = [line.split()[0] for line in lines if str(package) in line]
        assert [line for line in lines if not line.startswith((*SYSTEM, *bundled))] == []
        assert all((package / f"lib/{name}.copyright").exists() for name in bundled)


def test_the_package_finds_its_modules(run, installed, build):
    if not any(build.glob("lib/libringway-ucx-*")):
        pytest.skip("there is no UCX")
    command, python = installed / "bin/ringway", installed / "bin/python"
    over_ucx = {"RINGWAY_TRANSPORT": "ucx", "UCX_TLS": "sm,self"}
    run(command, "run", "-n", 2, "--", python, "-c", PROGRAM, **over_ucx)
    run(command, "bench", "allreduce", "--ranks", 2, "-e", "1K", **over_ucx)


def test_pytorch_finds_the_backend_with_no_import(run, installed):
    torch = pytest.importorskip("torch")
    program = f"""
import sys
sys.path.append("{Path(torch.__file__).parents[1]}")
import torch.distributed as dist
dist.init_process_group("ringway", store=dist.HashStore(), rank=0, world_size=1)
dist.barrier()
print(sys.modules["ringway"].__file__)
"""
    assert run(installed / "bin/python", "-c", program).stdout.startswith(str(installed))
