"""Tests the bootstrap under the real launchers, which `scripts/setup --launchers` installs."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ringway"
UNSHARE = ["unshare", "--net", "--pid", "--uts", "--ipc", "--mount-proc", "--kill-child"]
if os.geteuid() != 0:
    UNSHARE.append("--map-root-user")

BENCH = "ringway bench allreduce -b 8 -e 1K --json"
WORDS = json.dumps(BENCH.split())
OPEN_MPI = "mpirun.openmpi --allow-run-as-root --oversubscribe"
MPICH = "mpiexec.mpich"
TORCHRUN = "torchrun --no-python"

# Each of these takes the number of ranks next.
ON_ONE_HOST = {
    "openmpi": f"{OPEN_MPI} -n",
    "mpich": f"{MPICH} -launcher fork -n",
    "torchrun": f"{TORCHRUN} --standalone --nproc-per-node",
    "srun": "srun -N 1 -n",
    "srun-pmi2": "srun --mpi=pmi2 -N 1 -n",
    "ringway": "ringway run -n",
}
MPI_ON_TWO_HOSTS = {
    "openmpi": f"{OPEN_MPI} --mca plm_rsh_agent $PWD/remote --host node1:2,node2:2 -N 2",
    "mpich": f"{MPICH} -launcher rsh -launcher-exec $PWD/remote -hosts node1:2,node2:2 -n 4",
}
LAUNCHERS = ["openmpi", "mpich", "torchrun", "srun"]
WRAPPED = {
    # The second command keeps the shell from replacing itself with the first.
    "shell": f"sh -c '{BENCH} && true'",
    # Python also closes the descriptors that the launcher passed down.
    "python": f"{sys.executable} -c 'import subprocess; subprocess.check_call({WORDS})'",
}


@pytest.fixture
def cluster(run, root, tmp_path_factory, monkeypatch):
    """Runs a script with cluster.sh, or skips if a launcher that the script names is missing."""
    probe = [*UNSHARE, "ip", "link", "add", "one", "type", "veth", "peer", "name", "two"]
    if subprocess.run(probe, capture_output=True, check=False).returncode != 0:
        pytest.skip("needs the right to make namespaces")
    # The folder's name must be short, because launchers put Unix sockets there.
    monkeypatch.chdir(tmp_path_factory.mktemp("job"))
    monkeypatch.setenv("PATH", f"{CACHE}/slurm/bin:{CACHE}/slurm/sbin", prepend=":")
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:/usr/sbin:{CACHE}/torch/bin")
    # The tests may themselves run in a job.
    for name in list(os.environ):
        if name.startswith(("SLURM", "OMPI_", "PMI", "MPI_", "TORCHELASTIC_")):
            monkeypatch.delenv(name)

    def cluster(script):
        needed = {"mpirun.openmpi", "mpiexec.mpich", "torchrun"} & set(script.split())
        if {"srun", "sbatch"} & set(script.split()):
            if os.geteuid() != 0:
                pytest.skip("Slurm needs root")
            needed |= {"slurmctld", "slurmd", "srun"}
            script = f"start_slurm\n{script}"
        if missing := sorted(name for name in needed if not shutil.which(name)):
            pytest.skip(f"needs {', '.join(missing)}: run scripts/setup --launchers")
        helper = root / "tests/launchers/cluster.sh"
        return run("timeout", "--signal=KILL", 60, *UNSHARE, helper, script)

    return cluster


def check(output, hosts):
    """Checks for exactly one report, of a job whose ranks were on these hosts."""
    report = json.loads(output)
    assert report["ranks"] == len(hosts)
    assert [rank["host"] for rank in report["placement"]] == hosts
    assert {(row["wrong"], row["in_place"]["wrong"]) for row in report["results"]} == {(0, 0)}


@pytest.mark.parametrize("launcher", [*LAUNCHERS, "srun-pmi2"])
def test_one_host_needs_no_setting(cluster, launcher):
    check(cluster(f"{ON_ONE_HOST[launcher]} 4 {BENCH}").stdout, ["node1"] * 4)


@pytest.mark.parametrize("wrapper", WRAPPED)
@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_a_wrapper_changes_nothing(cluster, launcher, wrapper):
    check(cluster(f"{ON_ONE_HOST[launcher]} 2 {WRAPPED[wrapper]}").stdout, ["node1"] * 2)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        *(pytest.param(*[ON_ONE_HOST[name]] * 2, id=name) for name in LAUNCHERS),
        # With a fixed port, every job has the run id "none".
        pytest.param(
            f"{TORCHRUN} --master-port 29500 --nproc-per-node",
            f"{TORCHRUN} --master-port 29501 --nproc-per-node",
            id="torchrun-static",
        ),
        pytest.param(
            "salloc --no-shell -N 1 -n 4; srun --jobid 1 --overlap -n",
            "srun --jobid 1 --overlap -n",
            id="steps-of-one-allocation",
        ),
    ],
)
def test_two_jobs_on_one_host_do_not_mix(cluster, first, second):
    # The second job runs from start to end while the first one's rank 0 waits for its rank 1.
    Path("late.sh").write_text(f"""
        case ${{RANK:-${{OMPI_COMM_WORLD_RANK:-${{PMI_RANK:-$SLURM_PROCID}}}}}} in
          0) touch started ;;
          *) until [ -e second.done ]; do sleep 0.1; done ;;
        esac
        exec {BENCH}""")
    cluster(f"""
        {first} 2 sh late.sh >first.json &
        await test -e started
        sleep 0.5
        {second} 2 {BENCH} >second.json
        test ! -s first.json
        touch second.done
        wait $!""")
    for name in ("first.json", "second.json"):
        check(Path(name).read_text(), ["node1"] * 2)


@pytest.mark.parametrize(
    ("outer", "inner"),
    [
        ("srun", "torchrun"),
        ("srun", "openmpi"),
        ("srun", "mpich"),
        ("srun-pmi2", "mpich"),
        ("mpich", "openmpi"),
        ("openmpi", "torchrun"),
        ("torchrun", "ringway"),
    ],
)
def test_the_innermost_launcher_counts(cluster, outer, inner):
    result = cluster(f"{ON_ONE_HOST[outer]} 1 {ON_ONE_HOST[inner]} 3 {BENCH}")
    check(result.stdout, ["node1"] * 3)


def test_a_batch_script_without_srun_is_one_rank_and_warns(cluster):
    cluster(f"""
        sbatch --ntasks=4 --output=out --error=err --wrap '{BENCH}; echo $? >status'
        await test -s status""")
    assert Path("status").read_text() == "0\n"
    assert "srun" in Path("err").read_text()
    check(Path("out").read_text(), ["node1"])


def test_a_batch_script_with_an_address_and_no_srun_waits_for_nobody(cluster):
    cluster(f"""
        RINGWAY_ADDRESS=node1 sbatch --ntasks=4 --error=err --wrap '{BENCH}; echo $? >status'
        await test -s status""")
    assert Path("status").read_text() == "2\n"
    assert "no launcher" in Path("err").read_text()


def test_srun_on_two_hosts_bootstraps_at_the_first(cluster):
    # srun itself runs on the other host, so its address is not rank 0's.
    result = cluster(f"./remote node2 srun -N 2 --ntasks-per-node 2 {BENCH}")
    check(result.stdout, ["node1", "node1", "node2", "node2"])


@pytest.mark.parametrize(
    "rendezvous",
    ["--master-addr node1 --node-rank {}", "--rdzv-backend c10d --rdzv-endpoint node2:29400"],
    ids=["static", "c10d"],
)
def test_torchrun_on_two_hosts_bootstraps_at_the_master(cluster, rendezvous):
    agent = f"{TORCHRUN} --nnodes 2 --nproc-per-node 2 {rendezvous} {BENCH}"
    result = cluster(f"add_node2; ./remote node2 {agent.format(1)} & {agent.format(0)}; wait $!")
    check(result.stdout, ["node1", "node1", "node2", "node2"])


@pytest.mark.parametrize("address", ["node1", "10.9.0.1:7000"])
@pytest.mark.parametrize("launcher", MPI_ON_TWO_HOSTS)
def test_mpirun_on_two_hosts_bootstraps_at_the_given_address(cluster, launcher, address):
    mpirun = MPI_ON_TWO_HOSTS[launcher]
    result = cluster(f"add_node2; {mpirun} env RINGWAY_ADDRESS={address} {BENCH}")
    check(result.stdout, ["node1", "node1", "node2", "node2"])


@pytest.mark.parametrize("launcher", MPI_ON_TWO_HOSTS)
def test_mpirun_on_two_hosts_asks_for_an_address(cluster, launcher):
    result = cluster(f"add_node2; ! {MPI_ON_TWO_HOSTS[launcher]} {BENCH}")
    assert "RINGWAY_ADDRESS" in result.stderr
