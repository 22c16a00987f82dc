"""Loads a hub with a simulated fleet, on SQLite and on PostgreSQL."""

import argparse
import resource
import statistics
import subprocess

from tests.bench.report import Report, duration, print_row
from tests.support.daemon import BIN_DIR, Daemon
from tests.support.postgres import Postgres


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--nodes", type=int, default=1000)
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--seconds", type=float, default=10)


def _measure(store: str, hub: Daemon, arguments: argparse.Namespace, report: Report) -> None:
    sizes = map(str, (arguments.nodes, arguments.records, arguments.seconds))
    output = subprocess.check_output([BIN_DIR / "rooftune-swarm", hub.address, *sizes], text=True)
    times: dict[str, list[float]] = {}
    for call, seconds in map(str.split, output.splitlines()):
        times.setdefault(call, []).append(float(seconds))
    first_pull = sum(times.pop("first_pull"))
    print_row(f"{store}: a new node's whole pull", "", duration(first_pull))
    report.add(store=store, call="first_pull", seconds=first_pull)
    times["all calls"] = [seconds for samples in times.values() for seconds in samples]
    for call, samples in times.items():
        rate = len(samples) / arguments.seconds
        p50, p99 = statistics.median(samples), sorted(samples)[len(samples) * 99 // 100]
        print_row(f"{store}: {call}", f"{rate:.0f}", duration(p50), duration(p99))
        report.add(store=store, call=call, calls_per_second=rate, p50=p50, p99=p99)


def run(daemon: Daemon, arguments: argparse.Namespace, report: Report) -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # A socket for each node.
    folder = daemon.state_dir.with_name("hub")
    print_row("call", "a second", "p50", "p99")
    with Daemon(folder, "--no-devices") as hub:
        _measure("SQLite", hub, arguments, report)
    with Postgres() as server, Daemon(folder, "--no-devices", "--store", server.url) as hub:
        _measure("PostgreSQL", hub, arguments, report)
