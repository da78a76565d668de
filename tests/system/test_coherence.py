"""Two mounts at work on the same files at the same time."""
import errno
import fcntl
import mmap
import os
import random
import signal
import struct
import time

import pytest
from support import MIB, SOAK_SECONDS, finish, start

PAGE = mmap.PAGESIZE
LONGEST_CALL_SECONDS = 10


def rounds():
    """Counts for as long as the test is to last, and fails if any one round is starved."""
    deadline = time.monotonic() + SOAK_SECONDS
    for count in range(1, 2**62):
        began = time.monotonic()
        yield count
        assert time.monotonic() - began < LONGEST_CALL_SECONDS
        if began > deadline:
            return


def on_both(cluster, function, ranks=4):
    mounts = [cluster.a, cluster.b]
    finish(*[start(function, mounts[rank % 2], rank) for rank in range(ranks)])


def test_an_open_reader_sees_each_write_at_once_though_the_time_is_set_back(cluster):
    (cluster.a / "file").write_bytes(b"0" * 5000)
    with open(cluster.a / "file", "r+b", 0) as writer, open(cluster.b / "file", "rb", 0) as reader:
        for number in range(200):
            expected = b"%5000d" % number
            os.pwrite(writer.fileno(), expected, 0)
            os.utime(writer.fileno(), (1, 1))
            assert os.pread(reader.fileno(), 9999, 0) == expected


def test_a_mapping_that_stays_open_sees_stores_and_writes_from_the_other_mount(cluster):
    (cluster.a / "file").write_bytes(bytes(PAGE))
    with open(cluster.a / "file", "r+b", 0) as one, open(cluster.b / "file", "rb", 0) as other, \
            mmap.mmap(one.fileno(), 0) as source, \
            mmap.mmap(other.fileno(), 0, prot=mmap.PROT_READ) as view:
        for number in range(100):
            source[:4] = b"%4d" % number
            source.flush()
            assert view[:4] == b"%4d" % number
            os.pwrite(one.fileno(), b"%4d" % -number, 0)
            assert view[:4] == b"%4d" % -number


def test_a_mount_that_is_told_to_stop_keeps_the_stores_to_its_mappings(cluster):
    def store():
        mapping = mmap.mmap(os.open(cluster.a / "file", os.O_RDWR), 0)
        mapping[:] = b"new"
        cluster.kill("mnt0", how=signal.SIGTERM)

    (cluster.a / "file").write_bytes(b"old")
    finish(start(store))
    assert (cluster.b / "file").read_bytes() == b"new"


