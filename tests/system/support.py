"""Runs the built programs as their users would."""
import ctypes
import hashlib
import json
import multiprocessing
import os
import re
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BIN = ROOT / "build/bin"
HEADERS = "/usr/include/linux"  # A tree of small files to copy.
MIB = 2**20
NOBODY = 65534
AS_NOBODY = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
KEEP_SIZE, PUNCH_HOLE, ZERO_RANGE = 0x01, 0x02, 0x10
NOREPLACE, EXCHANGE = 1, 2

# For the tests that go on for as long as they are asked to.
SOAK_SECONDS = float(os.environ.get("SANFS_SOAK_SECONDS", 3))
KILLS = int(os.environ.get("SANFS_KILLS", 4))
# Puts the AGs of every cluster from sanfs-local on a storage target.
ON_TARGET = "SANFS_TARGET" in os.environ
# Likewise, puts their mounts in the pool.
POOL = ["-o", f"pool={os.environ['SANFS_POOL']}"] if "SANFS_POOL" in os.environ else []

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
needs_vm = pytest.mark.skipif("SANFS_VM" not in os.environ,
                              reason="changes the kernel's modules; scripts/test-vm runs it")


def run(*command, check=True, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True,
                          errors="replace", timeout=200, **options)
    assert not check or done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done


def new_folder():
    """On a disk, which /tmp may not be."""
    return Path(tempfile.mkdtemp(prefix="sanfs-test-", dir=os.environ.get("TMPDIR", "/var/tmp")))


def isolated(*namespaces):
    """Goes before a command. It lets go of other tests' mounts, which it would keep alive."""
    return ["unshare", "--mount", "--pid", "--kill-child", "--mount-proc", *namespaces,
            "sh", "-c", 'umount --all --lazy --no-canonicalize -t fuse.sanfs; exec "$@"', "-"]


def call_libc(name, *arguments):
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments) < 0:
        raise OSError(ctypes.get_errno(), name)


def fallocate(descriptor, mode, offset, length):
    call_libc("fallocate", descriptor, mode, ctypes.c_int64(offset), ctypes.c_int64(length))


def rename(source, target, flags):
    call_libc("renameat2", -1, bytes(source), -1, bytes(target), flags)


def start(function, *arguments):
    process = multiprocessing.get_context("fork").Process(target=function, args=arguments)
    process.start()
    return process


def finish(*processes):
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * len(processes)


def refuses(message, *command):
    """The command fails with one line, which holds `message`."""
    done = run(*command, check=False)
    assert done.returncode > 0
    assert len(done.stderr.splitlines()) == 1, done.stderr
    assert message in done.stderr
    return done.returncode


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.02)
    return outcome


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True


def snapshot(folder):
    """Tells whether anything in `folder` has been written."""
    return {path.name: hashlib.sha1(path.read_bytes()).digest() for path in folder.iterdir()}


def same_trees(left, right):
    run("diff", "-r", "--no-dereference", left, right)


def verify_with_fio(writer, reader):
    for index, job in enumerate(["--rw=write --bs=1M",
                                 "--rw=write --bs=47008",
                                 "--rw=randwrite --bsrange=512-200k --bs_unaligned",
                                 "--rw=randwrite --bs=4k --direct=1 --ioengine=libaio --iodepth=32",
                                 "--rw=randwrite --bs=64k --ioengine=mmap"]):
        common = ["fio", "--name=job", "--size=24M", "--verify=crc32c", "--verify_state_save=0"]
        run(*common, *job.split(), f"--filename={writer}/fio{index}")
        run("cmp", f"{writer}/fio{index}", f"{reader}/fio{index}")


@contextmanager
def fio_verifying(*folders):
    """Overwrites and checks a file in each folder, again and again, until the block has ended."""
    jobs = [subprocess.Popen(
        ["sh", "-c", """while fio --name=job --filename="$1/fio$$" --size=16M --rw=randwrite \
                              --bsrange=4k-256k --direct=1 --ioengine=libaio --iodepth=8 \
                              --verify=crc32c --verify_state_save=0 --randseed=$((n += 1)); do
                          touch "$1/began$$"; [ ! -e "$1/enough" ] || exit 0
                        done; exit 1""", "-", folder], stdout=subprocess.DEVNULL)
            for folder in folders]
    try:
        for folder, job in zip(folders, jobs):
            wait_until((folder / f"began{job.pid}").exists)
        yield
    finally:
        (folders[0] / "enough").touch()
        assert [job.wait(120) for job in jobs] == [0] * len(jobs)


def clone_and_build(folder, **options):
    run("sh", "-ec", """
        mkdir "$1" "$1/origin" && cd "$1/origin" && export HOME="$1"
        printf 'cmake_minimum_required(VERSION 3.20)\\nproject(hello CXX)\\n' >CMakeLists.txt
        echo 'add_executable(hello hello.cpp)' >>CMakeLists.txt
        printf '#include <cstdio>\\nint main() { std::puts("built"); }\\n' >hello.cpp
        git init -q && git add . && git -c user.name=test -c user.email=test commit -qm First
        git clone -q --no-local . ../clone && cd ../clone && git fsck
        cmake -B build && cmake --build build && test "$(build/hello)" = built
        """, "-", folder, cwd="/", env={"PATH": "/usr/bin:/bin"}, **options)


