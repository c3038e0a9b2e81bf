"""The cases of the benchmark of collectives, and the tables and the plot of their results."""

import statistics
from dataclasses import dataclass
from pathlib import Path

SIZES = (8, 1 << 10, 64 << 10, 1 << 20, 16 << 20, 64 << 20)


@dataclass(frozen=True)
class Case:
    collective: str
    ranks: int
    tcp: bool = False
    allocate: bool = False
    fresh: bool = False  # The input is written anew before each call.
    ucx: str = ""  # This names the back end of UCX, if the case uses UCX.

    @property
    def sizes(self) -> tuple[int, ...]:
        sizes = SIZES[1:-1] if self.fresh else SIZES
        return tuple(size for size in sizes if size >= 64 << 10 or not self.allocate)

    @property
    def name(self) -> str:
        how = "-tcp" * self.tcp + "-allocate" * self.allocate + f"-ucx-{self.ucx}" * bool(self.ucx)
        return f"{self.collective}-{self.ranks}{how}{'-fresh' * self.fresh}"

    @property
    def title(self) -> str:
        how = ", TCP" * self.tcp + ", allocate" * self.allocate + ", fresh input" * self.fresh
        how += f", UCX {self.ucx}" * bool(self.ucx)
        return f"{self.collective}, {self.ranks} ranks{how}"


# The headline figure is the mean of these cases.
HEADLINE = [
    Case(collective, 2, fresh=True)
    for collective in (
        "allreduce",
        "reducescatter",
        "allgather",
        "alltoall",
        "broadcast",
        "reduce",
        "send",
    )
]
CASES = {
    case.name: case
    for case in [
        *HEADLINE,
        *(
            Case(name, 2, fresh=True)
            for name in ("allreduce-bfloat16", "gather", "scatter", "sendrecv")
        ),
        *(Case("allreduce", ranks) for ranks in (2, 4, 8, 16)),
        *(Case("allreduce", ranks, allocate=True) for ranks in (2, 4, 8)),
        Case("allreduce", 2, tcp=True),
        *(
            Case(collective, ranks)
            for collective in ("allgather", "reducescatter", "broadcast")
            for ranks in (2, 4, 8)
        ),
        *(
            Case(collective, 2, tcp=True)
            for collective in (
                "allgather",
                "reducescatter",
                "broadcast",
                "alltoall",
                "reduce",
                "sendrecv",
            )
        ),
        *(
            Case(collective, 2, ucx=back_end)
            for collective in ("allreduce", "allgather", "reducescatter", "broadcast")
            for back_end in ("tcp", "sm")
        ),
    ]
}


@dataclass(frozen=True)
class Result:
    """`seconds` holds each library's median time.

    `ratio` is the median, over the rounds, of the fastest baseline's time divided by Ringway's.
    """

    size: int
    seconds: dict[str, float]
    fastest_baseline: str
    ratio: float
    quartiles: tuple[float, float]


def size_text(size: int) -> str:
    power = min((size.bit_length() - 1) // 10, 3)
    return f"{size / 1024**power:g} {('B', 'KiB', 'MiB', 'GiB')[power]}"


def microseconds(seconds: float) -> str:
    return f"{seconds * 1e6:.3g}" if seconds < 1e-4 else f"{seconds * 1e6:.0f}"


def table(rows: list[list[str]]) -> str:
    """Returns a Markdown table. The first row is the heading."""
    return "".join(
        f"| {' | '.join(row)} |\n" for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    )


def markdown(results: dict[Case, list[Result]]) -> str:
    sizes = sorted({result.size for row in results.values() for result in row})
    ratios = [["Speedup", *map(size_text, sizes), "Mean"]]
    times = [["Microseconds: Ringway / fastest baseline", *map(size_text, sizes)]]
    for case, row in results.items():
        mean = statistics.geometric_mean(result.ratio for result in row)
        ratio = {result.size: f"{result.ratio:.2f}" for result in row}
        time = {
            result.size: f"{microseconds(result.seconds['Ringway'])} / "
            f"{microseconds(result.seconds[result.fastest_baseline])} {result.fastest_baseline}"
            for result in row
        }
        ratios.append([case.title, *(ratio.get(size, "") for size in sizes), f"**{mean:.2f}**"])
        times.append([case.title, *(time.get(size, "") for size in sizes)])
    text = f"{table(ratios)}\n{table(times)}"
    if not results.keys() >= set(HEADLINE):
        return text
    every = [result.ratio for case in HEADLINE for result in results[case]]
    mean = statistics.geometric_mean(every)
    return f"{text}\nFresh input, {len(every)} cases: mean {mean:.2f}, least {min(every):.2f}\n"


def plot(results: dict[Case, list[Result]], path: Path) -> None:
    import matplotlib.pyplot as plt  # noqa: PLC0415 - only plotting needs it

    collectives = list(dict.fromkeys(case.collective for case in results))
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "benchmark", "font.size": 9})
    figure = plt.figure(figsize=(10, 2.5 * ((len(collectives) + 1) // 2)), layout="constrained")
    columns = min(2, len(collectives))
    panels = {
        collective: figure.add_subplot((len(collectives) + 1) // 2, columns, index)
        for index, collective in enumerate(collectives, 1)
    }
    colors: dict[str, str] = {}
    for case, row in results.items():
        panel = panels[case.collective]
        sizes = [result.size for result in row]
        label = case.title.partition(", ")[2]
        color = colors.setdefault(label, f"C{len(colors)}")
        panel.plot(sizes, [result.ratio for result in row], "o-", color=color, label=label)
        low, high = zip(*(result.quartiles for result in row), strict=True)
        panel.fill_between(sizes, low, high, color=color, alpha=0.15, linewidth=0)
    for collective, panel in panels.items():
        panel.set(
            title=collective,
            xscale="log",
            yscale="log",
            ylabel="speed-up over the fastest baseline",
        )
        panel.set_xticks(SIZES, [size_text(size) for size in SIZES], rotation=45)
        panel.set_yticks([1, 2, 4, 8], ["1", "2", "4", "8"])
        panel.minorticks_off()
        panel.axhline(1, color="black", linewidth=0.8)
    lines = {line.get_label(): line for panel in panels.values() for line in panel.get_lines()}
    named = [line for label, line in lines.items() if label in colors]
    figure.legend(handles=named, loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, metadata={"Date": None})