def test_writes_past_the_cache_and_stores_to_the_same_page_both_survive(cluster):
    size = 16 * MIB
    with open(cluster.a / "file", "w+b", 0) as file, open(cluster.a / "file", "ab", 0) as other:
        file.truncate(size)
        fcntl.fcntl(other, fcntl.F_SETFL, 0)
        with mmap.mmap(file.fileno(), 0) as mapping:
            def store():
                for page in range(0, size, PAGE):
                    mapping[page] = 1

            finish(start(store), start(lambda: [os.pwrite(other.fileno(), b"\2", page + 1)
                                                for page in range(0, size, PAGE)]))
    assert (cluster.b / "file").read_bytes() == b"\1\2".ljust(PAGE, b"\0") * (size // PAGE)


def test_appends_land_whole_and_in_order_while_a_reader_follows(cluster):
    lines = 2000

    def append(mount, rank):
        log = os.open(mount / "log", os.O_WRONLY | os.O_APPEND)
        for line in range(lines):
            os.write(log, b"%d %5d %s\n" % (rank, line, b"x" * 30))

    (cluster.a / "log").touch()
    writers = [start(append, mount, rank) for rank, mount in enumerate([cluster.a, cluster.b] * 2)]
    followed = b""
    with open(cluster.b / "log", "rb", 0) as reader:
        while any(writer.is_alive() for writer in writers):
            followed += reader.read()
        finish(*writers)
        followed += reader.read()
    assert followed == (cluster.a / "log").read_bytes()
    for rank in range(4):
        own = [line for line in followed.splitlines() if line.startswith(b"%d" % rank)]
        assert [int(line.split()[1]) for line in own] == list(range(lines))


def test_soak_of_writes_and_stores_to_the_same_pages(cluster):
    """Each rank counts in its own bytes of every page, and never finds another's going back."""
    size = 3 * MIB
    pages = [0, PAGE, MIB - PAGE, MIB, 2 * MIB]

    def count(mount, rank):
        dice = random.Random(rank)
        file = os.open(mount / "file", os.O_RDWR)
        mapping = mmap.mmap(file, size)
        seen = dict.fromkeys(pages, (0, 0, 0, 0))
        for number in rounds():
            page, own = dice.choice(pages), struct.pack("Q", number)
            if dice.random() < 0.5:
                os.pwrite(file, own, page + 8 * rank)
            else:
                memoryview(mapping).cast("Q")[page // 8 + rank] = number
            if dice.random() < 0.1:
                mapping.flush()
            if dice.random() < 0.01:
                os.ftruncate(file, size + dice.randrange(MIB))
            found = memoryview(mapping).cast("Q")[page // 8:page // 8 + 4].tolist()
            assert found[rank] == number and os.pread(file, 8, page + 8 * rank) == own
            assert all(new >= old for new, old in zip(found, seen[page]))
            seen[page] = found

    (cluster.a / "file").write_bytes(bytes(size))
    on_both(cluster, count)


@pytest.mark.parametrize("moves_directories", [False, True])
def test_soak_of_changes_to_the_same_directories(cluster, moves_directories):
    expected = {errno.ENOENT, errno.EEXIST, errno.ENOTEMPTY}
    if moves_directories:
        # The last two are the kernel's, when it cannot follow a move while others hold its locks.
        expected |= {errno.EINVAL, errno.ESTALE, errno.ELOOP}

    def churn(mount, rank):
        dice = random.Random(rank)

        def pick(names):
            return mount.joinpath(*map(dice.choice, ["xy", ["", "c", "d"], names]))

        calls = [lambda: pick("fg").write_bytes(b"bytes"), lambda: pick("fg").read_bytes(),
                 lambda: pick("fg").unlink(), lambda: pick("fg").rename(pick("fg")),
                 lambda: os.link(pick("fg"), pick("fg")),
                 lambda: pick("cd").mkdir(), lambda: pick("cd").rmdir(),
                 lambda: [entry.stat() for entry in os.scandir(pick("c").parent)]]
        if moves_directories:
            calls.append(lambda: pick("cd").rename(pick("cd")))
        for _ in rounds():
            try:
                dice.choice(calls)()
            except OSError as error:
                if error.errno not in expected:
                    raise

    for name in "xy":
        (cluster.a / name).mkdir()
    on_both(cluster, churn)


def test_programs_that_create_one_name_at_once_open_one_file(cluster):
    def create(mount, rank):
        for number in range(300):
            file = os.open(mount / str(number), os.O_RDWR | os.O_CREAT)
            os.pwrite(file, b"%d" % rank, rank)
            os.close(file)

    on_both(cluster, create)
    assert {path.read_bytes() for path in cluster.a.iterdir()} == {b"0123"}


def test_a_warm_stat_or_read_asks_the_server_nothing(cluster):
    def use():
        assert (cluster.b / "file").stat().st_size == len((cluster.b / "file").read_bytes()) == MIB

    def count_requests():
        return cluster.admin("status")["requests"]

    (cluster.a / "file").write_bytes(bytes(MIB))
    os.utime(cluster.a / "file", (time.time() + 100, 0))  # As if it had been read before.
    cluster.kill("mnt0", how=signal.SIGTERM)  # Or it would be heard giving back its spare space.
    use()
    first, second = count_requests(), count_requests()
    for _ in range(15):  # For longer than the kernel keeps anything.
        use()
        time.sleep(0.1)
    assert count_requests() - second == second - first
