"""What `sanfs top`, `df` and `ag show` tell an admin."""

import os

from support import MIB, finish, run, start

ODD_NAME = "odd\n\x1b[31mname"


def test_top_names_the_busy_file_and_who_waits(cluster):
    def write(mount):
        with open(mount / ODD_NAME, "r+b", 0) as file:
            while not (cluster.folder / "enough").exists():
                os.pwrite(file.fileno(), bytes(65536), 0)

    (cluster.a / ODD_NAME).touch()
    jobs = [start(write, mount) for mount in cluster.mounts()]
    try:
        report = cluster.admin("top")
        text = run(*cluster.command("top")).stdout
    finally:
        (cluster.folder / "enough").touch()
        finish(*jobs)
    assert report["files"][0]["path"] == "/" + ODD_NAME and report["files"][0]["waiting"] > 0.1
    assert all(client["written_bytes_per_second"] > 0 and client["waiting"] > 0
               for client in report["clients"])
    assert "31mname" in text and "\x1b" not in text


def test_df_explains_all_that_is_used(cluster):
    (cluster.a / "kept").write_bytes(bytes(3 * MIB))
    with open(cluster.a / "open", "wb", 0) as removed:
        removed.write(bytes(5 * MIB))
        os.fsync(removed.fileno())
        os.unlink(cluster.b / "open")
        run("sync", cluster.a)
        report = cluster.admin("df")
    assert (report["file_bytes"], report["deleted_bytes"]) == (3 * MIB, 5 * MIB)
    assert report["data"]["used_bytes"] == 8 * MIB + report["reserved_bytes"]


def test_the_histogram_of_an_ag_adds_up_and_shows_holes(new_cluster):
    cluster = new_cluster.up("--ags", "1", "--size", "64M")
    (cluster.a / "file").write_bytes(bytes(8 * MIB))
    for hole in range(10):
        run("fallocate", "--punch-hole", "--offset", (2 * hole + 1) * 65536, "--length", 65536,
            cluster.a / "file")
    report = cluster.admin("ag", "show", "0")
    assert sum(sizes["bytes"] for sizes in report["free_extents"]) == report["free_bytes"]
    assert {"least_bytes": 65536, "extents": 10, "bytes": 655360} in report["free_extents"]
    assert "####" in run(*cluster.command("ag", "show", "0")).stdout
