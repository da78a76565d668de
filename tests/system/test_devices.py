import os
import shutil
import subprocess

import pytest
from support import (AS_NOBODY, HEADERS, MIB, ON_TARGET, Cluster, clone_and_build, refuses, run,
                     same_trees, verify_with_fio, wait_until)


@pytest.mark.parametrize("sector_bytes", [512, 4096])
def test_block_devices_are_found_again_under_other_names(loop_devices, manual, folder,
                                                         sector_bytes):
    images = [folder / f"disk{index}" for index in range(4)]
    run("truncate", "--size=400M", *images)
    meta, first, *joined = [loop_devices.attach(image, sector_bytes) for image in images]
    run("mkmds", meta, "--key", manual.key)
    run("addag", meta, first)
    run("addag", meta, *joined)
    manual.serve(meta)
    a, b = manual.mount("a"), manual.mount("b")
    run("cp", "-a", HEADERS, a / "copy")
    same_trees(HEADERS, b / "copy")
    manual.stop()

    loop_devices.detach_all()
    names = [loop_devices.attach(image, sector_bytes) for image in reversed(images)]
    assert names[-1] != meta
    manual.serve(names[-1])
    a, b = manual.mount("a"), manual.mount("b", "devices=/dev/loop*")
    same_trees(HEADERS, b / "copy")
    verify_with_fio(a, b)
    a.chmod(0o1777)
    clone_and_build(a / "project", **AS_NOBODY)


def test_another_hosts_server_is_seen_by_its_heartbeat(loop_devices, cluster):
    # Through a loop device, the locks on the image file cannot be seen.
    meta, member = map(loop_devices.attach, [cluster.meta, cluster.folder / "ag0-0.img"])
    run("losetup", "--direct-io=on", meta)
    run("losetup", "--direct-io=on", member)
    in_use = "in use by the sanfs-mds at " + cluster.address()
    refuses(in_use, "sanfs-mds", meta, "--listen", "127.0.0.1:0", "--key", cluster.key)
    refuses("in use by a sanfs-target" if ON_TARGET else in_use,
            "mkmds", member, "--force", "--key", cluster.folder / "new key")


def test_a_mounted_device_and_its_image_are_refused_even_by_force(loop_devices, folder):
    run("mkfs.ext4", "-q", folder / "image", "32M")
    device = loop_devices.attach(folder / "image")
    (folder / "ext4").mkdir()
    run("mount", device, folder / "ext4")
    try:
        for path in (device, folder / "image"):
            refuses("is in use", "mkmds", path, "--force", "--key", folder / "key")
    finally:
        run("umount", folder / "ext4")


def test_an_ag_is_added_while_a_client_writes(new_cluster, folder):
    cluster = new_cluster.up("--ags", "1", "--size", "64M")
    (folder / "bytes").write_bytes(os.urandom(150 * MIB))
    writer = subprocess.Popen(["fio", "--name=job", "--rw=randwrite", "--size=8M", "--time_based",
                               "--runtime=2", "--verify=crc32c", "--verify_backlog=64",
                               "--verify_state_save=0", f"--filename={cluster.a}/busy"],
                              stdout=subprocess.DEVNULL)
    wait_until((cluster.a / "busy").exists)
    for mds, name in [(cluster.meta, "ag1"), (cluster.address(), "ag2")]:
        run("addag", mds, cluster.folder / f"{name}-0.img", cluster.folder / f"{name}-1.img",
            "--size", "32M", "--key", cluster.key)
    assert writer.wait(timeout=60) == 0
    run("cp", folder / "bytes", cluster.a)
    run("cmp", folder / "bytes", cluster.b / "bytes")


def test_a_missing_device_is_named_and_the_rest_is_served(cluster):
    cluster.down()
    (cluster.folder / "ag2-0.img").rename(cluster.folder / "away")
    cluster.up()
    named = "ag2 is missing" if ON_TARGET else "ag2-0.img"
    assert named in cluster.admin("status")["ags"][2]["problem"]
    (cluster.a / "file").write_bytes(b"x" * 8 * MIB)
    cluster.down()
    (cluster.folder / "away").rename(cluster.folder / "ag2-0.img")
    cluster.up()
    assert (cluster.b / "file").read_bytes() == b"x" * 8 * MIB


def test_a_copied_cluster_runs_beside_its_original(new_cluster, folder):
    original = new_cluster.up("--ags", "2", "--size", "32M")
    (original.a / "file").write_text("original")
    original.down()
    copy = Cluster(folder / "the copy")
    run("cp", "-a", original.folder, copy.folder)
    original.up()
    try:
        (copy.up().a / "file").write_text("changed!")
        assert (original.b / "file").read_text() == "original"
    finally:
        copy.down()
    copy.fsck()
    shutil.rmtree(copy.folder)
