"""Writes what nccl-tests would print for a machine with a given latency and bus bandwidth."""

H100 = "NVIDIA H100 80GB HBM3"
SHARED = {"all_gather", "reduce_scatter", "alltoall", "gather", "scatter"}
REDUCING = {"all_reduce", "reduce_scatter", "reduce", "sendrecv"}
ROOTED = {"broadcast", "reduce", "gather", "scatter"}
HEADER = """\
#                                                              out-of-place                       in-place
#       size         count      type   redop    root     time   algbw   busbw #wrong     time   algbw   busbw #wrong
#        (B)    (elements)                               (us)  (GB/s)  (GB/s)            (us)  (GB/s)  (GB/s)
"""  # noqa: E501
FOOTER = "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 99.9\n"


def bus_factor(collective, ranks):
    others = (ranks - 1) / ranks
    return 2 * others if collective == "all_reduce" else others if collective in SHARED else 1


def rows(busbw, ranks, collective="all_reduce", sizes=None, latency=30e-6, slowdown=lambda size: 1):
    """Each row in the three parts in which it is printed."""
    factor = bus_factor(collective, ranks)
    for size in sizes or [2**power for power in range(16, 34)]:
        count = size // 4 // (ranks if collective in SHARED else 1)
        size = count * 4 * (ranks if collective in SHARED else 1)  # noqa: PLW2901
        seconds = (latency + size * (factor or 1) / busbw / 1e9) * slowdown(size)
        algbw = size / seconds / 1e9
        half = f"  {seconds * 1e6:7.1f}  {algbw:6.2f}  {algbw * factor:6.2f}  "
        op = "sum" if collective in REDUCING else "none"
        root = 0 if collective in ROOTED else -1
        in_place = "  N/A" if collective in ("alltoall", "sendrecv") else "    0"
        yield f"{size:12}  {count:12}     float  {op:>6}  {root:6}", half + "    0", half + in_place


def devices(names, gpus, gpu=H100):
    heading = "# nThread 1 nGpus 1 minBytes 8 maxBytes 8589934592 step: 2(factor) iters: 20\n"
    return heading + "".join(
        f"#  Rank {rank:2} Group  0 Pid {700 + rank} on {names[rank // gpus]} "
        f"device {rank % gpus:2} [0x1b] {gpu}\n"
        for rank in range(len(names) * gpus)
    )


def table(*arguments, **how):
    return HEADER + "".join("".join(row) + "\n" for row in rows(*arguments, **how)) + FOOTER


def log(busbw, hosts=2, gpus=8, gpu=H100, info="", **how):
    """`hosts` is their count or their names."""
    names = [f"n{index}" for index in range(hosts)] if isinstance(hosts, int) else hosts
    return devices(names, gpus, gpu) + info + table(busbw, len(names) * gpus, **how)


def info(*texts, host="n0", gpu=0):
    return "".join(f"{host}:70{gpu}:80{gpu} [{gpu}] NCCL INFO {text}\n" for text in texts)


def start_up(network="IB", mark="/GDRDMA", ports=8, hosts=2):
    """NCCL's lines for hosts of eight GPUs."""
    listed = " ".join(f"[{port}]mlx5_{port}:1/IB" for port in range(ports))
    return "".join(
        info(
            "NCCL version 2.27.7+cuda12.4",
            f"NET/IB : Using {listed} [RO]; OOB eth0:192.0.2.1<0>",
            f"Using network {network}",
            f"comm 0x5 rank {8 * host + gpu} nranks {8 * hosts} busId 1b - Init START",
            f"Channel 0{gpu}/0 : 0[0] -> 8[0] [send] via NET/{network}/{gpu % ports}{mark}",
            host=f"n{host}",
            gpu=gpu,
        )
        for host in range(hosts)
        for gpu in range(8)
    )
