"""Real programs, writing through one mount and checked through another."""
import errno
import mmap
import os
import stat
from pathlib import Path

import pytest
from support import (AS_NOBODY, MIB, NOBODY, clone_and_build, needs_root, run, same_trees,
                     verify_with_fio, wait_until)

SOURCE_TREE = Path("/usr/include")


def attributes_of(tree):
    return sorted(run("find", tree, "-printf", "%P %y %m %T@ %l\\n").stdout.splitlines())


def test_a_copied_tree_is_identical_on_the_other_mount_and_after_a_restart(cluster):
    run("cp", "-a", SOURCE_TREE, cluster.a / "copy")
    same_trees(SOURCE_TREE, cluster.b / "copy")
    cluster.down()
    cluster.fsck()
    cluster.up()
    same_trees(SOURCE_TREE, cluster.a / "copy")
    assert attributes_of(cluster.a / "copy") == attributes_of(SOURCE_TREE)


def test_fio_verifies_every_pattern(cluster):
    verify_with_fio(cluster.a, cluster.b)


def test_git_and_cmake_work(cluster):
    clone_and_build(cluster.a / "project")
    assert run(cluster.b / "project/clone/build/hello").stdout == "built\n"


@needs_root
def test_a_second_user_works_within_the_permissions(cluster):
    assert "Permission denied" in run("touch", cluster.b / "x", check=False, **AS_NOBODY).stderr
    cluster.a.chmod(0o1777)
    clone_and_build(cluster.b / "project", **AS_NOBODY)
    assert (cluster.a / "project/clone/build/hello").stat().st_uid == NOBODY

    (cluster.a / "setuid").touch()
    (cluster.a / "setuid").chmod(0o4777)
    run("sh", "-c", 'echo x >>"$1"', "-", cluster.b / "setuid", **AS_NOBODY)
    assert stat.S_IMODE((cluster.a / "setuid").stat().st_mode) == 0o777


def test_names_and_attributes_change_on_the_other_mount_at_once(cluster):
    for number in range(50):
        assert not (cluster.b / "old").exists()
        (cluster.a / "old").write_bytes(b"x" * number)
        assert (cluster.b / "old").stat().st_size == number
        (cluster.a / "old").chmod(0o600 + number)
        assert stat.S_IMODE((cluster.b / "old").stat().st_mode) == 0o600 + number
        (cluster.a / "old").rename(cluster.a / "new")
        assert not (cluster.b / "old").exists()
        assert os.listdir(cluster.b) == ["new"]
        (cluster.a / "new").unlink()
        assert not (cluster.b / "new").exists()


def test_a_new_file_can_be_mapped_and_written_through_one_descriptor(cluster):
    with open(cluster.a / "file", "w+b", 0) as file:
        file.write(b"written " * 1024)
        with mmap.mmap(file.fileno(), 0) as mapping:
            mapping[:7] = b"MAPPED!"
            os.pwrite(file.fileno(), b"AGAIN", 8)
            assert mapping[:16] == os.pread(file.fileno(), 16, 0) == b"MAPPED! AGAINen "
            mapping.flush()
            assert (cluster.b / "file").read_bytes()[:16] == b"MAPPED! AGAINen "


def test_a_full_filesystem_fails_the_write_and_gives_all_its_space_back(new_cluster):
    cluster = new_cluster.up("--ags", "3", "--size", "40M")
    empty = cluster.admin("df")["data"]
    for filler, remover in [(cluster.a, cluster.b), (cluster.b, cluster.b)]:
        with open(filler / "file", "wb", 0) as file:
            for size in (MIB, 4096):
                with pytest.raises(OSError) as failure:
                    while True:
                        file.write(b"x" * size)
                assert failure.value.errno == errno.ENOSPC
            os.fsync(file.fileno())
        assert (remover / "file").read_bytes() == b"x" * empty["total_bytes"]
        assert os.statvfs(remover).f_bavail == 0
        (remover / "file").unlink()
        wait_until(lambda: cluster.admin("df")["data"] == empty)


def test_a_file_is_striped_over_every_ag_and_its_name_stays_text(cluster):
    path = cluster.a / os.fsdecode(b"line\nbreak \xff")
    path.write_bytes(os.urandom(16 * MIB))
    layout = cluster.admin("layout", path)
    assert {extent["ag"] for extent in layout["extents"]} == {0, 1, 2, 3}
    assert sum(extent["blocks"] for extent in layout["extents"]) == 16 * MIB // 4096
    assert "line\\x0abreak" in run("sanfs", "layout", path, "--key", cluster.key).stdout
