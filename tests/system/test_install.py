"""What `cmake --install` puts in place works from there."""
import os
import re
import shutil
from pathlib import Path

import pytest
from support import BIN, ROOT, isolated, needs_root, new_folder, run

PROGRAMS = ["addag", "fsck.sanfs", "mkmds", "mount.sanfs", "sanfs", "sanfs-local", "sanfs-mds",
            "sanfs-target"]


def install(prefix, destination=""):
    run("cmake", "--install", BIN.parent, "--prefix", prefix,
        env={**os.environ, "DESTDIR": str(destination)})


def environment_of(prefix):
    return {"PATH": f"{prefix}/bin:/usr/bin:/bin:/usr/sbin:/sbin"}


@pytest.fixture(scope="module")
def prefix():
    """Moved after the installation, so that no path in it can be relied on."""
    folder = new_folder()
    install(folder / "first")
    yield (folder / "first").rename(folder / "moved")
    shutil.rmtree(folder)


@needs_root
def test_a_cluster_runs_and_mounts_by_type_without_the_source_tree(prefix, folder):
    done = run(*isolated(), "bash", "-ec", """
        mount -t tmpfs none "$1"
        mkdir mnt sbin
        ln -s "$2"/sbin/* sbin
        mount -t overlay overlay -o "lowerdir=$PWD/sbin:/sbin" /sbin
        sanfs-local up cluster --ags 1
        address=$(sed -n 's/.*serving .* on //p' cluster/log/mds.log)
        echo "$address:/ $PWD/mnt sanfs _netdev,key=$PWD/cluster/key 0 0" >fstab
        mount --fstab fstab mnt
        echo hello >mnt/file
        cat cluster/mnt1/file
        umount mnt
        sanfs-local down cluster
        fsck -t sanfs "$PWD/cluster/meta.img" -n
        """, "-", ROOT, prefix, cwd=folder, env=environment_of(prefix))
    assert "hello\n" in done.stdout and "clean, 2 inodes" in done.stdout


def test_a_compiler_that_is_not_the_systems_brings_its_runtime(prefix):
    compiler = re.search("^CMAKE_CXX_COMPILER:.*=(.*)",
                         (BIN.parent / "CMakeCache.txt").read_text(), re.M)[1]
    own = Path(run(compiler, "-print-file-name=libstdc++.so").stdout.strip()).resolve()
    loaded = re.search(r"libstdc\+\+\S* => (\S*)", run("ldd", prefix / "bin/sanfs").stdout)[1]
    assert Path(loaded).is_relative_to(prefix) != own.is_relative_to("/usr/lib")


def test_an_installation_for_the_host_keeps_its_settings(folder):
    install("/usr/local", folder)
    assert os.readlink(folder / "sbin/mount.sanfs") == "/usr/local/bin/mount.sanfs"
    settings = folder / "etc/sanfs/mds.conf"
    assert "--metadata" in settings.read_text()
    settings.write_text("--cache=1G\n")
    install("/usr/local", folder)
    assert settings.read_text() == "--cache=1G\n"


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_man_page_has_every_word_of_the_help(prefix, program):
    page = run("man", "--warnings", "-l", prefix / f"share/man/man8/{program}.8.gz",
               env={**environment_of(prefix), "MANWIDTH": "200"})
    assert page.stderr == ""
    topics = ["ag", "key", "layout", "pool", "quota", "volume"] if program == "sanfs" else []
    for topic in ["", *topics]:
        words = set(re.findall(r"[\w-]+", run(program, *topic.split(), "--help").stdout))
        assert words - set(re.findall(r"[\w-]+", page.stdout)) <= {"usage", "options"}


@pytest.mark.parametrize("line, expected", [
    ("sanfs s", "scrub status"),
    ("sanfs --mds host ag re", "remove replace"),
    ("sanfs --json volume g", "grant group grow"),
    ("sanfs volume tier ", "attach detach flush"),
    ("sanfs layout set --stripe", "--stripe-count --stripe-unit"),
    ("sanfs-mds --s", "--settings --standby"),
    ("sanfs-mds --key ", ""),
    ("sanfs-local ", "admin down fsck up"),
    ("sanfs-local up dir --t", "--target --tiers"),
    ("mount.sanfs -o ro,bu", "ro,buffers="),
    ("mount.sanfs -o key=file,noa", "file,noatime"),
])
def test_completion(prefix, line, expected):
    offered = run("bash", "-c", """
        source /usr/share/bash-completion/bash_completion
        COMP_LINE=$2 COMP_POINT=${#2} COMP_WORDS=("${@:3}") COMP_CWORD=$(($# - 3))
        source "$1/share/bash-completion/completions/$3"
        _sanfs "$3"
        echo "${COMPREPLY[@]}"
        """, "-", prefix, line, *re.split(" |(?<==)|(?==)", line), env=environment_of(prefix))
    assert sorted(offered.stdout.split()) == expected.split()
