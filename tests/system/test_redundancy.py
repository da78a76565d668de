"""Disks are taken from real mounts, and the admin's commands put things right."""
import fcntl
import os
import signal
import struct
import subprocess

import pytest
from support import MIB, ON_TARGET, fio_verifying, refuses, run, verify_with_fio, wait_until

on_images = pytest.mark.skipif(ON_TARGET, reason="takes image files away from the mounts")


def cut_off(*loop_devices):
    """Shrinks each to one sector. If its image shrank instead, it would give zeros and no error."""
    get_status, set_status, size_limit_offset = 0x4C05, 0x4C04, 32
    for path in loop_devices:
        with open(path, "r+b") as device:
            status = bytearray(232)
            fcntl.ioctl(device, get_status, status)
            struct.pack_into("Q", status, size_limit_offset, 512)
            fcntl.ioctl(device, set_status, status)


def states(cluster, ag=0):
    return [device["state"] for device in cluster.admin("status")["ags"][ag]["devices"]]


@on_images
def test_members_fail_under_two_writers_and_are_rebuilt(loop_devices, manual, folder):
    images = [folder / f"disk{index}" for index in range(8)]
    run("truncate", "--size=300M", *images)
    disks = [loop_devices.attach(image) for image in images]
    run("mkmds", folder / "meta", "--size=64M", "--key", manual.key)
    assert "4+2" in run("addag", folder / "meta", *disks[:6], "--raid=6").stdout
    manual.serve(folder / "meta")
    a, b = manual.mount("a"), manual.mount("b")
    text = os.urandom(20 * MIB + 1)
    (a / "file").write_bytes(text)

    with fio_verifying(a, b):
        cut_off(disks[1], disks[4])
        wait_until(lambda: states(manual).count("stale") == 2)
        assert "sanfs ag replace 0 4" in manual.admin("status")["ags"][0]["advice"][1]
        manual.admin("ag", "replace", "0", "1", disks[6])
        manual.admin("ag", "replace", "0", disks[4], disks[7])
        assert manual.admin("scrub")["mended"] == 0
        cut_off(disks[0], disks[2])
    assert (b / "file").read_bytes() == text


def test_an_ag_is_drained_and_removed_under_fio(cluster):
    (cluster.a / "file").write_bytes(text := os.urandom(9 * MIB))
    before = (cluster.a / "file").stat()
    refuses("has not been drained", *cluster.command("ag", "remove", "1"))
    with fio_verifying(cluster.a, cluster.b):
        assert cluster.admin("ag", "drain", "1", "--rate=20M")["files"] >= 3
        cluster.admin("ag", "remove", "1")
    assert [ag["number"] for ag in cluster.admin("ag", "list")["ags"]] == [0, 2, 3]
    assert (cluster.b / "file").read_bytes() == text
    assert (cluster.b / "file").stat().st_mtime_ns == before.st_mtime_ns


@on_images
def test_a_rebuild_that_is_stopped_or_killed_goes_on(new_cluster):
    cluster = new_cluster.up("--raid=5", "--members=4", "--ags=1", "--size=256M")
    verify_with_fio(cluster.a, cluster.b)
    cluster.down()
    (cluster.folder / "ag0-1.img").unlink()
    cluster.up()
    assert states(cluster) == ["sound", "missing", "sound", "sound"]
    replace = cluster.command("ag", "replace", "0", "1")
    refuses("too small", *replace, cluster.folder / "new.img", "--size=100M")
    refuses("in use", *replace, cluster.folder / "ag0-0.img", "--force")

    for how, more in [(signal.SIGINT, [cluster.folder / "new.img", "--size=256M"]),
                      (signal.SIGKILL, [])]:
        with subprocess.Popen([*replace, *more, "--rate=12M"], stderr=subprocess.PIPE,
                              text=True) as tool:
            assert tool.stderr.readline().startswith("rebuilding: ")
            tool.send_signal(how)
        assert states(cluster)[1] == "rebuilding"
    assert cluster.admin("ag", "replace", "0", "1")["bytes"] < 100 * MIB
    digests = run("sha1sum", *sorted(cluster.a.iterdir())).stdout
    cluster.down()
    (cluster.folder / "ag0-3.img").unlink()
    assert run("sha1sum", *sorted(cluster.up().a.iterdir())).stdout == digests


