"""Walks the manual's deployment, on four hosts that are namespaces.

No systemd runs there, so `systemctl` is a script that starts what the unit names.
"""

import re
import subprocess
from contextlib import ExitStack

import pytest

from support import BIN, ROOT, isolated, needs_root, run

HOSTS = {name: f"198.18.0.{number}"
         for number, name in enumerate(["store1", "mds1", "node1", "node2"], 1)}
PACKAGING = ROOT / "scripts/packaging"

SYSTEMCTL = f"""#!/bin/sh
$(sed -n 's/^ExecStart=//p' "{PACKAGING}/systemd/$3.service") >"/var/lib/$3.log" 2>&1 &
until grep -qs 'info: serving' "/var/lib/$3.log"; do
  kill -0 $! || {{ cat "/var/lib/$3.log" >&2; exit 1; }}
  sleep 0.05
done
"""
SCP = """#!/bin/bash
cp "${@:1:$#-1}" "$HOSTS/${!#/:*}/etc/sanfs"
"""
BOOT = """cd "$1" && hostname "$2" && ip link set lo up
mkdir -p etc/sanfs over/etc over/sbin work/etc work/sbin mnt lib
cp "$3"/settings/* etc/sanfs && cp ../hosts over/etc && ln -s "$4/mount.sanfs" over/sbin
mount -t overlay none -o lowerdir=/etc,upperdir=over/etc,workdir=work/etc /etc
mount -t overlay none -o lowerdir=/usr/sbin,upperdir=over/sbin,workdir=work/sbin /usr/sbin
mkdir -p /etc/sanfs && mount --bind etc/sanfs /etc/sanfs
mount --bind mnt /mnt && mount --bind lib /var/lib && mount -t tmpfs none /run
echo booted && exec sleep infinity
"""


class Host:
    def __init__(self, folder, name, cleanup):
        (folder / name).mkdir()
        self.folder = folder
        boot = cleanup.enter_context(subprocess.Popen(
            [*isolated("--net", "--uts"), "sh", "-ec", BOOT, "-", folder / name, name, PACKAGING,
             BIN], stdout=subprocess.PIPE))
        cleanup.callback(boot.kill)
        assert boot.stdout.readline() == b"booted\n"
        self.pid = int(run("pgrep", "-P", boot.pid).stdout)

    def run(self, script, **options):
        return run("nsenter", "--target", self.pid, "--mount", "--net", "--uts", "--pid", "bash",
                   "-ec", f'export HOSTS="{self.folder}" PATH="{self.folder}/bin:$PATH"\n{script}',
                   **options)


@pytest.fixture
def hosts(folder):
    (folder / "hosts").write_text("127.0.0.1 localhost\n" + "".join(
        f"{address} {name}\n" for name, address in HOSTS.items()))
    (folder / "bin").mkdir()
    for name, script in {"systemctl": SYSTEMCTL, "scp": SCP}.items():
        (folder / "bin" / name).write_text(script)
        (folder / "bin" / name).chmod(0o755)
    with ExitStack() as cleanup:
        hosts = {name: Host(folder, name, cleanup) for name in HOSTS}
        switch, *others = hosts.values()
        switch.run("ip link add eth0 type bridge")
        for number, host in enumerate(others):
            run("ip", "link", "add", "eth0", "netns", host.pid, "type", "veth", "peer", "name",
                f"port{number}", "netns", switch.pid)
            switch.run(f"ip link set port{number} master eth0 up")
        for name, host in hosts.items():
            host.run(f"ip address add {HOSTS[name]}/24 dev eth0 && ip link set eth0 up")
        yield hosts


@needs_root
def test_the_steps_for_our_own_target_work_as_typed(hosts, folder):
    text = (ROOT / "docs/deployment.md").read_text()
    steps = re.findall(r"```sh\n# On (\w+)(?: and (\w+))?\.(.*?)```", text, re.S)
    assert len(steps) == 4
    run("truncate", "--size=300G", folder / "disk")
    for *names, script in steps:
        for name in filter(None, names):
            said = hosts[name].run("#" + script.replace("/dev/disk/by-id/wwn-A", f"{folder}/disk"))
    assert "2 AGs, 2 clients" in said.stdout and said.stdout.count("fencing: reservation") == 2

    hosts["node1"].run("cp -r /usr/include/linux/netfilter /mnt/scratch")
    hosts["node2"].run("diff -r /usr/include/linux/netfilter /mnt/scratch/netfilter")
    assert "needs the admin key" in hosts["node2"].run("sanfs evict 1", check=False).stderr
    for address in ("mds1/9410", "node2/9411"):
        hosts["store1"].run(f"""exec 3<>/dev/tcp/{address}
            printf 'GET /metrics HTTP/1.0\\r\\n\\r\\n' >&3 && grep -q '_serving 1' <&3""")
