"""The corners of POSIX, changed through one mount and checked through another."""
import errno
import mmap
import os
import stat
import time

import pytest
from support import (AS_NOBODY, KEEP_SIZE, MIB, NOBODY, PUNCH_HOLE, ZERO_RANGE, fallocate,
                     needs_root, refuses, run)


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_holes_take_no_space_and_are_found_past_16_tib(cluster):
    far = 17 * 2**40
    with open(cluster.a / "file", "wb", 0) as writer, open(cluster.b / "file", "rb", 0) as reader:
        os.pwrite(writer.fileno(), b"x" * 3 * MIB, far)
        fallocate(writer.fileno(), PUNCH_HOLE | KEEP_SIZE, far + MIB - 1, MIB + 2)
        assert os.fstat(reader.fileno()).st_blocks * 512 == 2 * MIB
        assert reader.seek(0, os.SEEK_DATA) == far
        assert reader.seek(far, os.SEEK_HOLE) == far + MIB
        assert reader.seek(far + MIB, os.SEEK_DATA) == far + 2 * MIB
        assert os.pread(reader.fileno(), MIB + 4, far + MIB - 2) == b"x" + bytes(MIB + 2) + b"x"
        fallocate(writer.fileno(), ZERO_RANGE, far, 4 * MIB)
        assert os.fstat(reader.fileno()).st_blocks * 512 == 4 * MIB
        assert os.pread(reader.fileno(), 5 * MIB, far) == bytes(4 * MIB)


def test_copy_file_range_copies_between_any_offsets(cluster):
    data = os.urandom(5 * MIB)
    (cluster.a / "source").write_bytes(data)
    with open(cluster.b / "source", "rb") as source, open(cluster.b / "copy", "wb") as copy:
        assert os.copy_file_range(source.fileno(), copy.fileno(), 9 * MIB, 7, 3) == len(data) - 7
    assert (cluster.a / "copy").read_bytes() == bytes(3) + data[7:]


def test_a_temporary_file_appears_only_when_it_is_linked(cluster):
    file = os.open(cluster.a, os.O_TMPFILE | os.O_RDWR)
    os.write(file, b"bytes")
    assert os.listdir(cluster.b) == [] and os.fstat(file).st_nlink == 0
    run("ln", "--logical", f"/proc/{os.getpid()}/fd/{file}", cluster.a / "named")
    os.close(file)
    assert (cluster.b / "named").read_bytes() == b"bytes"


def test_neither_a_write_nor_a_store_undoes_a_later_time(cluster):
    with open(cluster.a / "file", "w+b", 0) as file:
        file.write(b"bytes")
        with mmap.mmap(file.fileno(), 0) as mapping:
            mapping[:] = b"BYTES"
            os.utime(file.fileno(), ns=(1, 123456789))
    assert (cluster.b / "file").stat().st_mtime_ns == 123456789
    assert (cluster.b / "file").read_bytes() == b"BYTES"


@needs_root
def test_acls_are_enforced_inherited_and_follow_chmod(cluster):
    def can_read():
        return run("cat", cluster.b / "folder/file", check=False, **AS_NOBODY).returncode == 0

    (cluster.a / "folder").mkdir()
    run("setfacl", "-d", "-m", f"u:{NOBODY}:rw,o::-", cluster.a / "folder")
    (cluster.a / "folder/file").touch()
    assert can_read() and mode_of(cluster.b / "folder/file") == 0o660
    (cluster.a / "folder/file").chmod(0o600)
    assert not can_read()
    run("setfacl", "-m", "m::r", cluster.a / "folder/file")
    assert can_read() and mode_of(cluster.b / "folder/file") == 0o640
    run("setfacl", "-b", cluster.a / "folder/file")
    assert not can_read() and os.listxattr(cluster.b / "folder/file") == []


@needs_root
@pytest.mark.parametrize("change", ["echo >>", "echo 1<>", "truncate -s 1 ", "fallocate -l 9 "])
def test_a_change_by_another_user_takes_a_files_privileges(cluster, change):
    (cluster.a / "file").write_bytes(b"bytes")
    (cluster.a / "file").chmod(0o6777)
    os.setxattr(cluster.a / "file", "security.capability", bytes([1, 0, 0, 2, 1]) + bytes(15))
    run("sh", "-c", f'{change}"$1"', "-", cluster.b / "file", **AS_NOBODY)
    assert mode_of(cluster.a / "file") == mode_of(cluster.b / "file") == 0o777
    assert os.listxattr(cluster.a / "file") == []


def test_a_directory_can_be_mounted_and_options_are_obeyed(manual):
    manual.serve(manual.format())
    whole = manual.mount("whole")
    (whole / "a/b").mkdir(parents=True)
    (whole / "a/b/file").write_bytes(b"bytes")

    for options, keeps_times in [("ro", False), ("noatime", False), ("", True)]:
        os.utime(whole / "a/b/file", (1, 2))
        file = manual.mount(f"part-{options}", options, "/a/b/") / "file"
        assert file.read_bytes() == b"bytes"
        assert (file.stat().st_atime > time.time() - 60) == keeps_times
    with pytest.raises(OSError) as failure:
        (manual.folder / "part-ro/new").touch()
    assert failure.value.errno == errno.EROFS

    file.rename(file.with_name("renamed"))
    (whole / "a/b").rename(whole / "moved")
    (whole / "moved/renamed").unlink()
    assert not file.with_name("renamed").exists()
    refuses("cannot mount /a/b: No such file", "mount.sanfs", f"{manual.address}:/a/b", whole,
            "-o", f"key={manual.key}")
