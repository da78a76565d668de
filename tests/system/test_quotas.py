"""Quotas, as an admin sets them and as programs meet them."""

import errno
import mmap
import os

import pytest

from support import AS_NOBODY, MIB, NOBODY, finish, needs_root, refuses, run, start, wait_until


def fill(folder, prefix):
    with pytest.raises(OSError) as refusal:
        for number in range(10000):
            (folder / f"{prefix}{number}").write_bytes(bytes(40960))
    assert refusal.value.errno == errno.EDQUOT


@pytest.mark.parametrize("limit, value, figure", [("--bytes", "20M", ("used_bytes", 20 * MIB)),
                                                  ("--files", "300", ("used_files", 300))])
def test_two_mounts_that_race_reach_a_limit_and_never_pass_it(cluster, limit, value, figure):
    (cluster.a / "tree").mkdir()
    cluster.admin("quota", "set", "tree", cluster.a / "tree", limit, value)
    finish(*[start(fill, mount / "tree", mount.name) for mount in cluster.mounts()])
    run("sync", *cluster.mounts())
    assert cluster.admin("du", cluster.b / "tree")[figure[0]] == figure[1]


def test_usage_agrees_with_fsck_after_kills(cluster):
    (cluster.a / "tree").mkdir()
    cluster.admin("quota", "set", "tree", cluster.a / "tree", "--bytes", "200M")
    for victims in (["mds"], ["mnt0"], ["mds", "mnt0", "mnt1"]):
        before = cluster.admin("du", cluster.b / "tree")["used_files"]
        job = start(lambda: run("sh", "-c", 'cp -r /usr/include/linux "$1/tree/$$"', "-", cluster.a,
                                check=False))
        wait_until(lambda: cluster.admin("du", cluster.b / "tree")["used_files"] > before + 20)
        cluster.kill(*victims)
        cluster.up()
        finish(job)
    run("sync", *cluster.mounts())
    blocks = run("find", cluster.b / "tree", "-printf", "%b\\n").stdout.split()
    usage = cluster.admin("du", cluster.b / "tree")
    assert (usage["used_files"], usage["used_bytes"]) == (len(blocks), 512 * sum(map(int, blocks)))


def test_a_tree_is_a_filesystem_of_its_own_to_df_and_mv(cluster, manual):
    (cluster.a / "tree").mkdir()
    (cluster.a / "tree/file").write_bytes(bytes(MIB))
    cluster.admin("quota", "set", "tree", cluster.a / "tree", "--bytes", "10M", "--files", "50")
    manual.address, manual.key = cluster.address(), cluster.key
    status = os.statvfs(manual.mount("subtree", directory="/tree"))
    assert (status.f_blocks, status.f_bavail) == (10 * MIB // 4096, 9 * MIB // 4096)
    assert (status.f_files, status.f_ffree) == (50, 48)
    manual.stop()
    with pytest.raises(OSError) as refusal:
        os.rename(cluster.b / "tree/file", cluster.b / "file")
    assert refusal.value.errno == errno.EXDEV
    run("mv", cluster.b / "tree/file", cluster.b)
    wait_until(lambda: cluster.admin("du", cluster.a / "tree")["used_bytes"] == 0)
    refuses("not the top of a quota tree", *cluster.command("du", cluster.a))


@needs_root
def test_a_user_is_held_to_a_quota_until_it_is_removed(cluster):
    cluster.a.chmod(0o777)
    cluster.admin("quota", "set", "user", "nobody", "--bytes", "1M")
    write = ["dd", "if=/dev/zero", f"of={cluster.b}/file", "bs=64k", "count=32", "conv=fsync"]
    assert "Disk quota exceeded" in run(*write, check=False, **AS_NOBODY).stderr
    assert (cluster.a / "file").stat().st_size == MIB
    assert {"kind": "user", "id": NOBODY, "name": "nobody", "used_bytes": MIB, "used_files": 1,
            "limit_bytes": MIB, "limit_files": None} in cluster.admin("quota")["quotas"]
    cluster.admin("quota", "remove", "user", NOBODY)
    run(*write, **AS_NOBODY)


@needs_root
def test_a_change_of_owner_counts_what_was_stored_to_a_mapping(cluster):
    cluster.admin("quota", "set", "user", "nobody", "--bytes", "1M")
    with open(cluster.a / "mapped", "w+b") as file:
        file.truncate(2 * MIB)
        with mmap.mmap(file.fileno(), 0) as pages:
            pages.write(b"x" * 2 * MIB)
            with pytest.raises(OSError) as refusal:
                os.fchown(file.fileno(), NOBODY, -1)
            assert refusal.value.errno == errno.EDQUOT
            pages.flush()
    assert (cluster.b / "mapped").read_bytes() == b"x" * 2 * MIB
