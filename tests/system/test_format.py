"""A filesystem that an earlier build wrote, with every feature of the format, still opens whole.

Run this file to write the image afresh, which is only for a format that has not been released.
"""

import os
import re
import signal
import tempfile
from contextlib import ExitStack
from pathlib import Path

from support import (BIN, KEEP_SIZE, MIB, ManualCluster, Target, fallocate, refuses, run,
                     wait_until)

IMAGE = Path(__file__).with_name("format-1.tar.xz")
LEVELS = {"linear": 2, "0": 2, "1": 2, "5": 3, "6": 4}
LONG_TARGET = "far/" * 600


def contents(name, size):
    """Compresses well, and shows a block that is out of place."""
    return b"".join(f"{name} {block} ".encode().ljust(4096, b".")
                    for block in range(size // 4096 + 1))[:size]


FILES = {name: contents(name, size) for name, size in {
    **{f"raid-{level}/file": 300000 for level in LEVELS}, "target/file": 300000,
    "replicas/file": 300000, "striped": 3 * MIB, "tiny": 100, "tree/file": 5000,
    **{f"many/{number}": 20 for number in range(300)}}.items()}
SCATTERED = [2 * MIB * number for number in range(20)]


def add_devices(cluster, target):
    folder, key = cluster.folder, ["--key", cluster.key]
    run("mkmds", folder / "meta.img", "--mirror", folder / "mirror.img", "--size", "32M", *key)
    target.start().add_disk("24M")
    for level, count in LEVELS.items():
        run("addag", folder / "meta.img", "--raid", level, "--size", "16M", *key,
            *(folder / f"raid-{level}-{member}.img" for member in range(count)))
    for device in (target.url("ag"), folder / "removed.img"):
        run("addag", folder / "meta.img", device, "--size", "16M", *key)
    run("sanfs", "volume", "tier", "attach", target.url("ag"), folder / "flash", "--size", "32M",
        "--memory", "16M", *key)


def add_files(cluster, mount):
    for name in {name.rpartition("/")[0] for name in FILES} - {""}:
        (mount / name).mkdir()
    for ag, name in enumerate([*(f"raid-{level}" for level in LEVELS), "target"]):
        cluster.admin("layout", "set", mount / name, "--ags", ag)
    cluster.admin("layout", "set", mount / "replicas", "--replicas", 2)
    cluster.admin("quota", "set", "tree", mount / "tree", "--bytes", "1M")
    cluster.admin("quota", "set", "user", 4321, "--files", 7)
    for name, data in FILES.items():
        (mount / name).write_bytes(data)
    with open(mount / "scattered", "wb", 0) as file:
        for offset in SCATTERED:
            os.pwrite(file.fileno(), b"%d" % offset, offset)
        fallocate(file.fileno(), KEEP_SIZE, 40 * MIB, 65536)
    os.link(mount / "tiny", mount / "link")
    os.symlink(LONG_TARGET, mount / "symlink")
    os.mknod(mount / "device", 0o20600, os.makedev(1, 3))
    os.setxattr(mount / "tiny", "user.long", contents("value", 3000))
    run("setfacl", "-d", "-m", "u:4321:rx", mount / "many")


def write_image():
    """As a crash leaves it: with a journal to replay, a client, and a removed file that is open."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name, ExitStack() as cleanup:
        cluster, target = ManualCluster(Path(name)), Target(Path(name))
        cleanup.callback(target.stop)
        add_devices(cluster, target)
        cluster.serve(cluster.folder / "meta.img", "--lease=4")
        cleanup.callback(cluster.server.kill)
        cluster.admin("ag", "drain", 6)
        cluster.admin("ag", "remove", 6)
        mount = cluster.mount("mnt")
        add_files(cluster, mount)
        with tempfile.TemporaryFile(dir=mount) as nameless:
            nameless.write(bytes(8192))
            nameless.flush()
            run("sync", mount)
            client, = cluster.admin("clients")["clients"]
            cluster.server.kill()
            os.kill(client["process"], signal.SIGKILL)
            os.dup2(0, nameless.fileno())
        run("fusermount3", "-uz", mount)
        target.stop()
        run("tar", "-C", name, "--exclude=target.log", "--exclude=LOG*", "--exclude=mnt", "-S",
            "--owner=0", "--group=0", "-cJf", IMAGE, ".")


def test_the_kept_image_mounts_and_holds_what_was_written(folder, target, manual):
    run("tar", "-C", folder, "--no-same-owner", "-xf", IMAGE)
    target.start("--rdma=off", "--devices", f"{folder}/disk,{folder}/flash")
    manual.devices = f"{folder}/*.img,{target.url('*')}"
    check = ["fsck.sanfs", folder / "meta.img", "-n", "--key", manual.key]
    assert "did not stop cleanly" in run(*check, "--devices", manual.devices).stdout
    manual.serve(folder / "meta.img", "--force", "--devices", manual.devices)
    for client in manual.admin("clients")["clients"]:
        run("sanfs", "evict", client["id"], "--force", "--mds", manual.address, "--key", manual.key,
            check=False)  # On the host that wrote the image, it may have gone by itself.
    mount = manual.mount("mnt", f"devices={manual.devices}")

    assert [name for name, data in FILES.items() if (mount / name).read_bytes() != data] == []
    scattered = (mount / "scattered").read_bytes()
    assert re.findall(rb"\d+", scattered) == [b"%d" % offset for offset in SCATTERED]
    assert any(extent["unwritten"]
               for extent in manual.admin("layout", mount / "scattered")["extents"])
    assert manual.admin("layout", mount / "replicas/file")["replicas"] == 2
    assert (mount / "link").stat().st_ino == (mount / "tiny").stat().st_ino
    assert os.readlink(mount / "symlink") == LONG_TARGET
    assert (mount / "device").stat().st_rdev == os.makedev(1, 3)
    assert os.getxattr(mount / "link", "user.long") == contents("value", 3000)
    assert "default:user:4321:r-x" in run("getfacl", "-n", mount / "many").stdout
    tree = manual.admin("du", mount / "tree")
    assert (tree["used_bytes"], tree["limit_bytes"]) == (8192, MIB)
    assert manual.admin("scrub", "--devices", manual.devices)["mended"] == 0
    wait_until(lambda: manual.admin("df")["deleted_files"] == 0)


def crc32c(data):
    value = 0xffffffff
    for byte in data:
        value ^= byte
        for _ in range(8):
            value = (value >> 1) ^ (0x82f63b78 * (value & 1))
    return value ^ 0xffffffff


def test_an_image_with_an_unknown_feature_is_refused(folder):
    meta, key = folder / "meta", ["--key", folder / "key"]
    run("mkmds", meta, "--size", "16M", *key)
    with open(meta, "r+b") as image:
        block = bytearray(os.pread(image.fileno(), 4096, 256 * 4096))
        block[48 + 24 + 7] |= 0x40  # Past the header, in the third mask.
        block[4:8] = crc32c(block[8:]).to_bytes(4, "big")
        os.pwrite(image.fileno(), block, 256 * 4096)
    for command in (["sanfs-mds", meta], ["fsck.sanfs", meta, "-y"],
                    ["addag", meta, folder / "ag", "--size", "16M"]):
        refuses("uses features (0x40) that need a later release", *command, *key)


if __name__ == "__main__":
    os.environ["PATH"] = f"{BIN}:{os.environ['PATH']}"
    write_image()
