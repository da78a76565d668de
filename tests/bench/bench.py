"""Runs each workload on each system in turn, round after round, and prints the medians."""
import argparse
import statistics
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from itertools import product
from pathlib import Path

from measure import BIN, MIB, Figure, Meter, run
from workloads import WORKLOADS, Scale, System

HERE = Path(__file__).resolve().parent
SANFS_LOCAL = BIN / "sanfs-local"
PEERS = {"MooseFS": "moosefs", "GlusterFS": "glusterfs"}

Samples = dict[str, dict[str, list[Figure]]]  # By row, and then by system.


def start_systems(folder: Path, cleanup: ExitStack) -> list[System]:
    (folder / "raw").mkdir()
    cluster = folder / "sanfs"
    run(SANFS_LOCAL, "up", cluster)
    cleanup.callback(run, SANFS_LOCAL, "fsck", cluster)
    cleanup.callback(run, SANFS_LOCAL, "down", cluster)
    systems = [System("Raw disk", (folder / "raw", folder / "raw"), is_raw=True),
               System("sanfs", (cluster / "mnt0", cluster / "mnt1"))]
    for name, peer in PEERS.items():
        run(HERE / "peers", "up", peer, folder / peer)
        cleanup.callback(run, HERE / "peers", "down", peer, folder / peer)
        systems.append(System(name, (folder / peer / "a", folder / peer / "b")))
    return systems


def print_table(samples: Samples) -> None:
    names = list(next(iter(samples.values())))
    print("| Row |", " | ".join(names), "| sanfs / best peer | Flushes / 1000 |")
    print("|---|" + "--:|" * (len(names) + 2))
    ratios = []
    for row, by_system in samples.items():
        medians = {name: statistics.median(figure.rate for figure in figures)
                   for name, figures in by_system.items()}
        ratios.append(medians["sanfs"] / max(medians[peer] for peer in PEERS))
        cells = " | ".join(f"{median:,.0f}" for median in medians.values())
        flushes = statistics.median(figure.flushes_per_thousand for figure in by_system["sanfs"])
        print(f"| {row} | {cells} | {ratios[-1]:.1f}x | {flushes:,.0f} |")
    print("| Geometric mean |", *"|" * len(names), f"{statistics.geometric_mean(ratios):.1f}x | |")


def main() -> None:
    workloads = {workload.__name__: workload for workload in WORKLOADS}
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--dir", default="/var/tmp", help="a folder on the disk to measure")
    parser.add_argument("--mib", type=int, default=512, help="the size of the large file")
    parser.add_argument("--files", type=int, default=5000, help="in one directory")
    parser.add_argument("--rounds", type=int, default=3, help="after one that warms up")
    parser.add_argument("--only", nargs="+", choices=workloads, default=workloads)
    options = parser.parse_args()
    if min(options.rounds, options.mib, options.files) < 1 or not Path(options.dir).is_dir():
        parser.error("each number must be at least 1, and --dir must be a folder")

    samples: Samples = defaultdict(lambda: defaultdict(list))
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir=options.dir))).resolve()
        systems = start_systems(folder, cleanup)
        scale = Scale(options.mib * MIB, options.files, folder, Meter(folder))
        for number, name, system in product(range(options.rounds + 1), options.only, systems):
            for row, figure in workloads[name](system, scale):
                print(f"round {number}: {row}: {system.name} {figure.rate:.0f}", file=sys.stderr)
                if number > 0:
                    samples[row][system.name].append(figure)
    print_table(samples)


if __name__ == "__main__":
    main()
