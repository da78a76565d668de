"""Jobs meet a server that dies, and servers meet clients that freeze or are cut off."""
import errno
import fcntl
import multiprocessing
import os
import random
import signal
import socket
import subprocess
import time

import pytest

from support import (HEADERS, KILLS, MIB, ON_TARGET, finish, has_ended, needs_root, run, same_trees,
                     start, wait_until)


def untar_until(done, folder, archive):
    while not done.is_set():
        folder.mkdir()
        run("tar", "-C", folder, "-xf", archive)
        same_trees(folder, HEADERS)
        run("rm", "-r", folder)


def count_until(done, mount, turns):
    """Each turn appends the next number, which only the lock makes it safe to read."""
    with open(mount / "numbers", "ab+", buffering=0) as file:
        while not done.is_set():
            fcntl.lockf(file, fcntl.LOCK_EX)
            file.write(b"%09d\n" % (os.fstat(file.fileno()).st_size // 10))
            os.link(mount / "numbers", mount / "token")
            os.unlink(mount / "token")
            fcntl.lockf(file, fcntl.LOCK_UN)
            with turns.get_lock():
                turns.value += 1


def await_turns(turns, jobs):
    enough = turns.value + 3
    wait_until(lambda: turns.value >= enough or not all(job.is_alive() for job in jobs))


@pytest.mark.parametrize("standby", [False, True])
def test_jobs_ride_through_kills_of_the_server(new_cluster, folder, standby):
    cluster = new_cluster.up(*["--standby"] * standby)
    run("tar", "-C", HEADERS, "-cf", folder / "source.tar", ".")
    done, turns = multiprocessing.Event(), multiprocessing.Value("q")
    held = open(cluster.a / "held", "w+")
    fcntl.flock(held, fcntl.LOCK_EX)
    removed = open(cluster.b / "removed", "wb+", buffering=0)
    removed.write(b"r" * MIB)
    os.unlink(cluster.a / "removed")
    mounts = [cluster.a, cluster.b]
    jobs = [start(count_until, done, mount, turns) for mount in mounts]
    jobs += [start(untar_until, done, mount / mount.name, folder / "source.tar")
             for mount in mounts]
    stalls = []
    try:
        for kill in range(KILLS):
            await_turns(turns, jobs)
            time.sleep(random.uniform(0, 0.4))
            began = time.monotonic()
            cluster.kill("standby" if standby and kill % 2 else "mds")
            if not standby:
                began = time.monotonic()
                cluster.up()
            await_turns(turns, jobs)
            stalls.append(time.monotonic() - began)
            cluster.up()
    finally:
        done.set()
        finish(*jobs)
    print(f"jobs went on after {sorted(stalls)[KILLS // 2]:.2f} s, at most {max(stalls):.2f} s")
    assert (cluster.b / "numbers").read_text().split() == [f"{n:09}" for n in range(turns.value)]
    with held, removed, open(cluster.b / "held") as rival, pytest.raises(BlockingIOError):
        assert os.pread(removed.fileno(), 2 * MIB, 0) == b"r" * MIB
        fcntl.flock(rival, fcntl.LOCK_EX | fcntl.LOCK_NB)


def evicted(cluster):
    return [client for client in cluster.admin("clients")["clients"]
            if client["state"] == "evicted"]


def write_and_lose(path, written, woken):
    file = os.open(path, os.O_WRONLY | os.O_CREAT)
    os.write(file, b"a" * 4 * MIB)
    os.fsync(file)
    os.pwrite(file, b"pending", 5)
    written.set()
    woken.wait(60)
    with pytest.raises(OSError, match="Input/output error"):
        os.fsync(file)


@pytest.mark.skipif(ON_TARGET, reason="a target fences it, as test_target.py shows")
def test_a_frozen_client_blocks_only_what_it_could_write(new_cluster):
    cluster = new_cluster.up("--lease", 4)
    (cluster.b / "other").write_text("other")
    # In a process of its own, or each of our children would wait to close the file.
    written, woken = multiprocessing.Event(), multiprocessing.Event()
    writer = start(write_and_lose, cluster.a / "file", written, woken)
    written.wait()
    with cluster.frozen("mnt0"):
        assert wait_until(lambda: evicted(cluster))[0]["blocked_paths"] == ["/file"]
        status = run(*cluster.command("status")).stdout
        assert f"Wake process {cluster.pid('mnt0')} or kill it" in status
        assert run("timeout", "0.5", "cat", cluster.b / "file", check=False).returncode == 124
        run("ls", "-l", cluster.b)
        (cluster.b / "other").write_text("still works")
        (cluster.b / "file").unlink()
        assert cluster.admin("df")["data"]["used_bytes"] >= 4 * MIB
    woken.set()
    finish(writer)
    assert (cluster.a / "other").read_text() == "still works"
    wait_until(lambda: cluster.admin("df")["data"]["used_bytes"] == 0)


def test_a_standby_waits_for_a_frozen_server_and_says_why(new_cluster):
    cluster = new_cluster.up("--standby")
    (cluster.a / "file").write_text("kept")
    with cluster.frozen("mds"):
        status = run(*cluster.command("status"), check=False)
        assert "is silent but may still write" in status.stderr
        cluster.kill("mds")
    assert (cluster.b / "file").read_text() == "kept"


def test_the_fence_command_gets_the_frozen_process(manual):
    manual.serve(manual.format(), "--lease=4", '--fence=kill -9 "$SANFS_PROCESS"')
    victim, other = manual.mount("victim"), manual.mount("other")
    run("dd", "if=/dev/zero", f"of={victim}/file", "bs=1M", "count=1", "conv=fsync")
    client = manual.admin("clients")["clients"][0]
    assert client["fencing"] == "command"
    os.kill(client["process"], signal.SIGSTOP)
    assert (other / "file").read_bytes() == bytes(MIB)
    assert has_ended(client["process"])
    # What it has left behind is not in the way.
    assert (manual.mount("victim") / "file").stat().st_size == MIB
    manual.mounts.pop()


def test_only_a_signal_to_stop_ends_a_wait_for_a_dead_server(cluster):
    cluster.kill("mds")
    script = ("import os, signal; signal.signal(signal.SIGUSR1, lambda *_: 0); print(flush=True); "
              f"os.mkdir({str(cluster.a / 'made')!r})")
    with subprocess.Popen(["python3", "-c", script], stdout=subprocess.PIPE) as patient:
        patient.stdout.readline()
        assert run("timeout", "0.3", "mkdir", cluster.b / "other", check=False).returncode == 124
        patient.send_signal(signal.SIGUSR1)
        assert run("timeout", "0.3", "df", cluster.a, check=False).returncode == 124
        cluster.up()
    assert patient.returncode == 0 and (cluster.b / "made").is_dir()


@needs_root
def test_a_forced_unmount_needs_no_server(cluster):
    cluster.kill("mds")
    run("umount", "-f", cluster.a)
    wait_until(lambda: has_ended(cluster.pid("mnt0")))


@pytest.fixture
def far_side():
    """A network namespace, and the name of this end of the cable to it."""
    name = f"sanfs{os.getpid()}"
    run("ip", "netns", "add", name)
    try:
        run("ip", "link", "add", name, "type", "veth", "peer", "name", "far", "netns", name)
        run("ip", "address", "add", "198.18.0.1/30", "dev", name)
        run("ip", "link", "set", name, "up")
        run("ip", "-n", name, "address", "add", "198.18.0.2/30", "dev", "far")
        run("ip", "-n", name, "link", "set", "far", "up")
        yield name
    finally:
        run("ip", "link", "delete", name, check=False)
        run("ip", "netns", "delete", name)


@needs_root
def test_a_mount_works_again_when_a_partition_heals(far_side, manual):
    manual.serve(manual.format(), "--lease=4", "--listen=198.18.0.1:0")
    near = manual.mount("near")
    far = manual.mount("far", prefix=["nsenter", f"--net=/run/netns/{far_side}"])
    (far / "file").write_text("old")
    assert (near / "file").read_text() == (far / "file").read_text() == "old"
    run("ip", "-n", far_side, "link", "set", "far", "down")
    (near / "file").write_text("new")
    with subprocess.Popen(["cat", far / "file"], stdout=subprocess.PIPE) as reader:
        run("ip", "-n", far_side, "link", "set", "far", "up")
        assert reader.stdout.read() == b"new"
    (far / "afterwards").write_text("works")
    assert (near / "afterwards").read_text() == "works"


def await_drop(connection):
    connection.settimeout(60)
    try:
        while connection.recv(4096):
            pass
    except ConnectionError:
        pass


def drip(connection):
    """The start of a TLS record of the greatest length, and then a byte now and then."""
    with pytest.raises(OSError) as dropped:
        connection.sendall(b"\x16\x03\x01\x3f\xff")
        for _ in range(600):
            connection.sendall(b"\0")
            time.sleep(0.1)
    assert dropped.value.errno in (errno.EPIPE, errno.ECONNRESET)


def test_strangers_on_the_port_are_dropped_and_harm_no_client(cluster):
    def connect():
        return socket.create_connection(tuple(cluster.address().split(":")))

    strangers = [connect() for _ in range(1000)]
    for noise in (os.urandom(4096), b"\xff" * 16, b"\x16\x03\x01\xff\xff" + bytes(4096)):
        strangers.append(connect())
        strangers[-1].sendall(noise)
    dripping = start(drip, connect())
    (cluster.a / "file").write_text("meanwhile")
    assert (cluster.b / "file").read_text() == "meanwhile"
    for stranger in strangers:
        with stranger:
            await_drop(stranger)
    finish(dripping)
    assert "waiting for a server" not in (cluster.folder / "log/mnt0.log").read_text()
