"""Times jobs from cold caches, and counts the flushes that reach the disk meanwhile."""
import argparse
import multiprocessing
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

BIN = Path(__file__).resolve().parents[2] / "build/bin"
SANFS_LOCAL = BIN / "sanfs-local"
MIB = 2**20
PATIENCE_SECONDS = 3600
FLUSHES_FIELD = 15  # Of a disk's statistics.


@dataclass(frozen=True)
class Figure:
    rate: float
    flushes_per_thousand: float


def run(*command: object) -> str:
    return subprocess.run([str(word) for word in command], check=True, text=True,
                          stdout=subprocess.PIPE, timeout=PATIENCE_SECONDS).stdout


def new_parser(command: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=command, description=description)
    parser.add_argument("--dir", default="/var/tmp", help="a folder on the disk to measure")
    return parser


def new_folder(parent: str, cleanup: ExitStack) -> Path:
    return Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir=parent))).resolve()


def print_medians(samples: dict[str, dict[str, list[float]]], columns: list[str]) -> None:
    """The samples are by row, and then by column."""
    print("| Row |", " | ".join(columns), "|\n|---|" + "--:|" * len(columns))
    for row, by_column in samples.items():
        cells = (f"{statistics.median(by_column[name]):,.0f}" if by_column[name] else ""
                 for name in columns)
        print(f"| {row} |", " | ".join(cells), "|")


def fsync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    os.fsync(descriptor)
    os.close(descriptor)


class Meter:
    def __init__(self, folder: Path) -> None:
        number = folder.stat().st_dev
        disk = Path(f"/sys/dev/block/{os.major(number)}:{os.minor(number)}").resolve()
        self.statistics = (disk.parent if (disk / "partition").exists() else disk) / "stat"
        self.flushes_before = 0

    def count_flushes(self) -> int:
        return int(self.statistics.read_text().split()[FLUSHES_FIELD])

    def start(self) -> None:
        os.sync()
        Path("/proc/sys/vm/drop_caches").write_text("3")
        self.flushes_before = self.count_flushes()

    def finish(self, rate: float, operations: int) -> Figure:
        return Figure(rate, 1000 * (self.count_flushes() - self.flushes_before) / operations)

    def time(self, operations: int, *jobs: Callable[[], object], scale: float = 1) -> Figure:
        """Runs the jobs at once, each in a process. The rate is in operations times `scale`."""
        context = multiprocessing.get_context("fork")
        processes = [context.Process(target=job) for job in jobs]
        self.start()
        began = time.monotonic()
        for process in processes:
            process.start()
        for process in processes:
            process.join()
            if process.exitcode != 0:
                raise RuntimeError("a job of the benchmark failed")
        return self.finish(operations * scale / (time.monotonic() - began), operations)
