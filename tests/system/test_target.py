"""The storage target over TCP, and the commands that manage it."""
import os
import random
import signal
import time

from support import KILLS, MIB, finish, refuses, run, start, verify_with_fio, wait_until

GUID = "0002:c903:000e:0b73"


def test_volumes_and_grants_outlast_a_kill(target):
    target.start().add_disk("64M")
    target.volume("create", "one", "--size", "8M")
    target.volume("create", "two", "--size", "1M")
    target.volume("grow", "one", "--size", "20M")
    for spelling in (GUID, "0x0002C903000E0B73", "0002c903000e0b74"):
        target.volume("grant", "one", spelling)
    target.volume("revoke", "one", "0002:c903:000e:0b74")
    target.volume("remove", "two")
    target.stop(signal.SIGKILL)
    listed = target.start().volume("list")
    assert [(volume["name"], volume["bytes"], volume["grants"])
            for volume in listed["volumes"]] == [("one", 20 * MIB, [GUID])]
    assert listed["disks"][0]["free_bytes"] == 41 * MIB
    assert f"granted to {GUID}" in run(*target.command("list")).stdout


def test_mistakes_are_refused_and_destroy_nothing(target, folder):
    target.start().add_disk("64M")
    key = ["--key", target.key]
    run("mkmds", target.url("meta"), "--size", "32M", *key)
    run("mkmds", folder / "other", "--size", "32M", "--key", folder / "other.key")
    for message, *command in [
        ("already", "create", "meta", "--size=1M"),
        ("only 29 MiB free", "create", "large", "--size=1G"),
        ("pass --size", "create", "new"),
        ("cannot be a name", "create", "a b", "--size=1M"),
        ("cannot shrink", "grow", "meta", "--size=1M"),
        ("no volume 'none'", "remove", "none"),
        ("may hold data", "remove", "meta"),
        ("16 hexadecimal digits", "grant", "meta", "12"),
        ("is not granted", "revoke", "meta", GUID),
        ("a disk of this target", "add-disk", None, folder / "disk", "--force"),
        ("the metadata of a sanfs", "add-disk", None, folder / "other"),
    ]:
        refuses(message, *target.command(*command))
    refuses("cluster key", "sanfs", "volume", "list", target.address, "--key", folder / "other.key")
    refuses("does not name a volume", "mkmds", f"srp://{target.address}", *key)
    refuses("pass --size", "addag", target.url("meta"), target.url("ag"), *key)
    refuses("metadata device", "addag", target.url("meta"), target.url("meta"), "--force", *key)
    refuses("in use", "addag", folder / "other", folder / "disk", "--force")
    refuses("only 29 MiB free", "addag", target.url("meta"), target.url("ag"), "--size=1G", *key)
    refuses("only 13 MiB free", "addag", target.url("meta"), target.url("fits"),
            target.url("does-not"), "--size=16M", *key)
    refuses("state in", "sanfs-target", folder / "state", "--listen=127.0.0.1:0", *key)
    refuses("neither an empty folder", "sanfs-target", folder, *key)
    assert list(target.volumes()) == ["meta"]
    run("fsck.sanfs", target.url("meta"), *key)


def test_a_frozen_mount_and_a_frozen_server_are_fenced_with_no_array(target, manual, folder):
    target.start().add_disk("256M")
    run("mkmds", target.url("meta"), "--size", "32M", "--key", target.key)
    manual.serve(target.url("meta"), "--lease=4")
    run("addag", manual.address, target.url("ag"), "--size", "64M", "--key", target.key)
    refuses("in use by 1 initiator", *target.command("remove", "ag", "--force"))
    victim, other = manual.mount("victim"), manual.mount("other")
    run("dd", "if=/dev/zero", f"of={victim}/file", "bs=1M", "count=1", "conv=fsync")
    client = manual.admin("clients")["clients"][0]
    assert client["fencing"] == "reservation"
    os.kill(client["process"], signal.SIGSTOP)
    try:
        run("sh", "-c", 'echo new >"$1" && sync "$1"', "-", other / "file")
    finally:
        os.kill(client["process"], signal.SIGCONT)
    wait_until(lambda: len(manual.admin("clients")["clients"]) == 2)
    assert (victim / "file").read_text() == "new\n"

    frozen = manual.server
    frozen.send_signal(signal.SIGSTOP)
    try:
        manual.serve(target.url("meta"), "--standby")
        assert (manual.mount("late") / "file").read_text() == "new\n"
    finally:
        frozen.send_signal(signal.SIGCONT)
    assert "stopped cleanly" not in frozen.communicate(timeout=60)[1] and frozen.returncode != 0


def test_jobs_ride_through_kills_of_the_target(new_cluster):
    cluster = new_cluster.up("--target")
    kills = 0
    while kills < KILLS:
        job = start(verify_with_fio, cluster.a, cluster.b)
        while job.is_alive():
            time.sleep(random.uniform(0.1, 0.6))
            cluster.kill("target")
            cluster.up()
            kills += 1
        finish(job)
    assert "is back, over TCP" in (cluster.folder / "log/mnt0.log").read_text()
