"""A real Prometheus scrapes all three programs, and runs the queries that are shipped."""

import json
import os
import re
import socket
import subprocess
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest

from support import MIB, ROOT, refuses, run, wait_until

MONITORING = ROOT / "scripts/packaging/monitoring"
ANY_PORT = "127.0.0.1:0"
ADDRESS = r"metrics are at http://(\S+)/metrics"


def fetch(url):
    with build_opener(ProxyHandler({})).open(url, timeout=60) as answer:
        return answer.read().decode()


@pytest.fixture
def addresses(target, manual, folder):
    """Of the metrics of a cluster that has used every feature which has any."""
    target.start("--rdma=off", "--metrics", ANY_PORT).add_disk("256M")
    run("mkmds", target.url("meta"), "--size", "32M", "--key", target.key)
    run("addag", target.url("meta"), target.url("ag"), "--size", "64M", "--key", target.key)
    run("sanfs", "volume", "tier", "attach", target.url("ag"), folder / "flash", "--size", "32M",
        "--memory", "16M", "--key", target.key)
    manual.serve(target.url("meta"), "--metrics", ANY_PORT)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        client = f"127.0.0.1:{probe.getsockname()[1]}"
    mount = manual.mount("a", f"pool=8M,metrics={client}")
    manual.admin("quota", "set", "user", os.getuid(), "--bytes", "1G", "--files", "100")
    (mount / "file").write_bytes(bytes(3 * MIB))
    return {"target": target.await_line(ADDRESS), "client": client,
            "mds": re.search(ADDRESS, manual.first_lines)[1]}


@pytest.fixture
def prometheus(addresses, folder):
    """Returns a function that runs a query."""
    jobs = [{"job_name": f"sanfs-{name}", "static_configs": [{"targets": [address]}]}
            for name, address in addresses.items()]
    (folder / "prometheus.yml").write_text(json.dumps({
        "global": {"scrape_interval": "500ms"}, "scrape_configs": jobs,
        "rule_files": [str(MONITORING / "alerts.yml")]}))
    log = folder / "prometheus.log"
    with open(log, "w") as output, subprocess.Popen(
            ["prometheus", f"--config.file={folder}/prometheus.yml",
             f"--storage.tsdb.path={folder}/tsdb", f"--web.listen-address={ANY_PORT}"],
            stderr=output) as server:
        try:
            wait_until(lambda: "ready to receive" in log.read_text())
            address = wait_until(lambda: re.search(r'Listening on" address=(.*)', log.read_text()))
            url = f"http://{address[1]}/api/v1/query?"
            yield lambda text: json.loads(fetch(url + urlencode({"query": text})))["data"]["result"]
        finally:
            server.terminate()


def test_every_shipped_query_runs_and_names_metrics_that_exist(prometheus, addresses):
    rules = re.findall(r"expr: '(.*)'", (MONITORING / "alerts.yml").read_text())
    panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
    graphs = [target["expr"] for panel in panels for target in panel["targets"]]
    assert len(rules) > 10 and len(graphs) > 10

    wait_until(lambda: prometheus(f"sanfs_client_written_bytes_total == {3 * MIB}"))
    for name in set(re.findall(r"sanfs_[a-z_]+\b", " ".join(rules + graphs))):
        wait_until(lambda: prometheus(name))
    wait_until(lambda: len(prometheus('{__name__=~"sanfs_.*_sampled_at_seconds"}')) == 3)
    assert [rule for rule in rules if prometheus(rule)] == []  # All is well.
    for graph in graphs:
        wait_until(lambda: prometheus(graph.replace("$__rate_interval", "1m")))
    for address in addresses.values():
        own = [line for line in fetch(f"http://{address}/metrics").splitlines() if "sanfs_" in line]
        run("promtool", "check", "metrics", input="\n".join(own) + "\n")
    run("promtool", "check", "rules", MONITORING / "alerts.yml")


def test_metrics_are_off_unless_asked_for_and_a_bad_address_is_named(cluster, folder):
    assert "metrics" not in (cluster.folder / "log/mds.log").read_text()
    (folder / "more").mkdir()
    for message, address in [("need HOST:PORT", "localhost"), ("in use", cluster.address())]:
        refuses(message, "mount.sanfs", f"{cluster.address()}:/", folder / "more",
                "-o", f"key={cluster.key},metrics={address}")
