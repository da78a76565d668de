"""Everyday programs, writing through one mount and checked through another."""
import sqlite3
from contextlib import closing

import pytest
from support import ROOT, finish, run, same_trees, start

TREE = ROOT / "common"


def shell(script, *arguments):
    return run("sh", "-ec", script, "-", *arguments).stdout


@pytest.mark.parametrize("copy", ['rsync -a "$1/" "$2"', 'cp -pR "$1/." "$2"',
                                  'tar -C "$1" --format=posix -c . | tar -C "$2" -xp'])
def test_a_copy_keeps_contents_modes_and_times(cluster, copy):
    def listing(tree):
        return sorted(run("find", tree, "-printf", "%P %m %T@\n").stdout.splitlines())

    shell(copy, TREE, cluster.a)
    same_trees(TREE, cluster.b)
    assert listing(cluster.b) == listing(TREE)


def test_git_takes_turns_on_two_mounts(cluster):
    assert shell("""
        git() { command git -c user.name=test -c user.email=test "$@"; }
        cp -R "$3" "$1/origin" && git -C "$1/origin" init -q && git -C "$2/origin" add .
        git -C "$1/origin" commit -qm First && git clone -q "$2/origin" "$2/clone"
        echo more >>"$1/clone/CMakeLists.txt" && git -C "$2/clone" commit -qam Second
        git -C "$1/clone" gc -q --prune=now && git -C "$2/clone" fsck --strict
        git -C "$1/clone" status --short && git -C "$2/clone" log --format=%s
        """, cluster.a, cluster.b, TREE) == "Second\nFirst\n"


def test_make_on_one_mount_knows_what_the_other_has_built(cluster):
    (cluster.a / "Makefile").write_text("all: $(patsubst %.c,%.o,$(wildcard *.c))\n")
    for number in range(12):
        (cluster.a / f"{number}.c").write_text(f"int value{number} = {number};\n")
    run("make", "-C", cluster.a, "-j4")
    run("make", "-C", cluster.b, "--question")
    (cluster.a / "5.c").write_text("int changed;\n")
    assert run("make", "-C", cluster.b, "-j4").stdout.count(" -c ") == 1


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_sqlite_loses_no_transaction(cluster, journal):
    def connect(mount):
        return closing(sqlite3.connect(mount / "db", timeout=100, isolation_level=None))

    def add(mount):
        with connect(mount) as database:
            for _ in range(50):
                database.execute("insert into rows select count(*), randomblob(3000) from rows")

    with connect(cluster.a) as database:
        database.execute(f"pragma journal_mode={journal}")
        database.execute("create table rows(number primary key, bytes)")
    # A write-ahead log relies on memory that only one host can share.
    mounts = [cluster.a, cluster.a if journal == "wal" else cluster.b]
    finish(*[start(add, mount) for mount in mounts * 2])
    with connect(cluster.b) as database:
        assert database.execute("pragma integrity_check").fetchall() == [("ok",)]
        assert database.execute("select count(*), max(number) from rows").fetchone() == (200, 199)
