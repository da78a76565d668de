"""Measures what each kind of redundancy costs, in speed and in space."""
import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from bench import HERE
from measure import MIB, SANFS_LOCAL, Meter, new_folder, new_parser, print_medians, run
from workloads import SMALL_FILE_BYTES, Scale, create_files, fio

# For each: the options of sanfs-local, the device bytes that a byte of data takes, and how many
# members are taken away for the degraded read.
KINDS = {"Unprotected": ("--ags=4", 1.0, 0),
         "RAID 0": ("--ags=1 --raid=0 --members=4", 1.0, 0),
         "RAID 1": ("--ags=1 --raid=1 --members=2", 2.0, 1),
         "RAID 5, 4+1": ("--ags=1 --raid=5 --members=5", 1.25, 1),
         "RAID 6, 4+2": ("--ags=1 --raid=6 --members=6", 1.5, 2),
         "Two replicas": ("--ags=4", 2.0, 1)}
REPLICATED = "Two replicas"
PEER = "MooseFS, two copies"

Rates = Iterator[tuple[str, float]]


def stream(mount: Path, scale: Scale, overhead: float) -> Rates:
    for kind, option in {"O_DIRECT": "--direct=1", "buffered": ""}.items():
        (mount / "stream").unlink(missing_ok=True)
        rate = fio(mount / "stream", scale, f"--rw=write --bs=1M --end_fsync=1 {option}").rate
        yield f"Write, {kind} (MiB/s)", rate
        yield f"Write, {kind}, on the devices (MiB/s)", rate * overhead


def read(mount: Path, scale: Scale) -> float:
    return fio(mount / "stream", scale, "--rw=read --bs=1M --direct=1").rate


def small_io(mount: Path, scale: Scale) -> Rates:
    small = "--rw=randwrite --bs=4k --runtime=2"
    yield ("4 KiB overwrite, depth 32 (/s)",
           fio(mount / "stream", scale, f"{small} --direct=1 --ioengine=libaio --iodepth=32").rate)
    yield "4 KiB overwrite and fsync (/s)", fio(mount / "stream", scale, f"{small} --fsync=1").rate
    (mount / "small").mkdir()
    create = partial(create_files, mount / "small", range(scale.files), b"x" * SMALL_FILE_BYTES)
    yield "Small files: create (/s)", scale.meter.time(scale.files, create).rate


def measure_sanfs(name: str, cluster: Path, scale: Scale) -> Rates:
    options, overhead, losses = KINDS[name]
    a, b = cluster / "mnt0", cluster / "mnt1"

    def restart(away: int = 0) -> None:
        run(SANFS_LOCAL, "down", cluster)
        for image in cluster.glob("*.away"):
            image.rename(image.with_suffix(".img"))
        for image in sorted(cluster.glob("ag*.img"))[:away]:
            image.rename(image.with_suffix(".away"))
        run(SANFS_LOCAL, "up", cluster)

    def used_kib() -> float:
        restart()
        usage = json.loads(run(SANFS_LOCAL, "admin", cluster, "df", "--json"))
        return float(usage["data"]["used_bytes"]) / 1024 * (1 if name == REPLICATED else overhead)

    run(SANFS_LOCAL, "up", cluster, *options.split())
    try:
        if name == REPLICATED:
            run(SANFS_LOCAL, "admin", cluster, "layout", "set", a, "--replicas=2")
        run("rm", "-rf", a / "small")
        yield from stream(a, scale, overhead)
        yield "Cold read (MiB/s)", read(b, scale)
        if losses:
            restart(losses)
            yield "Cold read, degraded (MiB/s)", read(b, scale)
        before = used_kib()
        yield from small_io(a, scale)
        yield ("A small file takes, after all that (KiB)", (used_kib() - before) / scale.files)
    finally:
        run(SANFS_LOCAL, "down", cluster)


def measure_peer(mounts: Path, scale: Scale) -> Rates:
    run("rm", "-rf", mounts / "a/small")
    yield from stream(mounts / "a", scale, 2)
    yield "Cold read (MiB/s)", read(mounts / "b", scale)
    yield from small_io(mounts / "a", scale)


def main() -> None:
    parser = new_parser("scripts/bench redundancy", __doc__)
    parser.add_argument("--mib", type=int, default=512, help="the size of the large file")
    parser.add_argument("--rounds", type=int, default=3, help="after one that warms up")
    options = parser.parse_args()

    samples: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with ExitStack() as cleanup:
        folder = new_folder(options.dir, cleanup)
        run(HERE / "peers", "up", "moosefs2", folder / "peer")
        cleanup.callback(run, HERE / "peers", "down", "moosefs2", folder / "peer")
        scale = Scale(options.mib * MIB, 5000, folder, Meter(folder))
        for number in range(options.rounds + 1):
            runs = {name: measure_sanfs(name, folder / str(index), scale)
                    for index, name in enumerate(KINDS)}
            for name, rates in (runs | {PEER: measure_peer(folder / "peer", scale)}).items():
                for row, rate in rates:
                    samples[row][name] += [rate] * (number > 0)
    print_medians(samples, [*KINDS, PEER])


if __name__ == "__main__":
    main()