class Cluster:
    """One that sanfs-local runs."""

    def __init__(self, folder):
        self.folder = folder
        self.a, self.b = folder / "mnt0", folder / "mnt1"
        self.key, self.meta = folder / "key", folder / "meta.img"

    def up(self, *options):
        run("sanfs-local", "up", self.folder, *POOL, *options, *["--target"] * ON_TARGET)
        return self

    def mounts(self):
        return sorted(self.folder / name for name in os.listdir(self.folder) if "mnt" in name)

    def down(self):
        run("sanfs-local", "down", self.folder)

    def fsck(self):
        return run("sanfs-local", "fsck", self.folder).stdout

    def command(self, *arguments):
        return ["sanfs-local", "admin", self.folder, *arguments]

    def admin(self, *arguments):
        return json.loads(run(*self.command(*arguments), "--json").stdout)

    def address(self, name="mds"):
        return re.findall(r"serving .* on (.*)", (self.folder / f"log/{name}.log").read_text())[-1]

    def pid(self, name):
        return int((self.folder / f"run/{name}.pid").read_text())

    @contextmanager
    def frozen(self, name):
        pid = self.pid(name)
        os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            if not has_ended(pid):
                os.kill(pid, signal.SIGCONT)

    def kill(self, *names, how=signal.SIGKILL):
        pids = [self.pid(name) for name in names]
        for pid in pids:
            os.kill(pid, how)
        wait_until(lambda: all(map(has_ended, pids)))


class ManualCluster:
    """One that is started by hand, on any devices."""

    def __init__(self, folder):
        self.folder = folder
        self.key = folder / "key"
        self.meta = self.server = self.address = None
        self.devices = ""
        self.mounts = []

    def format(self):
        """Makes a small filesystem with one AG, and returns its metadata device."""
        run("mkmds", self.folder / "meta", "--size=64M", "--key", self.key)
        run("addag", self.folder / "meta", self.folder / "ag", "--size=64M")
        return self.folder / "meta"

    def serve(self, meta, *options):
        self.meta = meta
        self.server = subprocess.Popen(
            ["sanfs-mds", meta, "--listen", "127.0.0.1:0", "--key", self.key, *options],
            stderr=subprocess.PIPE, text=True)
        self.first_lines = ""
        while "serving" not in (line := next(self.server.stderr)):
            self.first_lines += line
        self.address = line.split()[-1]

    def admin(self, *arguments):
        return json.loads(run("sanfs", *arguments, "--mds", self.address, "--key", self.key,
                              "--json").stdout)

    def mount(self, name, options="", directory="/", prefix=()):
        if name not in os.listdir(self.folder):
            (self.folder / name).mkdir()
        run(*prefix, "mount.sanfs", f"{self.address}:{directory}", self.folder / name,
            "-o", f"key={self.key}", "-o", options)
        self.mounts.append(self.folder / name)
        return self.folder / name

    def stop(self):
        while self.mounts:
            run("fusermount3", "-uz", self.mounts.pop())
        if self.server:
            server, self.server = self.server, None
            server.terminate()
            server.communicate(timeout=60)
            assert server.returncode == 0
            run("fsck.sanfs", "-n", self.meta, "--key", self.key, "--devices", self.devices)


class Target:
    """A sanfs-target that is started by hand, with the key in `folder`."""

    def __init__(self, folder):
        self.folder, self.key, self.log = folder, folder / "key", folder / "target.log"
        self.process, self.address = None, "127.0.0.1:0"

    def start(self, *options):
        with open(self.log, "w") as log:
            self.process = subprocess.Popen(
                ["sanfs-target", self.folder / "state", "--listen", self.address, "--key", self.key,
                 *(options or ["--rdma=off"])], stderr=log)
        self.address = self.await_line("serving volumes on (.*)")
        return self

    def await_line(self, pattern):
        def find():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(pattern + "\n", self.log.read_text())

        return wait_until(find)[1]

    def url(self, volume):
        return f"srp://{self.address}/{volume}"

    def command(self, verb, volume=None, *arguments):
        return ["sanfs", "volume", verb, self.url(volume) if volume else self.address, *arguments,
                "--key", self.key]

    def volume(self, *arguments):
        return json.loads(run(*self.command(*arguments), "--json").stdout)

    def add_disk(self, size):
        self.volume("add-disk", None, self.folder / "disk", "--size", size)
        return self

    def volumes(self):
        return {volume["name"]: volume for volume in self.volume("list")["volumes"]}

    def stop(self, how=signal.SIGTERM):
        if self.process:
            process, self.process = self.process, None
            process.send_signal(how)
            assert process.wait(60) == (0 if how == signal.SIGTERM else -how), self.log.read_text()
