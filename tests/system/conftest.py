import os
import re
import shutil
import threading
from pathlib import Path

import pytest
from no_uring import refuse_io_uring
from support import BIN, KILLS, SOAK_SECONDS, Cluster, ManualCluster, Target, new_folder, run

os.environ["PATH"] = f"{BIN}:{os.environ['PATH']}:/usr/sbin:{BIN.parent}/prometheus/usr/bin"
HUNG_SECONDS = 240 + SOAK_SECONDS + 4 * KILLS

if "SANFS_NO_URING" in os.environ:
    refuse_io_uring()


def abort_mounts_under(folder):
    for line in Path("/proc/self/mountinfo").read_text().splitlines():
        if mount := re.match(rf"\d+ \d+ 0:(\d+) \S+ {re.escape(str(folder))}/", line):
            Path(f"/sys/fs/fuse/connections/{mount[1]}/abort").write_text("1")


@pytest.fixture
def folder():
    """A test that hangs on a mount in it is made to fail."""
    path = new_folder()
    path.chmod(0o755)
    watchdog = threading.Timer(HUNG_SECONDS, abort_mounts_under, [path])
    watchdog.start()
    yield path
    watchdog.cancel()
    shutil.rmtree(path)


@pytest.fixture
def new_cluster(folder):
    """Not started yet."""
    cluster = Cluster(folder / "a cluster")
    yield cluster
    cluster.down()
    cluster.fsck()


@pytest.fixture
def cluster(new_cluster):
    return new_cluster.up()


@pytest.fixture
def loop_devices(folder):
    """Attaches image files, and detaches them at the end."""
    if not os.access("/dev/loop-control", os.W_OK):
        pytest.skip("needs loop devices")

    class LoopDevices(list):
        def attach(self, image, sector_bytes=512):
            self.append(run("losetup", "--find", "--show", f"--sector-size={sector_bytes}",
                            image).stdout.strip())
            return self[-1]

        def detach_all(self):
            while self:
                run("losetup", "--detach", self.pop())

    devices = LoopDevices()
    yield devices
    devices.detach_all()


@pytest.fixture
def manual(folder):
    cluster = ManualCluster(folder)
    yield cluster
    cluster.stop()


@pytest.fixture
def target(folder):
    """Not started yet. Name it before `manual`, so that it stops after."""
    target = Target(folder)
    yield target
    target.stop()
