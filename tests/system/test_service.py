"""The servers as services: their settings, their logs, and what they tell systemd."""
import os
import re
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import pytest
from no_uring import refuse_io_uring
from support import needs_root, refuses, run, wait_until

MDS = ["sanfs-mds", "meta", "--key=key", "--listen=127.0.0.1:0"]
TARGET = ["sanfs-target", "state", "--key=key", "--listen=127.0.0.1:0", "--rdma=off"]


@pytest.fixture(autouse=True)
def formatted(folder, monkeypatch):
    monkeypatch.chdir(folder)
    run("mkmds", "meta", "--size", "16M", "--key", "key", "--name", "demo")


class Service:
    """A server, and the socket and the log that systemd would give it."""

    def __init__(self, folder, name):
        self.log = folder / f"{name}.log"
        self.notices = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.notices.bind(str(folder / f"{name}.socket"))
        self.notices.settimeout(60)

    def notice(self):
        return self.notices.recv(4096).decode()

    def await_ready(self, status):
        self.address = re.fullmatch(f"READY=1\nSTATUS={status} on (.*)", self.notice())[1]


@pytest.fixture
def service(folder):
    @contextmanager
    def running(command, status="serving 'demo'", name="server", journal=None, **options):
        it = Service(folder, name)
        with it.notices, open(it.log, "w") as log:
            stream = os.stat(journal or os.devnull)
            environment = {**os.environ, "NOTIFY_SOCKET": it.notices.getsockname(),
                           "JOURNAL_STREAM": f"{stream.st_dev}:{stream.st_ino}"}
            with subprocess.Popen(command, stderr=log, env=environment, **options) as process:
                try:
                    it.await_ready(status)
                    yield it
                finally:
                    process.terminate()
                assert it.notice().startswith("STOPPING=1\n")
        assert process.returncode == 0, it.log.read_text()

    return running


def test_a_standby_is_ready_while_it_waits_and_says_when_it_serves(service):
    with ExitStack() as first:
        active = first.enter_context(service(MDS))
        run("sanfs", "df", "--mds", active.address, "--key=key")
        with service([*MDS, "--standby"], "standing by", name="standby") as standby:
            refuses("standing by", "sanfs", "df", "--mds", standby.address, "--key=key")
            first.close()
            standby.await_ready("serving 'demo'")
            run("sanfs", "df", "--mds", standby.address, "--key=key")


def test_a_standby_that_is_alone_is_not_ready_until_it_serves(service):
    with service([*MDS, "--standby"]) as standby:
        run("sanfs", "df", "--mds", standby.address, "--key=key")


@pytest.mark.parametrize("text", [
    "--metadata=meta\n--key=key\n--listen=127.0.0.2:0\n--nostandby\n",
    "\ufeff--metadata=meta\r\n\r\n# The key\r\n  --key=key \r\n--listen=127.0.0.2:0",
    f"#{'-' * 5000}\nmetadata = meta\nkey='key'\n--listen 127.0.0.2:0  # Not the default\n",
    "metadata = absent, meta\nkey = key\nlisten = 127.0.0.2:0\n",
], ids=["plain", "from Windows", "by hand", "a list with spaces"])
def test_settings_read_the_same_however_they_were_saved(service, folder, text):
    (folder / "conf").write_bytes(text.encode())
    with service(["sanfs-mds", "--settings", "conf"]) as server:
        assert server.address.startswith("127.0.0.2:")


def test_the_command_line_overrides_the_settings(service, folder):
    (folder / "conf").write_text("--metadata=absent\n--listen=127.0.0.2:0\n--standby\n")
    with service([*MDS, "--nostandby", "--settings=conf"]) as server:
        assert "listening" not in server.log.read_text()
        assert server.address.startswith("127.0.0.1:")


def test_a_target_reads_settings_and_is_ready_when_it_answers(service, folder):
    (folder / "conf").write_text("--listen=127.0.0.2:0\n--rdma=off\n--request-limit=1G\n--key=no\n")
    with service([*TARGET[:3], "--settings=conf"], "serving volumes") as target:
        assert target.address.startswith("127.0.0.2:")
        run("sanfs", "volume", "list", target.address, "--key=key")


def test_a_mistake_in_the_settings_is_named(folder):
    for command, line, message in [
            (MDS, "--cahce=1G", "conf:3: 'cahce' is not a setting"),
            (TARGET, "--lease=30", "conf:3: 'lease' is not a setting"),
            (MDS, "--undefok=cahce", "conf:3: 'undefok' is not a setting"),
            (MDS, "--lease=soon", "conf:3: 'lease' cannot be 'soon'"),
            (MDS, "--fence", "conf:3: 'fence' needs a value"),
            (MDS, "--lease=5\n--lease=6", "conf:4: 'lease' is set twice"),
            (MDS, "cache='1G # of it'  # Quoted", "--cache: '1G # of it' is not a size"),
            (MDS[:3], "listen=7410", "--listen: '7410' is not an address"),
            (TARGET, "request-limit=lots", "--request-limit: 'lots' is not a size"),
            (MDS, "metrics=:9410", "sanfs-mds: ':9410' is not an address"),
            (MDS, "--force", "conf: force is for one start only")]:
        (folder / "conf").write_text(f"\r\n# A comment\r\n{line}\r\n")
        refuses(message, *command, "--settings=conf")
    refuses("cannot read absent: No such file", *MDS, "--settings=absent")
    refuses("cannot read .: Is a directory", *MDS, "--settings=.")
    refuses("meta is not a file of settings", *MDS, "--settings=meta")
    refuses("pass --settings", *MDS, "--flagfile", os.devnull)
    refuses("name the metadata device", "sanfs-mds", "--listen=127.0.0.1:0")


def pester(server, times):
    host, port = server.address.split(":")
    for _ in range(times):
        with socket.create_connection((host, int(port)), timeout=60) as plain:
            plain.sendall(b"not TLS")
            with suppress(ConnectionResetError):
                plain.makefile("rb").read()


def test_repeats_are_held_back_and_counted(service):
    def shown_and_held():
        text = server.log.read_text()
        return (text.count("warning: dropped"),
                sum(map(int, re.findall(r"held back (\d+) lines? like this: dropped", text))))

    with service(MDS) as server:
        pester(server, 100)
        wait_until(lambda: sum(shown_and_held()) == 100)  # Though no further line comes.
        pester(server, 100)
    shown, held = shown_and_held()
    assert shown + held == 200 and 0 < shown < 100


def test_only_the_journal_gets_lines_without_a_time(service):
    with service(MDS, journal="server.log") as server:
        pester(server, 1)
    assert re.fullmatch("(<6>cannot use io_uring.*\n)?<6>serving .*\n<4>dropped: .*\n"
                        "<6>stopped cleanly\n", server.log.read_text())
    with service(MDS, name="other") as server:
        pass
    assert re.search(r"^[\d-]+ [\d:.]+ info: serving", server.log.read_text(), re.M)


@needs_root
def test_without_io_uring_a_cluster_works_and_each_server_says_so_once(new_cluster):
    made = run("sanfs-local", "up", new_cluster.folder, "--target", "--ags=1",
               preexec_fn=refuse_io_uring)
    assert made.stderr == ""
    data = os.urandom(3_000_000)
    (new_cluster.a / "file").write_bytes(data)
    assert (new_cluster.b / "file").read_bytes() == data
    for name in ("mds", "target", "mnt0"):
        assert (new_cluster.folder / f"log/{name}.log").read_text().count("using epoll") == 1
