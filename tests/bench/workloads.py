"""What the benchmark measures. Each workload yields a title and a figure for each of its rows."""
import json
import multiprocessing
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

MIB = 2**20
PATIENCE_SECONDS = 600
PIECE_BYTES = 47008
SMALL_FILE_BYTES = 3901
SOURCE_TREE = ["-C", "/usr/include", "absl", "boost/fusion", "boost/mpl", "c++", "google", "linux"]

Figures = Iterator[tuple[str, float]]


@dataclass(frozen=True)
class System:
    name: str
    mounts: tuple[Path, Path]
    is_raw: bool = False


@dataclass(frozen=True)
class Scale:
    stream_bytes: int
    files: int
    scratch: Path


def run(*command: object) -> str:
    return subprocess.run([str(word) for word in command], check=True, text=True,
                          stdout=subprocess.PIPE, timeout=PATIENCE_SECONDS).stdout


def drop_caches() -> None:
    os.sync()
    Path("/proc/sys/vm/drop_caches").write_text("3")


def seconds_for(*jobs: Callable[[], object]) -> float:
    """Runs the jobs at once, each in a process, from cold caches."""
    context = multiprocessing.get_context("fork")
    processes = [context.Process(target=job) for job in jobs]
    drop_caches()
    began = time.monotonic()
    for process in processes:
        process.start()
    for process in processes:
        process.join()
        if process.exitcode != 0:
            raise RuntimeError("a job of the benchmark failed")
    return time.monotonic() - began


def fsync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    os.fsync(descriptor)
    os.close(descriptor)


def fio(file: Path, scale: Scale, options: str) -> float:
    drop_caches()
    job = json.loads(run("fio", "--name=row", "--output-format=json", "--fallocate=none",
                         f"--filename={file}", f"--size={scale.stream_bytes}",
                         *options.split()))["jobs"][0]
    side = job["write" if "write" in options else "read"]
    return float(side["iops"] if "rand" in options else side["bw_bytes"] / MIB)


def one_large_file(system: System, scale: Scale) -> Figures:
    written, read = (mount / "stream" for mount in system.mounts)
    kinds = {"buffered": "--bs=1M", "O_DIRECT": "--bs=1M --direct=1"}
    for kind, options in kinds.items():
        # The raw disk stands for a device, whose blocks are there already.
        if not system.is_raw:
            written.unlink(missing_ok=True)
        yield (f"1 MiB write with fsync, {kind} (MiB/s)",
               fio(written, scale, f"--rw=write --end_fsync=1 {options}"))
    for kind, options in kinds.items():
        yield f"1 MiB cold read, {kind} (MiB/s)", fio(read, scale, f"--rw=read {options}")
    small, deep = "--bs=4k --runtime=2", "--direct=1 --ioengine=libaio --iodepth=32"
    yield ("4 KiB O_DIRECT random read, depth 1 (/s)",
           fio(read, scale, f"--rw=randread {small} --direct=1"))
    yield ("4 KiB O_DIRECT random read, depth 32 (/s)",
           fio(read, scale, f"--rw=randread {small} {deep}"))
    yield ("4 KiB O_DIRECT random write, depth 32 (/s)",
           fio(written, scale, f"--rw=randwrite {small} {deep}"))
    yield ("4 KiB random write and fsync (/s)",
           fio(written, scale, f"--rw=randwrite {small} --fsync=1"))


def one_shared_file(system: System, scale: Scale) -> Figures:
    pieces = scale.stream_bytes // 4 // PIECE_BYTES

    def write(rank: int) -> None:
        file = os.open(system.mounts[rank] / "shared", os.O_WRONLY)
        data = bytes([rank + 1]) * PIECE_BYTES
        for piece in range(rank, pieces, 2):
            os.pwrite(file, data, piece * PIECE_BYTES)
        os.fsync(file)

    def read(rank: int) -> None:
        file = os.open(system.mounts[1 - rank] / "shared", os.O_RDONLY)
        data = bytes([rank + 1]) * PIECE_BYTES
        for piece in range(rank, pieces, 2):
            if os.pread(file, PIECE_BYTES, piece * PIECE_BYTES) != data:
                raise RuntimeError(f"{system.name} gave wrong bytes")

    (system.mounts[0] / "shared").touch()
    for job in (write, read):
        yield (f"Two mounts, one file, interleaved: {job.__name__} (MiB/s)",
               pieces * PIECE_BYTES / MIB / seconds_for(partial(job, 0), partial(job, 1)))
    (system.mounts[0] / "shared").unlink()


def create_files(folder: Path, names: range, data: bytes) -> None:
    for name in names:
        file = os.open(f"{folder}/{name}", os.O_WRONLY | os.O_CREAT)
        if data:
            os.write(file, data)
        os.close(file)
    fsync(folder)


def visit_files(visit: Callable[[str], object], folder: Path, names: range) -> None:
    for name in names:
        visit(f"{folder}/{name}")


def read_small_file(path: str) -> None:
    file = os.open(path, os.O_RDONLY)
    if len(os.read(file, SMALL_FILE_BYTES)) != SMALL_FILE_BYTES:
        raise RuntimeError(f"{path} is short")
    os.close(file)


def one_shared_directory(system: System, scale: Scale) -> Figures:
    folders = [mount / "small" for mount in system.mounts]
    names = [range(rank, scale.files, 2) for rank in (0, 1)]
    phases: dict[str, Callable[[int], None]] = {
        "create": lambda rank: create_files(folders[rank], names[rank], b"x" * SMALL_FILE_BYTES),
        "read the other's": lambda rank: visit_files(read_small_file, folders[1 - rank],
                                                     names[rank]),
        "remove": lambda rank: visit_files(os.unlink, folders[rank], names[rank]),
    }
    folders[0].mkdir()
    for phase, job in phases.items():
        yield (f"Two mounts, one directory, small files: {phase} (/s)",
               scale.files / seconds_for(partial(job, 0), partial(job, 1)))
    folders[0].rmdir()


def empty_files(system: System, scale: Scale) -> Figures:
    own, other = (mount / "empty" for mount in system.mounts)
    names = range(scale.files)
    own.mkdir()
    for phase, job in {"create": partial(create_files, own, names, b""),
                       "stat from the other mount": partial(visit_files, os.stat, other, names),
                       "remove": partial(visit_files, os.unlink, own, names)}.items():
        yield f"Empty files: {phase} (/s)", scale.files / seconds_for(job)
    own.rmdir()


def source_tree(system: System, scale: Scale) -> Figures:
    own, other = (mount / "tree" for mount in system.mounts)
    archive = scale.scratch / "tree.tar"
    files = len(run("tar", "-cvf", archive, *SOURCE_TREE).splitlines())

    def untar() -> None:
        run("tar", "-C", own, "-xf", archive)
        fsync(own)

    own.mkdir()
    yield "A source tree: untar (files/s)", files / seconds_for(untar)
    yield ("A source tree: cold `ls -lR` (files/s)",
           files / seconds_for(partial(run, "ls", "-lR", other)))
    yield "A source tree: `rm -r` (files/s)", files / seconds_for(partial(run, "rm", "-r", own))


WORKLOADS = [one_large_file, one_shared_file, one_shared_directory, empty_files, source_tree]
