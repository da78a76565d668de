"""The locks of fcntl and flock, across mounts."""
import errno
import fcntl
import os
import signal
import struct

import pytest
from support import finish, start, wait_until

KINDS = pytest.mark.parametrize("lock", [fcntl.lockf, fcntl.flock])


def is_free(lock, path):
    with open(path, "r+b") as file:
        try:
            lock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


@pytest.fixture
def paths(cluster):
    (cluster.a / "file").write_bytes(b"0")
    return cluster.a / "file", cluster.b / "file"


@KINDS
def test_a_counter_under_a_lock_loses_nothing(paths, lock):
    def count(path):
        file = os.open(path, os.O_RDWR)
        for _ in range(200):
            lock(file, fcntl.LOCK_EX)
            os.pwrite(file, b"%d" % (int(os.pread(file, 9, 0)) + 1), 0)
            lock(file, fcntl.LOCK_UN)

    finish(*[start(count, path) for path in paths * 2])
    assert paths[0].read_bytes() == b"800"


@KINDS
def test_closing_releases_at_once(paths, lock):
    with open(paths[1], "r+b") as rival:
        for _ in range(300):
            with open(paths[0], "rb") as holder:
                lock(holder, fcntl.LOCK_SH)
                with pytest.raises(BlockingIOError):
                    lock(rival, fcntl.LOCK_EX | fcntl.LOCK_NB)
            lock(rival, fcntl.LOCK_EX | fcntl.LOCK_NB)
            lock(rival, fcntl.LOCK_UN)


@KINDS
def test_a_wait_can_be_interrupted_and_a_killed_holder_lets_go(paths, lock):
    def hold():
        lock(os.open(paths[0], os.O_RDWR), fcntl.LOCK_EX)
        signal.pause()

    def wait_briefly():
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        with open(paths[1], "r+b") as file, pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            lock(file, fcntl.LOCK_EX)

    holder = start(hold)
    try:
        wait_until(lambda: not is_free(lock, paths[1]))
        finish(start(wait_briefly))
    finally:
        holder.kill()
        holder.join()
    assert is_free(lock, paths[1])


def test_a_lock_in_the_way_is_described(paths):
    layout = "hhqqi"
    with open(paths[0], "r+b") as holder, open(paths[1], "r+b") as rival:
        fcntl.lockf(holder, fcntl.LOCK_SH, 10, 5)
        question = struct.pack(layout, fcntl.F_WRLCK, 0, 0, 0, 0)
        answer = struct.unpack(layout, fcntl.fcntl(rival, fcntl.F_GETLK, question))
        assert answer == (fcntl.F_RDLCK, 0, 5, 10, 0)
        fcntl.lockf(rival, fcntl.LOCK_EX | fcntl.LOCK_NB, 0, 15)
        with pytest.raises(OSError) as failure:
            fcntl.lockf(rival, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, 14)
        assert failure.value.errno == errno.EAGAIN