@on_images
def test_replicas_outlive_an_ag_and_the_other_files_are_listed(new_cluster):
    cluster = new_cluster.up("--ags=3")
    safe, text = cluster.a / "safe", os.urandom(5 * MIB)
    safe.mkdir()
    for option in ["--replicas=4", "--stripe-unit=4k", "--stripe-count=x", "--ags="]:
        refuses("takes", *cluster.command("layout", "set", safe, option))
    refuses("there is no AG 7", *cluster.command("layout", "set", safe, "--ags=7"))
    cluster.admin("layout", "set", safe, "--replicas=2", "--stripe-count=2", "--stripe-unit=256k")
    (cluster.b / "safe/below").mkdir()
    for name in ["safe/below/file", "not\nsafe"]:
        (cluster.b / name).write_bytes(text)
    layout = cluster.admin("layout", safe / "below/file")
    assert (layout["replicas"], layout["columns"], layout["unit_bytes"]) == (2, 2, 256 * 1024)

    cluster.down()
    (cluster.folder / "ag1-0.img").unlink()
    cluster.up()
    assert (safe / "below/file").read_bytes() == text
    assert "sanfs ag drain 1" in run(*cluster.command("status")).stdout
    assert len(run(*cluster.command("ag", "hurt")).stdout.splitlines()) == 1
    assert [file["path"] for file in cluster.admin("ag", "hurt", "1")["files"]] == ["/not\nsafe"]
    assert run(*cluster.command("ag", "drain", "1"), check=False).returncode == 1
    (cluster.a / "not\nsafe").unlink()
    cluster.admin("ag", "remove", "1")
    assert cluster.admin("scrub")["ok"]
    extents = cluster.admin("layout", safe / "below/file")["extents"]
    assert sum(extent["blocks"] for extent in extents) * 4096 == 2 * len(text)


@pytest.mark.parametrize("lost", ["meta.img", "mirror.img"])
def test_either_half_of_the_metadata_is_replaced_and_it_grows(new_cluster, lost):
    cluster = new_cluster.up("--mirror", "--ags=1")
    (cluster.a / "file").write_text("kept")
    run("sync", cluster.a)
    cluster.kill("mds")
    (cluster.folder / lost).unlink()
    cluster.up()
    assert cluster.admin("status")["metadata"]["degraded"]
    with fio_verifying(cluster.a):
        cluster.admin("ag", "replace", "meta", "1", cluster.folder / lost, "--size=5G")
    assert not cluster.admin("status")["metadata"]["degraded"]

    [other] = {"meta.img", "mirror.img"} - {lost}
    inodes = os.statvfs(cluster.a).f_ffree
    refuses("first make it larger", *cluster.command("grow"))
    run("truncate", "--size=5G", cluster.folder / other)
    assert cluster.admin("grow")["bytes"] == 5 * 2**30
    wait_until(lambda: os.statvfs(cluster.a).f_ffree > inodes)
    cluster.down()
    (cluster.folder / other).unlink()
    assert (cluster.up().b / "file").read_text() == "kept"


def test_status_warns_before_the_metadata_device_is_full(manual, folder):
    run("mkmds", folder / "meta", "--size=16M", "--key", manual.key)
    manual.serve(folder / "meta")
    mount = manual.mount("a")
    inodes = os.statvfs(mount).f_ffree
    while not (metadata := manual.admin("status")["metadata"])["nearly_full"]:
        for _ in range(40):
            (mount / os.urandom(8).hex()).symlink_to("t" * 4000)
    assert "sanfs grow" in metadata["advice"][0]
    assert 0 < os.statvfs(mount).f_ffree <= inodes / 5


def test_one_command_makes_a_volume_an_ag_and_binds_a_directory(target, manual, folder):
    manual.serve(manual.format())
    target.start().add_disk("200M")
    bound = manual.mount("a") / "bound"
    bound.mkdir()
    command = ["addag", manual.address, target.url("own"), "--size=64M", "--key", manual.key]
    refuses("not on a sanfs mount", *command, "--bind", folder)
    run(*command, "--bind", bound)
    (bound / "file").write_bytes(os.urandom(5 * MIB))
    assert {extent["ag"] for extent in manual.admin("layout", bound / "file")["extents"]} == {1}
