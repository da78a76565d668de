"""Random reads of a volume of sanfs-target, beside those of a disk of tgt, over loopback."""
import os
import re
import socket
import subprocess
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from measure import BIN, MIB, run

ROW = "Blocks: 4 KiB random read, depth 32 (/s)"
SECONDS = 3
IQN = "iqn.2027-01.test.sanfs:bench"

Reader = Callable[[], float]


def serve(cleanup: ExitStack, stop: Callable[["subprocess.Popen[str]"], None], ready: str,
          *command: object) -> str:
    """Returns the line that said that it was ready."""
    server = cleanup.enter_context(
        subprocess.Popen([str(word) for word in command], stderr=subprocess.PIPE, text=True))
    cleanup.callback(stop, server)
    assert server.stderr is not None
    return next(line for line in server.stderr if ready in line)


def fill(image: Path, size: int) -> None:
    run("dd", "if=/dev/urandom", f"of={image}", "bs=1M", f"count={size // MIB}", "oflag=direct",
        "conv=notrunc", "status=none", "seek=2")


def start_sanfs(folder: Path, size: int, cleanup: ExitStack) -> Reader:
    key = ["--key", folder / "target.key"]
    address = serve(cleanup, subprocess.Popen.terminate, "serving", BIN / "sanfs-target",
                    folder / "state", "--listen=127.0.0.1:0", "--rdma=off", *key).split()[-1]
    volume = f"srp://{address}/bench"
    run(BIN / "sanfs", "volume", "add-disk", address, folder / "pool",
        "--size", size + 3 * MIB, *key)
    run(BIN / "sanfs", "volume", "create", volume, "--size", size, *key)
    fill(folder / "pool", size)  # The volume lies behind the disk's label.
    return lambda: float(run(BIN / "sanfs_blocks", volume, "--seconds", SECONDS, *key))


def start_tgt(folder: Path, size: int, cleanup: ExitStack) -> Reader:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        portal = f"127.0.0.1:{probe.getsockname()[1]}"
    control = ["--control-port", os.getpid() % 2**15]
    serve(cleanup, subprocess.Popen.kill, "bs_init", "tgtd", "--foreground", *control,
          "--iscsi", f"portal={portal}")
    fill(folder / "lun", size)
    admin = ["tgtadm", *control, "--lld=iscsi", "--tid=1"]
    run(*admin, "--mode=target", "--op=new", f"--targetname={IQN}")
    run(*admin, "--mode=logicalunit", "--op=new", "--lun=1", f"--backing-store={folder / 'lun'}")
    run(*admin, "--mode=target", "--op=bind", "--initiator-address=127.0.0.1")

    def read() -> float:
        report = run("iscsi-perf", "-r", "-m", 32, "-b", 8, "-t", SECONDS,
                     f"iscsi://{portal}/{IQN}/1")
        return float(re.findall(r"iops average (\d+)", report)[-1])

    return read
