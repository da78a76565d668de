"""Tiers and groups of real targets, under real mounts."""
import json
import os
import random
import signal
from contextlib import ExitStack
from pathlib import Path

import pytest
from support import KILLS, MIB, Target, fio_verifying, refuses, run, verify_with_fio, wait_until


def serve_on(manual, volume):
    run("addag", manual.folder / "meta", volume, "--key", manual.key)
    manual.serve(manual.folder / "meta")
    return manual.mount("a"), manual.mount("b")


@pytest.fixture
def keyed(manual):
    run("mkmds", manual.folder / "meta", "--size=64M", "--key", manual.key)


def tier(target, verb, *arguments):
    return ["sanfs", "volume", "tier", verb, target.url("one"), *arguments, "--key", target.key]


def start_with_volume(target):
    target.start().add_disk("400M").volume("create", "one", "--size=300M")
    return target.url("one")


def test_tiers_come_and_go_under_writers_and_outlast_kills(target, manual, keyed, folder):
    a, b = serve_on(manual, start_with_volume(target))
    attach = tier(target, "attach", folder / "flash", "--size=64M")
    refuses("has no tiers", *target.command("stats", "one"))
    refuses("16 MiB of memory", *attach, "--memory=1M")
    refuses("in use", *tier(target, "attach", folder / "disk", "--force"))
    with fio_verifying(a, b):
        run(*attach, "--memory=16M")
        refuses("already", *attach)
        for _ in range(KILLS):
            enough = random.randrange(1, 40) * MIB
            wait_until(lambda: target.volume("stats", "one")["written_bytes"] > enough)
            target.stop(signal.SIGKILL)
            target.start()
        run(*tier(target, "flush"))
        assert target.volume("stats", "one")["written_back_bytes"] > 0
        run(*tier(target, "detach"))
        run(*attach)


def test_the_flash_is_warm_after_a_restart(target, manual, keyed, folder):
    a, _ = serve_on(manual, start_with_volume(target))
    run(*tier(target, "attach", folder / "flash", "--size=64M", "--memory=64M"))
    (a / "file").write_bytes(os.urandom(8 * MIB))
    run("sync", a / "file")
    run(*tier(target, "flush"))

    def read():
        run("dd", f"if={a}/file", "of=/dev/null", "bs=1M", "iflag=direct")
        return target.volume("stats", "one")

    wait_until(lambda: read()["promoted_bytes"] >= 8 * MIB)
    target.stop()
    target.start()
    assert read()["read_cache"]["read_bytes"] >= 8 * MIB


def test_a_map_of_a_tebibyte_of_flash_stays_within_the_memory(target, manual, keyed, folder):
    target.start().add_disk("2T").volume("create", "one", "--size=1900G")
    run(*tier(target, "attach", folder / "flash", "--size=1T", "--memory=32M"))
    a, _ = serve_on(manual, target.url("one"))
    run("fallocate", "--length=1500G", a / "file")
    status = Path(f"/proc/{target.process.pid}/status")

    def peak_kib():
        return int(status.read_text().split("VmHWM:")[1].split()[0])

    before = peak_kib()
    for mode in ["randwrite", "randread", "randread", "randread"]:
        run("fio", "--name=job", f"--filename={a}/file", "--size=1500G", f"--rw={mode}", "--bs=4k",
            "--number_ios=20000", "--direct=1", "--ioengine=libaio", "--iodepth=32",
            "--norandommap", "--end_fsync=1")
    assert target.volume("stats", "one")["promoted_bytes"] > 32 * MIB
    print("the target grew by", peak_kib() - before, "KiB")
    assert peak_kib() - before < (32 + 32) * 1024  # RocksDB has its own.


@pytest.fixture
def members(folder):
    """Four that share a key, and are not started yet."""
    with ExitStack() as cleanup:
        targets = [Target(folder / f"member{index}") for index in range(4)]
        for target in targets:
            target.folder.mkdir()
            target.key = folder / "key"
            cleanup.callback(target.stop)
        yield targets


def test_a_member_joins_a_spread_volume_under_fio(members, manual, keyed):
    def add(member, *options):
        return json.loads(run("sanfs", "volume", "group", "add", members[0].address, member.address,
                              "--key", manual.key, "--json", *options).stdout)

    def shares(count):
        return [member.volumes()["wide"]["held_bytes"] * count / size for member in members[:count]]

    size = 600 * MIB
    for member in members:
        member.start().add_disk("300M")
    add(members[1])
    add(members[2])
    members[1].volume("create", "wide", "--size", size, "--spread")
    refuses("already", *members[0].command("create", "wide", "--size=1M"))
    assert shares(3) == pytest.approx([1] * 3, abs=0.1)
    a, b = serve_on(manual, members[2].url("wide"))
    with fio_verifying(a, b):
        assert add(members[3], "--rate=100M")["moved_bytes"] / size == pytest.approx(0.25, abs=0.02)
    assert shares(4) == pytest.approx([1] * 4, abs=0.1)
    assert members[3].volumes()["wide"]["tcp_bytes"] > 0
    refuses("is in use", *members[3].command("remove", "wide", "--force"))
    manual.stop()
    members[3].volume("remove", "wide", "--force")
    assert not any(member.volumes() for member in members)


def test_a_local_cluster_runs_on_tiers(new_cluster):
    cluster = new_cluster.up("--target", "--tiers", "--ags=2", "--size=512M")
    verify_with_fio(cluster.a, cluster.b)
    stats = cluster.admin("volume", "stats", f"srp://{cluster.address('target')}/ag1")
    assert stats["written_bytes"] > 40 * MIB
