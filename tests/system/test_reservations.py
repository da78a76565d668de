"""Fencing with real SCSI reservations: Linux's iSCSI target, and an initiator for each host.

This needs open-iscsi. The loopback fabric will not do: on Linux 6.1 it hangs in PREEMPT AND ABORT.
"""
import json
import signal
import subprocess
from pathlib import Path

import pytest

from support import MIB, has_ended, needs_vm, run, wait_until

TARGET = Path("/sys/kernel/config/target")
NAME = "iqn.2027-01.test.sanfs"
SIZES = {"meta": 32 * MIB, "ag": 16 * MIB}

pytestmark = needs_vm


class San:
    def __init__(self, folder):
        self.folder, self.key = folder, folder / "key"
        self.processes, self.mounts = [], []

    def start(self, *command):
        self.processes.append(subprocess.Popen([str(word) for word in command],
                                               stderr=subprocess.PIPE, text=True))
        return self.processes[-1]

    def export(self):
        Path("/etc/target/pr").mkdir(parents=True, exist_ok=True)  # Where it keeps reservations.
        run("modprobe", "-a", "target_core_file", "iscsi_target_mod", "iscsi_tcp", "sd_mod")
        group = TARGET / f"iscsi/{NAME}:disks/tpgt_1"
        (group / "np/127.0.0.1:3260").mkdir(parents=True)
        for number, (name, size) in enumerate(SIZES.items()):
            unit = TARGET / "core/fileio_0" / name
            unit.mkdir(parents=True)
            (unit / "control").write_text(f"fd_dev_name={self.folder / name},fd_dev_size={size}")
            (unit / "wwn/vpd_unit_serial").write_text(name)
            (unit / "enable").write_text("1")
            (group / f"lun/lun_{number}").mkdir()
            (group / f"lun/lun_{number}/{name}").symlink_to(unit)
        for name, value in {"authentication": 0, "generate_node_acls": 1,
                            "demo_mode_write_protect": 0}.items():
            (group / "attrib" / name).write_text(str(value))
        (group / "enable").write_text("1")
        Path("/run/lock/iscsi").mkdir(parents=True, exist_ok=True)
        self.start("iscsid", "-f")

    def log_in(self, host):
        """Returns the host's paths to the metadata device and to the AG."""
        def disks():
            return set(Path("/sys/class/scsi_disk").glob("*/device/block/*"))

        before = disks()
        run("iscsiadm", "-m", "iface", "-I", host, "-o", "new")
        run("iscsiadm", "-m", "iface", "-I", host, "-o", "update",
            "-n", "iface.initiatorname", "-v", f"{NAME}:{host}")
        node = ["iscsiadm", "-m", "node", "-T", f"{NAME}:disks", "-p", "127.0.0.1", "-I", host]
        run(*node, "-o", "new")
        run(*node, "--login")
        wait_until(lambda: len(disks() - before) == len(SIZES))
        paths = [Path("/dev", disk.name) for disk in sorted(disks() - before)]
        wait_until(lambda: all(path.exists() for path in paths))
        return paths

    def serve(self, disks, port, *options):
        server = self.start("sanfs-mds", disks[0], "--devices", disks[1], "--key", self.key,
                            "--listen", f"127.0.0.1:{port}", "--lease=10", *options)
        next(line for line in server.stderr if "serving" in line or "standing by" in line)
        return server

    def mount(self, name, disks):
        self.mounts.append(self.folder / name)
        self.mounts[-1].mkdir()
        client = self.start("mount.sanfs", "-f", "127.0.0.1:7410,127.0.0.1:7411:/",
                            self.mounts[-1], "-o", f"key={self.key},devices={disks[1]}")
        next(line for line in client.stderr if "mounted" in line)
        return client, self.mounts[-1]

    def admin(self, *arguments):
        return json.loads(run("sanfs", *arguments, "--json", "--key", self.key,
                              "--mds", "127.0.0.1:7411,127.0.0.1:7410").stdout)


@pytest.fixture
def san(folder):
    san = San(folder)
    try:
        san.export()
        yield san
    finally:
        for process in san.processes:
            process.kill()
        for mount in san.mounts:
            run("fusermount3", "-uz", mount, check=False)


def is_fenced(disk):
    """Writes the first block, which is left for labels."""
    written = run("dd", "if=/dev/zero", f"of={disk}", "bs=4k", "count=1", "oflag=direct",
                  check=False)
    return "Invalid exchange" in written.stderr


def fill(path):
    run("sh", "-c", 'tr "\\0" f </dev/zero | dd of="$1" bs=256k iflag=fullblock', "-", path,
        check=False)
    run("sync", path)
    return path.stat().st_size


def test_a_frozen_client_and_a_frozen_server_are_fenced(san):
    first, second, sleeper, other = map(san.log_in, ["first", "second", "sleeper", "other"])
    run("mkmds", first[0], "--key", san.key)
    run("addag", first[0], first[1], "--devices", first[1])
    server = san.serve(first, 7410)
    client, frozen = san.mount("frozen", sleeper)
    _, working = san.mount("working", other)
    assert [client["fencing"] for client in san.admin("clients")["clients"]] == ["reservation"] * 2

    writer = san.start("sh", "-c", 'head -c 4M /dev/zero >"$1"; sync "$1"; echo >&2; '
                       'while :; do echo late; done 1<>"$1"', "-", frozen / "file")
    writer.stderr.readline()
    client.send_signal(signal.SIGSTOP)
    (working / "file").unlink()
    wait_until(lambda: san.admin("df")["data"]["used_bytes"] == 0)
    assert is_fenced(sleeper[1]) and not is_fenced(other[1])
    size = fill(working / "filler")
    assert size > 13 * MIB
    client.send_signal(signal.SIGCONT)
    assert "error" in writer.stderr.readline()
    assert (frozen / "filler").read_bytes() == b"f" * size

    standby = san.serve(second, 7411, "--standby")
    (working / "filler").unlink()
    (working / "unsynced").write_text("kept")
    server.send_signal(signal.SIGSTOP)
    assert (frozen / "unsynced").read_text() == "kept"
    assert is_fenced(first[0]) and is_fenced(first[1])
    server.send_signal(signal.SIGCONT)
    wait_until(lambda: has_ended(server.pid))
    assert fill(working / "filler") > 13 * MIB

    standby.terminate()
    assert standby.wait() == 0
    run("fsck.sanfs", second[0], "--devices", second[1])
