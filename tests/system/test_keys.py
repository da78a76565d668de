"""The admin key, and changing keys while everything runs."""

import shutil

from support import refuses, run


def test_a_host_without_the_admin_key_cannot_evict_or_destroy(new_cluster, folder):
    cluster = new_cluster.up("--target", "--ags", "1", "--clients", "1")
    host = ["--key", shutil.copy(cluster.key, folder / "host.key"), "--mds", cluster.address()]
    volume = f"srp://{cluster.address('target')}/ag0"
    for command in (["evict", "1"], ["ag", "drain", "0"], ["ag", "remove", "0"],
                    ["quota", "remove", "user", "0"], ["volume", "remove", volume, "--force"],
                    ["volume", "grant", volume, "0002:c903:000e:0b73"]):
        refuses("needs the admin key", "sanfs", *command, *host)
    run("sanfs", "status", *host)
    shutil.copy(cluster.key, folder / "host.key.admin")
    refuses("needs the admin key", "sanfs", "evict", "1", *host)
    (folder / "host.key.admin").write_text("# A comment")
    assert "host.key.admin is not a cluster key" in run("sanfs", "status", *host).stderr


def test_mounts_ride_through_a_rotation_and_old_keys_stop_working(new_cluster, folder):
    cluster = new_cluster.up("--target", "--ags", "1")
    old = ["--key", shutil.copy(cluster.key, folder / "old.key"), "--mds", cluster.address()]
    shutil.copy(f"{cluster.key}.admin", folder / "old.key.admin")
    cluster.admin("key", "rotate")
    run("sanfs", "quota", "set", "user", "1", "--files", "1", *old)
    cluster.admin("key", "retire")
    refuses("same cluster key", "sanfs", "status", *old)
    cluster.kill("mds", "target")
    cluster.up()
    (cluster.a / "file").write_bytes(bytes(5000))
    assert (cluster.b / "file").read_bytes() == bytes(5000)
    assert cluster.key.stat().st_mode & 0o777 == 0o600


def test_lost_keys_are_replaced(cluster):
    replace = ["sanfs", "key", "replace", cluster.meta, "--key", cluster.key]
    (cluster.a / "file").write_text("kept")
    refuses("sanfs key rotate", *replace)
    (cluster.folder / "key.admin").unlink()
    assert "new admin key" in run(*replace).stdout
    cluster.admin("quota", "set", "user", "1", "--files", "1")
    cluster.down()
    cluster.key.unlink()
    assert "new cluster key" in run(*replace).stdout
    assert (cluster.up().b / "file").read_text() == "kept"


def test_the_lost_key_of_a_filesystem_on_a_target_is_replaced(target, manual):
    meta, key = target.start().add_disk("64M").url("meta"), ["--key", target.key]
    run("mkmds", meta, "--size", "16M", *key)
    target.key.unlink()
    run("sanfs", "key", "replace", *key)
    run("sanfs", "key", "replace", meta, *key)
    manual.serve(meta)
    assert manual.admin("status")["name"] == "sanfs"
