import os
import random
import signal
import threading
import time

import pytest
from support import MIB, run, wait_until


def contents_of(number):
    generator = random.Random(number)
    return generator.randbytes(generator.randrange(1 << generator.randrange(24)))


def copy_until_it_fails(folder, synced):
    try:
        while True:
            (folder / f"unsynced{len(synced)}").write_bytes(contents_of(len(synced)))
            with open(folder / str(len(synced)), "wb") as file:
                file.write(contents_of(len(synced)))
                file.flush()
                os.fsync(file.fileno())
            synced.append(len(synced))
    except OSError:
        pass


def test_every_synced_file_is_whole_after_everything_is_killed(cluster):
    synced = []
    for _ in range(3):
        enough = len(synced) + 40
        copier = threading.Thread(target=copy_until_it_fails, args=(cluster.a, synced))
        copier.start()
        wait_until(lambda: len(synced) >= enough)
        cluster.kill("mds", "mnt0", "mnt1")
        copier.join()
        cluster.fsck()
        cluster.up()
        for number in synced:
            assert (cluster.b / str(number)).read_bytes() == contents_of(number)
    wait_until(lambda: len(cluster.admin("status")["clients"]) == 2)


def test_a_killed_client_gives_its_leases_and_space_back(cluster):
    empty = cluster.admin("df")["data"]
    (cluster.a / "file").write_bytes(os.urandom(20 * MIB))
    cluster.kill("mnt0")
    killed_at = time.monotonic()
    (cluster.b / "file").write_text("taken over")
    print(f"taken over after {time.monotonic() - killed_at:.2f} s")
    assert len(cluster.admin("clients")["clients"]) == 1
    assert "evicting" not in (cluster.folder / "log/mds.log").read_text()  # It was seen to end.
    (cluster.b / "file").unlink()
    wait_until(lambda: cluster.admin("df")["data"] == empty)


@pytest.mark.parametrize("stopped", ["mds", "mnt0"])
def test_sigterm_writes_out_what_is_buffered(cluster, stopped):
    (cluster.a / "file").write_text("never synced")
    cluster.kill(stopped, how=signal.SIGTERM)
    cluster.up()
    assert (cluster.b / "file").read_text() == "never synced"


def test_umount_writes_out_what_is_buffered(cluster):
    (cluster.a / "file").write_text("never synced")
    run("fusermount3", "-u", cluster.a)
    assert (cluster.b / "file").read_text() == "never synced"


def test_fsck_repairs_a_damaged_superblock(cluster):
    (cluster.a / "file").write_bytes(contents_of(1))
    cluster.down()
    with open(cluster.meta, "r+b") as meta:
        os.pwrite(meta.fileno(), os.urandom(4096), MIB)
    assert "block 256 of the metadata device" in run("sanfs-local", "up", cluster.folder,
                                                     check=False).stderr
    repair = run("sanfs-local", "fsck", cluster.folder, "-y", check=False)
    assert repair.returncode == 1 and "nothing was lost" in repair.stdout
    assert (cluster.up().b / "file").read_bytes() == contents_of(1)
