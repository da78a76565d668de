"""Runs each workload on each system in turn, round after round, and prints the medians."""
import statistics
import sys
from collections import defaultdict
from collections.abc import Collection
from contextlib import ExitStack
from itertools import product
from pathlib import Path

import blocks
from measure import MIB, SANFS_LOCAL, Figure, Meter, new_folder, new_parser, run
from workloads import WORKLOADS, Scale, System, one_large_file

HERE = Path(__file__).resolve().parent
PEERS = {"MooseFS": "moosefs", "GlusterFS": "glusterfs"}
ON_TARGET = "sanfs on a target"

Samples = dict[str, dict[str, list[Figure]]]  # By row, and then by system.


def start_sanfs(folder: Path, name: str, cleanup: ExitStack, *options: str) -> System:
    cluster = folder / name
    run(SANFS_LOCAL, "up", cluster, *options)
    cleanup.callback(run, SANFS_LOCAL, "fsck", cluster)
    cleanup.callback(run, SANFS_LOCAL, "down", cluster)
    return System(name, (cluster / "mnt0", cluster / "mnt1"))


def start_systems(folder: Path, cleanup: ExitStack) -> list[System]:
    (folder / "raw").mkdir()
    systems = [System("Raw disk", (folder / "raw", folder / "raw"), is_raw=True)]
    systems += [start_sanfs(folder, "sanfs", cleanup),
                start_sanfs(folder, ON_TARGET, cleanup, "--target")]
    for name, peer in PEERS.items():
        run(HERE / "peers", "up", peer, folder / peer)
        cleanup.callback(run, HERE / "peers", "down", peer, folder / peer)
        systems.append(System(name, (folder / peer / "a", folder / peer / "b")))
    return systems


def print_table(samples: Samples, subject: str, others: list[str], peers: Collection[str]) -> None:
    names = [*others, subject, *peers]
    rows = {row: by_system for row, by_system in samples.items() if set(names) <= set(by_system)}
    if not rows:
        return
    print("\n| Row |", " | ".join(names), "| sanfs / best peer | Flushes / 1000 |")
    print("|---|" + "--:|" * (len(names) + 2))
    ratios = []
    for row, by_system in rows.items():
        medians = {name: statistics.median(figure.rate for figure in by_system[name])
                   for name in names}
        ratios.append(medians[subject] / max(medians[peer] for peer in peers))
        cells = " | ".join(f"{median:,.0f}" for median in medians.values())
        flushes = statistics.median(figure.flushes_per_thousand for figure in by_system[subject])
        print(f"| {row} | {cells} | {ratios[-1]:.1f}x | {flushes:,.0f} |")
    print("| Geometric mean |", *"|" * len(names), f"{statistics.geometric_mean(ratios):.1f}x | |")


def measure_blocks(scale: Scale, rounds: int, cleanup: ExitStack, samples: Samples) -> None:
    readers = {"sanfs-target": blocks.start_sanfs(scale.scratch, scale.stream_bytes, cleanup),
               "tgt": blocks.start_tgt(scale.scratch, scale.stream_bytes, cleanup)}
    for number, name in product(range(rounds + 1), readers):
        scale.meter.start()
        rate = readers[name]()
        if number > 0:
            samples[blocks.ROW][name].append(scale.meter.finish(rate, int(rate * blocks.SECONDS)))


def main() -> None:
    workloads = {workload.__name__: workload for workload in WORKLOADS}
    parser = new_parser("scripts/bench", __doc__)
    parser.add_argument("--mib", type=int, default=512, help="the size of the large file")
    parser.add_argument("--files", type=int, default=5000, help="in one directory")
    parser.add_argument("--rounds", type=int, default=3, help="after one that warms up")
    parser.add_argument("--only", nargs="+", choices=workloads, default=workloads)
    options = parser.parse_args()
    if min(options.rounds, options.mib, options.files) < 1 or not Path(options.dir).is_dir():
        parser.error("each number must be at least 1, and --dir must be a folder")

    samples: Samples = defaultdict(lambda: defaultdict(list))
    with ExitStack() as cleanup:
        folder = new_folder(options.dir, cleanup)
        systems = start_systems(folder, cleanup)
        scale = Scale(options.mib * MIB, options.files, folder, Meter(folder))
        for number, name, system in product(range(options.rounds + 1), options.only, systems):
            if system.name == ON_TARGET and workloads[name] != one_large_file:
                continue
            for row, figure in workloads[name](system, scale):
                print(f"round {number}: {row}: {system.name} {figure.rate:.0f}", file=sys.stderr)
                if number > 0:
                    samples[row][system.name].append(figure)
        if one_large_file.__name__ in options.only:
            measure_blocks(scale, options.rounds, cleanup, samples)
    print_table(samples, "sanfs", ["Raw disk"], PEERS)
    print_table(samples, ON_TARGET, [], PEERS)
    print_table(samples, "sanfs-target", [], ["tgt"])


if __name__ == "__main__":
    main()
