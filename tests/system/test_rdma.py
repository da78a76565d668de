"""The target and the initiator over Soft-RoCE, with each other and with Linux's own."""
import os
import re
import subprocess
from pathlib import Path

import pytest

from support import MIB, needs_vm, run, wait_until

pytestmark = needs_vm

HOST = "10.9.0.1"
RDMA = f"{HOST}:5556"
PORT = Path("/sys/class/infiniband/rxe0/ports/1")
# Those of libiscsi that test the commands which the target claims.
SUITES = """Inquiry Mandatory ModeSense6 PrinReadKeys PrinReportCapabilities PrinServiceactionRange
    ProutClear ProutPreempt ProutRegister ProutReserve Read6 Read10 Read12 Read16 ReadCapacity10
    ReadCapacity16 ReportSupportedOpcodes TestUnitReady Unmap Write10 Write12 Write16""".split()


class Device:
    def add(self):
        run("ip", "link", "add", "wire", "mtu", "9000", "up", "type", "dummy")
        run("ip", "address", "add", f"{HOST}/24", "dev", "wire")
        run("rdma", "link", "add", "rxe0", "type", "rxe", "netdev", "wire")
        self.guid = (PORT / "gids/0").read_text().strip()[-19:]
        return self

    def unplug(self):
        """Not by setting it down, after which Linux may wait for ever to destroy a connection."""
        run("ip", "link", "set", "wire", "carrier", "off")

    def count_packets(self):
        return int((PORT / "hw_counters/rcvd_pkts").read_text())


@pytest.fixture
def device():
    """Not added yet. It can be removed only when its users have ended, so name it first."""
    run("modprobe", "-a", "rdma_rxe", "rdma_ucm", "crc32_generic", "dummy",
        "ib_srp", "sd_mod", "sg")
    yield Device()
    for port in Path("/sys/class/srp_remote_ports").iterdir():
        (port / "delete").write_text("1")
    wait_until(lambda: not os.listdir("/sys/class/srp_host"))
    run("rdma", "link", "delete", "rxe0", check=False)
    run("ip", "link", "delete", "wire")


def run_unit_tests(pattern):
    done = run("sanfs_tests", f"--gtest_filter={pattern}",
               env=os.environ | {"SANFS_RDMA_HOST": HOST})
    assert "SKIPPED" not in done.stdout and "[       OK ]" in done.stdout


def test_verbs_links_keep_the_contract(device):
    device.add()
    run_unit_tests("*LinkContract*/Verbs")


def log_in_from_linux():
    """Returns the disk."""
    def disks():
        return set(Path("/dev").glob("sd?"))

    before = disks()
    Path("/sys/class/infiniband_srp/srp-rxe0-1/add_target").write_text(
        f"id_ext=1,ioc_guid=2,dest={RDMA},"
        "cmd_sg_entries=255,sg_tablesize=512,max_sect=2048")
    return wait_until(lambda: disks() - before).pop()


@pytest.fixture
def granted(device, target):
    """A target whose device came late, with a volume that Linux may use."""
    target.start("--rdma", RDMA).add_disk("256M").volume("create", "disk", "--size", "64M")
    device.add()
    target.await_line("(RDMA is served) at .*")
    with pytest.raises(OSError):
        log_in_from_linux()
    assert target.await_line("granted to its GUID, (.*)") == device.guid
    target.volume("grant", "disk", device.guid)
    return target


def test_linux_keeps_ext4_on_a_volume(granted, device, folder):
    disk, mount = log_in_from_linux(), folder / "ext4"
    run("mkfs.ext4", "-q", disk)
    mount.mkdir()
    run("mount", disk, mount)
    try:
        for job in ("--rw=write --bs=1M --size=16M",
                    "--rw=randwrite --bsrange=4k-64k --size=4M --ioengine=libaio --iodepth=32"):
            run("fio", "--name=job", f"--directory={mount}", "--direct=1", "--verify=crc32c",
                "--verify_state_save=0", "--unlink=1", *job.split())
        run("fstrim", mount)
    finally:
        run("umount", mount)
    run("sg_reset", "--device", "--no-esc", disk)
    run("e2fsck", "-fn", disk)
    assert granted.volumes()["disk"]["rdma_bytes"] > 40 * MIB

    granted.volume("grow", "disk", "--size", "96M")
    Path(f"/sys/block/{disk.name}/device/rescan").write_text("1")
    assert int(run("blockdev", "--getsize64", disk).stdout) == 96 * MIB
    assert "holds a filesystem (ext4)" in run("mkmds", granted.url("disk"), "--key", granted.key,
                                              check=False).stderr
    granted.volume("revoke", "disk", device.guid)
    assert run("dd", "if=/dev/zero", f"of={disk}", "bs=4k", "count=1", "oflag=direct",
               check=False).returncode != 0


