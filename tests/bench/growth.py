"""Measures how sanfs changes with many files, many clients and age."""
import json
import os
import random
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from measure import BIN, MIB, SANFS_LOCAL, Meter, fsync, new_parser, run
from workloads import Scale, fio

SAMPLE_FILES = 10_000
FILES_PER_FOLDER = 1000


class Cluster:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.own, self.other = folder / "mnt0", folder / "mnt1"

    def local(self, verb: str, *arguments: object) -> str:
        return run(SANFS_LOCAL, verb, self.folder, *arguments)

    def process(self, name: str) -> Path:
        return Path("/proc", (self.folder / f"run/{name}.pid").read_text().strip())

    def peak_mib(self, name: str) -> float:
        status = (self.process(name) / "status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024

    def cpu_seconds(self, name: str) -> float:
        return int((self.process(name) / "schedstat").read_text().split()[0]) / 1e9

    def address(self) -> str:
        return str(re.findall(r"serving .* on (.*)", (self.folder / "log/mds.log").read_text())[-1])


@contextmanager
def new_cluster(scratch: Path, *options: object) -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        cluster = Cluster(Path(folder))
        cluster.local("up", *options)
        try:
            yield cluster
        finally:
            cluster.local("down")
        print(f"  fsck: {seconds_for(partial(cluster.local, 'fsck')):.1f} s")


def seconds_for(job: Callable[[], object]) -> float:
    began = time.monotonic()
    job()
    return time.monotonic() - began


def create(path: str) -> None:
    os.close(os.open(path, os.O_WRONLY | os.O_CREAT))


def visit(call: Callable[[str], object], mount: Path, names: Iterable[str]) -> None:
    for name in names:
        call(f"{mount}/{name}")
    fsync(mount)


def many_files(scratch: Path, counts: list[int], per_folder: int) -> None:
    def names(numbers: Iterable[int]) -> Iterator[str]:
        return (f"{number // per_folder}/{number}" for number in numbers)

    with new_cluster(scratch) as cluster:
        meter = Meter(scratch)
        for made, count in zip([0, *counts], counts):
            for folder in range(made // per_folder, (count - 1) // per_folder + 1):
                (cluster.own / str(folder)).mkdir(exist_ok=True)
            visit(create, cluster.own, names(range(made, count - SAMPLE_FILES)))
            sample = list(names(random.sample(range(count), SAMPLE_FILES)))
            steps: list[tuple[Callable[[str], object], Path, Iterable[str]]] = [
                (create, cluster.own, names(range(count - SAMPLE_FILES, count))),
                (os.stat, cluster.other, sample), (os.unlink, cluster.other, sample)]
            costs = [1e6 / meter.time(SAMPLE_FILES, partial(visit, *step)).rate for step in steps]
            visit(create, cluster.own, sample)
            print(f"  {count:,} files: create, lookup and removal take",
                  *(f"{cost:.0f}" for cost in costs), "us; the server and the mounts peak at",
                  *(f"{cluster.peak_mib(name):.0f}" for name in ("mds", "mnt0", "mnt1")), "MiB")
        cluster.local("down")
        print(f"  start, with both mounts: {seconds_for(partial(cluster.local, 'up')):.2f} s")


def one_directory(scratch: Path, counts: list[int]) -> None:
    many_files(scratch, counts, max(counts))


def tree(scratch: Path, counts: list[int]) -> None:
    many_files(scratch, counts, FILES_PER_FOLDER)


def many_clients(scratch: Path, counts: list[int]) -> None:
    with new_cluster(scratch, "--clients", 0) as cluster, subprocess.Popen(
            [BIN / "sanfs_load", cluster.address(), "--key", cluster.folder / "key", "--files",
             str(counts[-1])], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as load:
        assert load.stdin and load.stdout
        print(f"  no client: the server has {cluster.peak_mib('mds'):.0f} MiB")
        before = cluster.cpu_seconds("mds")
        for phase in map(json.loads, load.stdout):
            spent = cluster.cpu_seconds("mds") - before
            print(f"  {phase['phase']}: {phase['count'] / phase['seconds']:,.0f} a second; the",
                  f"server takes {spent / phase['count'] * 1e6:.1f} us for each, and peaks at",
                  f"{cluster.peak_mib('mds'):.0f} MiB")
            if phase["phase"] == "join":
                time.sleep(5)
                print(f"  idle: {(cluster.cpu_seconds('mds') - before - spent) / 5:.2%} of a core")
            before = cluster.cpu_seconds("mds")
            load.stdin.write(b"\n")


def longest_wait(scratch: Path, counts: list[int]) -> None:
    """Each statfs is a request. One client fills a directory meanwhile, as fast as it can."""
    with new_cluster(scratch, "--clients", 1) as cluster, subprocess.Popen(
            [BIN / "sanfs_load", cluster.address(), "--key", cluster.folder / "key", "--clients",
             "1", "--files", str(counts[-1]), "--nolookups"],
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as load:
        waits = []
        while load.poll() is None:
            waits.append(seconds_for(partial(os.statvfs, cluster.own)) * 1000)
            time.sleep(0.001)
        print(f"  {len(waits)} requests: median {statistics.median(waits):.1f} ms,",
              f"longest {max(waits):.0f} ms")


def aging(scratch: Path, _counts: list[int]) -> None:
    with new_cluster(scratch, "--size", "1G") as cluster:
        scale = Scale(512 * MIB, 0, scratch, Meter(scratch))

        def report(when: str) -> None:
            rates = []
            for _ in range(7):
                rates.append([fio(mount / "stream", scale, f"--bs=1M --direct=1 {job}").rate
                              for mount, job in [(cluster.own, "--rw=write --end_fsync=1"),
                                                 (cluster.other, "--rw=read")]])
                (cluster.own / "stream").unlink()
            print(f"  {when}: write and read", *(f"{statistics.median(column):,.0f}"
                                                 for column in zip(*rates)), "MiB/s")

        report("new")
        files: list[Path] = []
        data = memoryview(os.urandom(4 * MIB))
        for age in range(10):
            usage = os.statvfs(cluster.own)
            room = (usage.f_bfree - usage.f_blocks // 10) * usage.f_bsize
            while room > 0:
                files.append(cluster.own / f"{age}-{len(files)}")
                room -= files[-1].write_bytes(data[:4096 * int(2 ** random.uniform(0, 10))])
            random.shuffle(files)
            for _ in range(len(files) // 2):
                files.pop().unlink()
        report("aged")


def main() -> None:
    trials = {trial.__name__: trial
              for trial in (one_directory, tree, many_clients, longest_wait, aging)}
    parser = new_parser("scripts/bench growth", __doc__)
    parser.add_argument("--files", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--only", nargs="+", choices=trials, default=trials)
    options = parser.parse_args()
    counts = sorted(options.files)
    if min(more - fewer for fewer, more in zip([0, *counts], counts)) < SAMPLE_FILES:
        parser.error(f"each count of files must be {SAMPLE_FILES} more than the last")
    random.seed(1)
    for name in options.only:
        print(name, flush=True)
        trials[name](Path(options.dir).resolve(), counts)


if __name__ == "__main__":
    main()
