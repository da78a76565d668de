"""Measures the pool on a model of a busy array, and what it and quotas cost on a fast disk."""

import argparse
import json
import os
import random
import statistics
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import product
from pathlib import Path

from bench import start_sanfs
from blocks import serve
from measure import BIN, MIB, SANFS_LOCAL, Meter, fsync, new_folder, new_parser, run
from workloads import WORKLOADS, Scale

CLIENTS = 8
SHARE_BYTES = 256 * MIB
DATA_SETS = {"large": (8, 128 * MIB), "small": (20000, 1024 * MIB // 20000),
             "shuffled": (3 * SHARE_BYTES // (MIB // 2), MIB // 2)}


class Array:
    """A filesystem whose one AG lies on the model."""

    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        self.folder, self.meter, key = folder, Meter(folder), ["--key", str(folder / "key")]
        stop = subprocess.Popen.terminate
        target = serve(cleanup, stop, "serving", BIN / "sanfs_slow_target", folder / "state",
                       *key).split()[-1]
        for disk, size in [("disk", "1027M"), ("disk.busy", "8G")]:
            run(BIN / "sanfs", "volume", "add-disk", target, folder / disk, "--size", size, *key)
            if disk == "disk":
                run(BIN / "mkmds", f"srp://{target}/meta", "--size", "1G", *key)
        run(BIN / "addag", f"srp://{target}/meta", f"srp://{target}/ag", "--size", "7G", *key)
        self.list_volumes = partial(run, BIN / "sanfs", "volume", "list", target, "--json", *key)
        self.server = serve(cleanup, stop, "serving", BIN / "sanfs-mds", f"srp://{target}/meta",
                            "--listen=127.0.0.1:0", *key).split()[-1]

    def count_device_bytes(self) -> int:
        volumes = json.loads(self.list_volumes())["volumes"]
        return next(int(volume["tcp_bytes"]) for volume in volumes if volume["name"] == "ag")

    @contextmanager
    def mounts(self, count: int, options: str) -> Iterator[list[Path]]:
        with ExitStack() as cleanup:
            mounts = [self.folder / f"mnt{index}" for index in range(count)]
            for mount in mounts:
                mount.mkdir(exist_ok=True)
                serve(cleanup, subprocess.Popen.terminate, "mounted", BIN / "mount.sanfs", "-f",
                      f"{self.server}:/", mount, "-o", f"key={self.folder}/key,{options}")
            yield mounts

    def fill(self, name: str) -> None:
        count, size = DATA_SETS[name]
        with self.mounts(1, "") as (mount,):
            (mount / name).mkdir()
            for index in range(count):
                (mount / name / str(index)).write_bytes(os.urandom(size))
            fsync(mount)

    def read(self, name: str, mounts: list[Path]) -> tuple[float, float]:
        """Returns the seconds, and how many times over the device was read."""
        count, size = DATA_SETS[name]
        before = self.count_device_bytes()
        rate = self.meter.time(1, *(partial(read_files, mount, name) for mount in mounts)).rate
        return 1 / rate, (self.count_device_bytes() - before) / (count * size)


def read_files(mount: Path, name: str) -> None:
    count, size = DATA_SETS[name]
    order, room = list(range(count)), bytearray(MIB)
    if name == "shuffled":
        random.Random().shuffle(order)
    for index in order:
        file, left = os.open(f"{mount}/{name}/{index}", os.O_RDONLY), size
        while length := os.readv(file, [room]):
            left -= length
        os.close(file)
        if left != 0:
            raise RuntimeError(f"{name}/{index} has the wrong size")


def sharing(folder: Path, options: argparse.Namespace, cleanup: ExitStack) -> None:
    array = Array(folder, cleanup)
    print("| Data set | Pool | Pass | Seconds | Device reads / its size |\n|---|---|--:|--:|--:|")
    for name in options.sets:
        array.fill(name)
        for pool in [SHARE_BYTES] if name == "shuffled" else [SHARE_BYTES, 0]:
            with array.mounts(CLIENTS, f"pool={pool}") as mounts:
                for number in range(3 if name == "shuffled" else 1):
                    seconds, times = array.read(name, mounts)
                    print(f"| {name} | {'on' if pool else 'off'} | {number + 1} | {seconds:.1f} | "
                          f"{times:.3f} |", flush=True)


def cost(folder: Path, options: argparse.Namespace, cleanup: ExitStack) -> None:
    systems = [start_sanfs(folder, "Plain", cleanup),
               start_sanfs(folder, "Pool", cleanup, "-o", f"pool={options.size}"),
               start_sanfs(folder, "Quotas", cleanup)]
    for account in [("user", os.getuid()), ("group", os.getgid()), ("tree", systems[2].mounts[0])]:
        run(SANFS_LOCAL, "admin", folder / "Quotas", "quota", "set", *account,
            "--bytes=10G", "--files=1000000")
    scale = Scale(512 * MIB, 5000, folder, Meter(folder))
    rates: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for number, workload in product(range(options.rounds + 1), WORKLOADS):
        for system in systems[number % 3:] + systems[:number % 3]:
            for row, figure in workload(system, scale):
                rates[row][system.name] += [figure.rate] if number > 0 else []
    print("| Row | Plain | With the pool | With quotas |\n|---|--:|--:|--:|")
    for row, by_system in rates.items():
        plain, *others = (statistics.median(by_system[system.name]) for system in systems)
        print(f"| {row} | {plain:,.0f} |", *(f"{other / plain:.0%} |" for other in others))


def main() -> None:
    trials = {trial.__name__: trial for trial in (sharing, cost)}
    parser = new_parser("scripts/bench pool", __doc__)
    parser.add_argument("--only", nargs="+", choices=trials, default=trials)
    parser.add_argument("--sets", nargs="+", choices=DATA_SETS, default=DATA_SETS)
    parser.add_argument("--rounds", type=int, default=5, help="of the cost")
    parser.add_argument("--size", default="1G", help="that each mount lends, for the cost")
    options = parser.parse_args()
    for name in options.only:
        with ExitStack() as cleanup:
            trials[name](new_folder(options.dir, cleanup), options, cleanup)


if __name__ == "__main__":
    main()