def test_libiscsi_finds_no_fault_in_the_commands(granted, capsys):
    # Through the generic device, where it keeps to lengths that Linux passes on.
    generic, = os.listdir(f"/sys/block/{log_in_from_linux().name}/device/scsi_generic")
    done = run("iscsi-test-cu", "--dataloss", "--verbose", "--fail",
               "--test=" + ",".join(f"SCSI.{suite}" for suite in SUITES), f"/dev/{generic}",
               check=False)
    # It counts a test that it skips as passed.
    tests = [(suite.split()[0], test) for suite in done.stdout.split("Suite: ")[1:]
             for test in suite.split("Test: ")[1:]]
    assert [f"{suite}.{test[:600]}" for suite, test in tests if "FAILED" in test] == []
    assert done.returncode == 0 and {suite for suite, _ in tests} == set(SUITES)
    skips = [f"{suite}.{test.split()[0]}: {skip[1]}" for suite, test in tests
             if (skip := re.search(r"SKIPPED\] (.*)", test))]
    with capsys.disabled():
        print(f"\nlibiscsi: {len(tests) - len(skips)} pass, {len(skips)} skip", *skips, sep="\n  ")


def test_our_initiator_works_with_linuxs_target(device, folder):
    device.add()
    run("modprobe", "target_core_file")
    run("modprobe", "ib_srpt", "srpt_service_guid=2")
    unit = Path("/sys/kernel/config/target/core/fileio_1/disk")
    fabric = Path("/sys/kernel/config/target/srpt")
    group = fabric / ("0x" + (PORT / "gids/0").read_text().strip().replace(":", "")) / "tpgt_1"
    member = group / f"acls/0x{0:016x}{1:016x}"
    for made in (unit, group / "lun/lun_0", member / "lun_0"):
        made.mkdir(parents=True)
    (unit / "control").write_text(f"fd_dev_name={folder / 'disk'},fd_dev_size={8 * MIB}")
    (unit / "enable").write_text("1")
    (group / "lun/lun_0/disk").symlink_to(unit)
    (member / "lun_0/disk").symlink_to(group / "lun/lun_0")
    (group / "enable").write_text("1")
    (fabric / "discovery_auth/rdma_cm_port").write_text("5557")
    run_unit_tests("ForeignTarget.*")
    assert (folder / "disk").read_bytes()[4096:8192] == b"s" * 4096


def test_a_filesystem_runs_by_rdma_and_goes_on_over_tcp(device, target, manual):
    device.add()
    target.start("--rdma", RDMA).add_disk("256M")
    run("mkmds", target.url("meta"), "--size", "32M", "--key", target.key)
    run("addag", target.url("meta"), target.url("ag"), "--size", "128M", "--key", target.key)
    manual.serve(target.url("meta"))
    a, b = manual.mount("a"), manual.mount("b")
    data, packets = os.urandom(8 * MIB), device.count_packets()
    (a / "first").write_bytes(data)
    assert (b / "first").read_bytes() == data
    moved = target.volumes()["ag"]
    assert moved["rdma_bytes"] >= 2 * len(data) and moved["tcp_bytes"] == 0
    assert device.count_packets() - packets >= 2 * len(data) // 4096

    with subprocess.Popen(["dd", f"of={b}/second", "bs=1M", "iflag=fullblock", "conv=fsync",
                           "status=none"], stdin=subprocess.PIPE) as copy:
        copy.stdin.write(data)
        device.unplug()
        copy.stdin.write(data)
    assert copy.returncode == 0 and (a / "second").read_bytes() == 2 * data
    assert target.volumes()["ag"]["tcp_bytes"] >= 3 * len(data)


def test_the_pool_runs_by_rdma_and_goes_on_over_tcp(device, manual, folder):
    device.add()
    run("mkmds", folder / "meta", "--size", "32M", "--key", manual.key)
    run("addag", folder / "meta", folder / "ag", "--size", "128M", "--key", manual.key)
    manual.serve(folder / "meta")
    a, b = (manual.mount(name, f"pool=16M,pool_listen={HOST}") for name in "ab")
    data = bytearray(os.urandom(MIB // 4))

    def share():
        """A new file's master is made by `a` and read by `b`. Returns the figures of `b`."""
        name = str(len(os.listdir(a)))
        (a / name).write_bytes(data)
        manual.admin("pool", "warm", a / name)
        assert (b / name).read_bytes() == data
        return manual.admin("pool")["clients"][1]

    wait_until(lambda: share()["rdma_bytes"] > 0)  # The first reads do not wait for it.
    before, packets = share(), device.count_packets()
    after = share()
    assert after["rdma_bytes"] - before["rdma_bytes"] == len(data)
    assert device.count_packets() - packets >= len(data) // 4096

    # The master is locked and unlocked by atomics, and only these bytes go to it.
    with open(b / "0", "r+b") as file:
        file.write(b"news")
    assert (a / "0").read_bytes() == b"news" + data[4:]
    assert manual.admin("pool")["clients"][1]["patched_bytes"] == 4

    before = manual.admin("pool")["clients"][1]
    device.unplug()
    after = share()
    assert after["peer_bytes"] - before["peer_bytes"] == len(data)
    assert [after[key] - before[key] for key in ("rdma_bytes", "device_bytes")] == [0, 0]
