"""Measures tiers in front of a model of a spinning disk, beside that disk and beside flash."""
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from blocks import fill, serve
from measure import BIN, MIB, new_folder, new_parser, print_medians, run

VOLUME_BYTES = 4096 * MIB
FLASH_BYTES = VOLUME_BYTES // 10
MEMORY = "32M"  # Far less than the hot set, so that the flash does the work.
HOT_BLOCKS = 32768
HOT = f"--places={HOT_BLOCKS}"
WRITTEN_BLOCKS = 20000


class Volume:
    def __init__(self, folder: Path, kind: str, cleanup: ExitStack) -> None:
        folder.mkdir()
        self.kind, self.folder, self.key = kind, folder, ["--key", str(folder / "key")]
        address = serve(cleanup, subprocess.Popen.terminate, "serving", BIN / "sanfs_slow_target",
                        folder / "state", *self.key).split()[-1]
        self.url = f"srp://{address}/bench"
        disk = folder / ("disk" if kind == "All flash" else "disk.slow")
        self.admin("add-disk", address, disk, "--size", VOLUME_BYTES + 3 * MIB)
        self.admin("create", self.url, "--size", VOLUME_BYTES)
        fill(disk, VOLUME_BYTES)

    def admin(self, *arguments: object) -> None:
        run(BIN / "sanfs", "volume", *arguments, *self.key)

    def attach(self) -> None:
        fill(self.folder / "flash", FLASH_BYTES)
        self.admin("tier", "attach", self.url, self.folder / "flash", "--memory", MEMORY, "--force")

    def rate(self, options: str) -> float:
        return float(run(BIN / "sanfs_blocks", self.url, *options.split(), *self.key))

    def measure(self) -> Iterator[tuple[str, float]]:
        stream = "--blocks=256 --depth=4 --in_order --seconds=5"
        yield "1 MiB reads in order (MiB/s)", self.rate(stream)
        yield "1 MiB writes in order, and a flush (MiB/s)", self.rate(f"{stream} --write")
        if self.kind == "Tiers":
            self.admin("tier", "flush", self.url)
            self.rate(f"{HOT} --in_order --requests={HOT_BLOCKS * 3} --seconds=600")
        yield "4 KiB random reads of a warm hot set (/s)", self.rate(HOT)
        yield ("4 KiB random writes, and a flush (/s)",
               self.rate(f"--write --requests={WRITTEN_BLOCKS}"))


def main() -> None:
    parser = new_parser("scripts/bench tiers", __doc__)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    kinds = ["Slow disk", "Tiers", "All flash"]
    samples: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for _ in range(options.rounds):
        for kind in kinds:
            with ExitStack() as cleanup:
                volume = Volume(new_folder(options.dir, cleanup) / "target", kind, cleanup)
                if kind == "Tiers":
                    volume.attach()
                for row, rate in volume.measure():
                    samples[row][kind].append(rate)
    print_medians(samples, kinds)


if __name__ == "__main__":
    main()
