"""Compares all_reduce_v with an all-gather, for merging one summary from each rank.

Each cell shows all_reduce_v first and the all-gather second. See docs/performance.md.
"""

import subprocess

from arguments import new_parser


def main() -> None:
    parser = new_parser("bench merge", __doc__)
    parser.add_argument(
        "ranks", nargs="*", type=int, default=[2, 4, 8, 16, 32], help="default: 2 4 8 16 32"
    )
    options = parser.parse_args()
    programs = options.build / "bin"
    print("| Ranks | MiB sent by all ranks | Peak MiB on a rank | Milliseconds |")
    print("|---|---|---|---|", flush=True)
    for ranks in options.ranks:
        launcher = [programs / "ringway", "run", "-n", str(ranks), "--"]
        subprocess.run([*launcher, programs / "merge_cost"], check=True)


if __name__ == "__main__":
    main()
