"""What the benchmark measures. Each workload yields a title and a figure for each of its rows."""
import json
import os
import shutil
import sysconfig
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from measure import MIB, Figure, Meter, fsync, run

PIECE_BYTES = 47008
SMALL_FILE_BYTES = 3901
SOURCE_TREE = ["-C", "/usr/include", "absl", "boost/fusion", "boost/mpl", "c++", "google", "linux"]
IMPORTS = "argparse, asyncio, email.mime.text, http.server, json, logging.handlers, unittest"
PROGRAM = "#include <absl/strings/str_cat.h>\n#include <boost/mpl/vector.hpp>\nint main() {}\n"

Figures = Iterator[tuple[str, Figure]]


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
    meter: Meter


def fio(file: Path, scale: Scale, options: str) -> Figure:
    scale.meter.start()
    job = json.loads(run("fio", "--name=row", "--output-format=json", "--fallocate=none",
                         f"--filename={file}", f"--size={scale.stream_bytes}",
                         *options.split()))["jobs"][0]
    side = job["write" if "write" in options else "read"]
    return scale.meter.finish(side["iops"] if "rand" in options else side["bw_bytes"] / MIB,
                              side["total_ios"])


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
               scale.meter.time(pieces, partial(job, 0), partial(job, 1), scale=PIECE_BYTES / MIB))
    (system.mounts[0] / "shared").unlink()


def create_files(folder: Path, names: Iterable[int], data: bytes) -> None:
    for name in names:
        file = os.open(f"{folder}/{name}", os.O_WRONLY | os.O_CREAT)
        if data:
            os.write(file, data)
        os.close(file)
    fsync(folder)


def visit_files(visit: Callable[[str], object], folder: Path, names: Iterable[int]) -> None:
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
               scale.meter.time(scale.files, partial(job, 0), partial(job, 1)))
    folders[0].rmdir()


def empty_files(system: System, scale: Scale) -> Figures:
    own, other = (mount / "empty" for mount in system.mounts)
    names = range(scale.files)
    own.mkdir()
    for phase, job in {"create": partial(create_files, own, names, b""),
                       "stat from the other mount": partial(visit_files, os.stat, other, names),
                       "remove": partial(visit_files, os.unlink, own, names)}.items():
        yield f"Empty files: {phase} (/s)", scale.meter.time(scale.files, job)
    own.rmdir()


def source_tree(system: System, scale: Scale) -> Figures:
    own, other = (mount / "tree" for mount in system.mounts)
    archive = scale.scratch / "tree.tar"
    files = len(run("tar", "-cvf", archive, *SOURCE_TREE).splitlines())

    def untar() -> None:
        run("tar", "-C", own, "-xf", archive)
        fsync(own)

    own.mkdir()
    yield "A source tree: untar (files/s)", scale.meter.time(files, untar)
    yield ("A source tree: cold `ls -lR` (files/s)",
           scale.meter.time(files, partial(run, "ls", "-lR", other)))
    yield ("A source tree: `rm -r` (files/s)",
           scale.meter.time(files, partial(run, "rm", "-r", own)))


def programs(system: System, scale: Scale) -> Figures:
    own, other = (mount / "project" for mount in system.mounts)
    origin = scale.scratch / "origin"
    if not origin.exists():
        shutil.copytree(sysconfig.get_path("stdlib"), origin / "python",
                        ignore=shutil.ignore_patterns("test", "config-*"))
        run("cp", "-r", *(f"{SOURCE_TREE[1]}/{part}" for part in SOURCE_TREE[2:]), origin)
        (origin / "program.cpp").write_text(PROGRAM)
        run("git", "-C", origin, "init", "-q")
        run("git", "-C", origin, "add", "--", ".", ":!python")
        run("git", "-C", origin, "-c", "user.name=bench", "-c", "user.email=bench",
            "-c", "gc.auto=0", "commit", "-qm", "All")
        run("git", "-C", origin, "gc", "-q")

    def per_minute(*command: object) -> Figure:
        return scale.meter.time(1, partial(run, *command), scale=60)

    yield "`git clone` (/min)", per_minute("git", "clone", "-q", origin, own)
    yield "`git status` (/min)", per_minute("git", "-C", other, "status", "-s")
    run("cp", "-a", origin / "python", own)
    fsync(own)
    yield ("Python imports (/min)",
           per_minute("/usr/bin/python3", "-IBc",
                      f"import sys; sys.path.insert(0, sys.argv[1]); import {IMPORTS}",
                      other / "python"))
    yield ("A compile (/min)", per_minute("g++", "-c", "-w", "-I", other, other / "program.cpp",
                                          "-o", other / "program.o"))
    shutil.rmtree(own)


WORKLOADS = [one_large_file, one_shared_file, one_shared_directory, empty_files, source_tree,
             programs]
