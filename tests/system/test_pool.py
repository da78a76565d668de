"""The clients' cooperative memory pool, on real mounts."""

import os
import random
import re
import signal
import socket
import ssl
import time
from pathlib import Path

import pytest

from support import MIB, finish, needs_root, refuses, run, start, wait_until
from test_model import follow_model

SHARE_MIB = 16


@pytest.fixture
def pooled(new_cluster):
    return new_cluster.up("--clients", "4", "-o", f"pool={SHARE_MIB}M")


def count_device_bytes(cluster):
    """By the kernel's count."""
    return sum(int(re.search(r"^read_bytes: (.*)", text, re.M)[1])
               for text in (Path(f"/proc/{cluster.pid(mount.name)}/io").read_text()
                            for mount in cluster.mounts()))


def fill(folder, sizes):
    folder.mkdir()
    files = {str(index): os.urandom(size) for index, size in enumerate(sizes)}
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return files


def read_shuffled(folder, files):
    for name in random.Random().sample(list(files), len(files)):
        with open(folder / name, "rb") as file:
            assert file.read() == files[name]
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def read_everywhere(cluster, files):
    """Returns how many times over the devices were read."""
    before = count_device_bytes(cluster)
    finish(*[start(read_shuffled, mount / "data", files) for mount in cluster.mounts()])
    return (count_device_bytes(cluster) - before) / sum(map(len, files.values()))


def test_three_shares_of_data_are_read_from_the_devices_once(pooled):
    files = fill(pooled.a / "data", [8 * MIB] * 3 + [48 * 1024] * 512)
    assert 0.95 <= read_everywhere(pooled, files) <= 1.1
    assert read_everywhere(pooled, files) < 0.05
    clients = pooled.admin("pool")["clients"]
    assert [client["lent_bytes"] for client in clients] == [SHARE_MIB * MIB] * 4
    assert all(client["peer_bytes"] > 0 and client["masters"] > 0 for client in clients)


def test_warming_through_the_mount_that_wrote_a_tree_serves_all(pooled):
    files = fill(pooled.a / "data", [10 * MIB] * 4)
    (pooled.a / "data/loop").symlink_to(".")
    assert pooled.admin("pool", "warm", pooled.a / "data")["bytes"] == 40 * MIB
    assert read_everywhere(pooled, files) == 0


def test_warming_needs_a_mount_that_is_in_the_pool(new_cluster):
    cluster = new_cluster.up("-o", "pool=0")  # Whatever SANFS_POOL says.
    assert "-o pool=SIZE" in run(*cluster.command("pool")).stdout
    refuses("is not in the pool", *cluster.command("pool", "warm", cluster.a))


def test_the_model_holds_while_a_lender_is_frozen_and_killed(new_cluster, folder):
    cluster = new_cluster.up("--clients", "4", "-o", "pool=4M")

    def trouble():
        while not (folder / "enough").exists():
            with cluster.frozen("mnt3"):
                time.sleep(random.random() * 1.5)
            cluster.kill("mnt3", how=random.choice([signal.SIGKILL, signal.SIGTERM]))
            cluster.up()
            time.sleep(0.3)

    troubler = start(trouble)
    try:
        follow_model(folder / "local", cluster.mounts()[:3], seed=1)
    finally:
        (folder / "enough").touch()
        finish(troubler)
    assert sum(client["peer_bytes"] for client in cluster.admin("pool")["clients"]) > 0


def test_a_weak_reader_soon_sees_a_weak_write(new_cluster):
    cluster = new_cluster.up("-o", "pool=8M,pool_consistency=weak")
    (cluster.a / "file").write_bytes(bytes(MIB))
    with open(cluster.a / "file", "r+b", 0) as writer, open(cluster.b / "file", "rb", 0) as reader:
        for value in range(1, 50):
            os.pwrite(writer.fileno(), bytes([value]), 5000)
            wait_until(lambda: os.pread(reader.fileno(), 1, 5000) == bytes([value]))


def test_a_peer_without_the_key_gets_nothing(pooled):
    host, port = pooled.admin("pool")["clients"][0]["address"].split(":")
    assert host == "127.0.0.1"
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with socket.create_connection((host, port)) as plain, pytest.raises(OSError):
        context.wrap_socket(plain)
    with socket.create_connection((host, port)) as plain:
        plain.sendall(bytes([1, 0, 0, 0, 24]) + bytes(12 + 24))  # A greeting, in the clear.
        assert plain.recv(4096)[:1] in (b"", b"\x15")  # The end, or an alert of TLS.


def test_memory_stays_within_what_is_lent(new_cluster):
    def anonymous_bytes(name):
        status = Path(f"/proc/{cluster.pid(name)}/status").read_text()
        return 1024 * int(re.search(r"RssAnon:\s*(\d+)", status)[1])

    cluster = new_cluster.up("--clients", "1", "-o", "pool=64M")
    (cluster.a / "big").write_bytes(bytes(256 * MIB))
    files = {"big": bytes(256 * MIB)}
    before = anonymous_bytes("mnt0")  # With the region, which is pinned from the start.
    read_shuffled(cluster.a, files)
    client, = cluster.admin("pool")["clients"]
    assert 0.85 * 64 * MIB < client["master_bytes"] < 64 * MIB
    assert anonymous_bytes("mnt0") - before < 32 * MIB  # Read-ahead has buffers of its own.


@needs_root
def test_a_low_limit_on_locked_memory_is_named(cluster, folder):
    (folder / "more").mkdir()
    refuses("the locked-memory limit is 1 MiB; raise it with `ulimit -l`",
            "setpriv", "--bounding-set=-ipc_lock", "prlimit", f"--memlock={MIB}",
            "mount.sanfs", f"{cluster.address()}:/", folder / "more",
            "-o", f"key={cluster.key},pool=64M")
