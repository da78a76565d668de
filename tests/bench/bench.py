"""Runs each row on each system in turn, round after round, and prints the medians."""
import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
SANFS_LOCAL = HERE.parents[1] / "build/bin/sanfs-local"
PEERS = {"MooseFS": "moosefs", "GlusterFS": "glusterfs"}
PATIENCE_SECONDS = 600


@dataclass(frozen=True)
class System:
    name: str
    writer: Path
    reader: Path


@dataclass(frozen=True)
class Row:
    title: str
    fio_options: str
    writes: bool = False
    counts_requests: bool = False


# The reads use the file of the last write.
ROWS = [
    Row("1 MiB write with fsync, buffered (MiB/s)", "--rw=write --bs=1M", writes=True),
    Row("1 MiB write with fsync, O_DIRECT (MiB/s)", "--rw=write --bs=1M --direct=1", writes=True),
    Row("1 MiB cold read, buffered (MiB/s)", "--rw=read --bs=1M"),
    Row("1 MiB cold read, O_DIRECT (MiB/s)", "--rw=read --bs=1M --direct=1"),
    Row("4 KiB O_DIRECT random read, depth 1 (/s)",
        "--rw=randread --bs=4k --direct=1 --runtime=2", counts_requests=True),
    Row("4 KiB O_DIRECT random read, depth 32 (/s)",
        "--rw=randread --bs=4k --direct=1 --ioengine=libaio --iodepth=32 --runtime=2",
        counts_requests=True),
]


def run(*command: object) -> str:
    return subprocess.run([str(word) for word in command], check=True, text=True,
                          stdout=subprocess.PIPE, timeout=PATIENCE_SECONDS).stdout


def start_systems(folder: Path, cleanup: ExitStack) -> list[System]:
    (folder / "raw").mkdir()
    cluster = folder / "sanfs"
    run(SANFS_LOCAL, "up", cluster)
    cleanup.callback(run, SANFS_LOCAL, "fsck", cluster)
    cleanup.callback(run, SANFS_LOCAL, "down", cluster)
    systems = [System("Raw disk", folder / "raw", folder / "raw"),
               System("sanfs", cluster / "mnt0", cluster / "mnt1")]
    for name, peer in PEERS.items():
        run(HERE / "peers", "up", peer, folder / peer)
        cleanup.callback(run, HERE / "peers", "down", peer, folder / peer)
        systems.append(System(name, folder / peer / "a", folder / peer / "b"))
    return systems


def measure(system: System, row: Row, size: str) -> float:
    file = (system.writer if row.writes else system.reader) / "stream"
    # The raw disk stands for a device, whose blocks are there already.
    if row.writes and system.name != "Raw disk":
        run("rm", "-f", file)
    os.sync()
    Path("/proc/sys/vm/drop_caches").write_text("3")
    job = json.loads(run("fio", "--name=row", "--output-format=json", "--fallocate=none",
                         f"--filename={file}", f"--size={size}", f"--end_fsync={row.writes:d}",
                         *row.fio_options.split()))["jobs"][0]
    side = job["write" if row.writes else "read"]
    return float(side["iops"] if row.counts_requests else side["bw_bytes"] / 2**20)


def print_table(samples: dict[Row, dict[str, list[float]]]) -> None:
    names = list(samples[ROWS[0]])
    print("| Row |", " | ".join(names), "| sanfs / best peer |")
    print("|---|" + "--:|" * (len(names) + 1))
    for row, by_system in samples.items():
        medians = {name: statistics.median(values) for name, values in by_system.items()}
        ratio = medians["sanfs"] / max(medians[peer] for peer in PEERS)
        cells = " | ".join(f"{median:,.0f}" for median in medians.values())
        print(f"| {row.title} | {cells} | {ratio:.1f}x |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--dir", default="/var/tmp", help="a folder on the disk to measure")
    parser.add_argument("--size", default="1G", help="of the streamed file")
    parser.add_argument("--rounds", type=int, default=5, help="after one that warms up")
    options = parser.parse_args()
    if options.rounds < 1 or not Path(options.dir).is_dir():
        parser.error("--rounds must be at least 1, and --dir must be a folder")

    samples: dict[Row, dict[str, list[float]]] = {row: defaultdict(list) for row in ROWS}
    with ExitStack() as cleanup:
        folder = cleanup.enter_context(tempfile.TemporaryDirectory(dir=options.dir))
        systems = start_systems(Path(folder).resolve(), cleanup)
        for number in range(options.rounds + 1):
            for row in ROWS:
                figures = {system.name: measure(system, row, options.size) for system in systems}
                print(f"round {number}: {row.title}", *map(int, figures.values()), file=sys.stderr)
                for name, figure in figures.items() if number > 0 else ():
                    samples[row][name].append(figure)
    print_table(samples)


if __name__ == "__main__":
    main()
