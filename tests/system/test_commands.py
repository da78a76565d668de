"""What the commands refuse, and how they say so."""
import os
import re
import socket

import pytest
from support import ROOT, isolated, needs_root, refuses, run, snapshot


@pytest.fixture
def formatted(folder, monkeypatch):
    monkeypatch.chdir(folder)
    run("mkmds", "meta", "--size", "16M", "--key", "key")
    run("addag", "meta", "member", "--size", "16M")
    run("mkfs.ext4", "-q", "-L", "scratch", "ext4", "16M")
    run("truncate", "--size=1M", "tiny")
    yield folder
    run("fsck.sanfs", "-n", "meta")


REFUSALS = [
    ("does not exist; pass --size", "mkmds new --key new.key"),
    ("is not a size", "mkmds new --size lots --key new.key"),
    ("too small: it needs 16 MiB", "mkmds new --size 1M --key new.key"),
    ("too small", "mkmds tiny --force --key new.key"),
    ("No such file or directory", "mkmds nowhere/new --size 1G --key new.key"),
    ("No such file or directory", "mkmds new --size 1G --key nowhere/key"),
    ("never overwritten", "mkmds new --size 1G --key key"),
    ("never overwritten", "mkmds ext4 --force --key key"),
    ("cannot be a name", "mkmds new --size 1G --name a/b --key new.key"),
    ("neither a block device nor an image", "mkmds . --key new.key"),
    ('filesystem (ext4, label "scratch"); pass --force', "mkmds ext4 --key new.key"),
    ("holds the metadata of a sanfs filesystem", "mkmds meta --key new.key"),
    ("holds AG 0 of a sanfs filesystem", "mkmds member --key new.key"),
    ("pass --force", "addag meta new ext4 --size 16M"),
    ("member of AG 0", "addag meta member --force"),
    ("metadata device", "addag meta meta --force"),
    ("named twice", "addag meta new ./new --size 16M"),
    ("leave out --size", "addag meta ext4 --size 1G --force"),
    ("not a metadata device", "addag member new --size 16M"),
    ("No such file or directory", "addag ./absent new --size 16M"),
    ("Connection refused", "addag 127.0.0.1:{closed} new --size 16M --key key"),
    ("mkmds makes one", "sanfs-mds ext4 --key key"),
    ("not an address", "sanfs-mds meta --key key --listen 127.0.0.1:port"),
    ("not a cluster key", "sanfs-mds meta --key tiny"),
    ("write HOST:/", "mount.sanfs 127.0.0.1 . -o key=key"),
    ("No such file or directory", "mount.sanfs 127.0.0.1:{closed}:/ absent -o key=key"),
    ("Connection refused", "mount.sanfs 127.0.0.1:{closed}:/ . -o key=key"),
    ("not on a sanfs mount", "sanfs layout key --key key"),
    ("usage", "sanfs dance"),
    ("neither empty nor a cluster", "sanfs-local up ."),
    ("no cluster in", "sanfs-local down ."),
]


def test_bad_input_gets_one_line_and_writes_nothing(formatted):
    before = snapshot(formatted)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for message, command in REFUSALS:
            refuses(message, *command.format(closed=closed.getsockname()[1]).split())
    assert snapshot(formatted) == before


def test_force_leaves_nothing_of_the_old_filesystem(formatted):
    run("addag", "meta", "ext4", "--force")
    assert run("blkid", "--probe", "ext4", check=False).stdout == ""
    assert (formatted / "key").stat().st_mode & 0o777 == 0o600


def test_fsck_exits_as_fsck_does(formatted):
    assert refuses("No such file", "fsck.sanfs", "absent") == 8
    assert refuses("unknown", "fsck.sanfs", "meta", "--bogus") == 16
    os.rename("member", "away")
    assert run("fsck.sanfs", "meta", check=False).returncode == 4
    os.rename("away", "member")


def test_a_running_cluster_is_left_alone(cluster):
    refuses("in use by the sanfs-mds", "sanfs-mds", cluster.meta, "--key", cluster.key)
    refuses("in use by the sanfs-mds", "fsck.sanfs", cluster.meta)
    for device in (cluster.meta, cluster.folder / "ag1-0.img"):
        refuses("in use", "mkmds", device, "--force", "--key", cluster.folder / "new.key")
        refuses("in use", "addag", cluster.meta, device, "--force", "--key", cluster.key)


def test_a_connection_without_the_key_is_refused(cluster, folder):
    (folder / "wrong").write_text("ab" * 32)
    address = cluster.address()
    refuses("same cluster key", "sanfs", "df", "--mds", address, "--key", folder / "wrong")
    refuses("same cluster key", "mount.sanfs", f"{address}:/", folder, "-o", f"key={folder}/wrong")
    served = cluster.admin("status")["requests"]
    host, port = address.split(":")
    with socket.create_connection((host, int(port)), timeout=30) as plain:
        plain.sendall(bytes([0, 0, 0, 0, 0, 0, 0, 66]) + bytes(8))  # GetStatus, in the clear.
        assert b"local" not in plain.makefile("rb").read()
    assert cluster.admin("status")["requests"] == served + 2  # It finds the server, then asks.


def test_a_key_saved_by_any_editor_works(cluster, folder):
    (folder / "key").write_bytes(b"\xef\xbb\xbf" + cluster.key.read_bytes().strip() + b" \r\n\r\n")
    assert "2 clients" in run("sanfs", "status", "--mds", cluster.address(),
                              "--key", folder / "key").stdout


@pytest.mark.parametrize("program", ["mkmds", "addag", "sanfs-mds", "mount.sanfs", "fsck.sanfs",
                                     "sanfs", "sanfs ag", "sanfs layout", "sanfs volume",
                                     "sanfs key", "sanfs pool", "sanfs quota", "sanfs-local",
                                     "sanfs-target"])
def test_help_is_short_and_has_an_example(program):
    text = run(*program.split(), "--help").stdout
    assert f"example: {program} " in text and len(text.splitlines()) < 25


@needs_root
def test_the_steps_in_the_readme_work_as_typed(folder):
    steps = re.search(r"## By hand.*?```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1]
    # In namespaces of their own, so that the key, the port, the mount and the server go with them.
    private = f"""ip link set lo up
        f="{folder}"; mkdir "$f"/{{upper,work,tmp}}
        mount -t overlay overlay -o "lowerdir=/etc,upperdir=$f/upper,workdir=$f/work" /etc
        rm -rf /etc/sanfs
        mount --bind "$f/tmp" /var/tmp
        """
    done = run(*isolated("--net"), "bash", "-ec", private + steps, cwd=ROOT)
    assert "clean, 2 inodes" in done.stdout


def test_a_flag_of_another_command_is_refused():
    refuses("`sanfs ag remove` does not take --cancel", "sanfs", "ag", "remove", "0", "--cancel")
    refuses("`sanfs layout` does not take --stripe-count", "sanfs", "layout", "/",
            "--stripe-count=2")
