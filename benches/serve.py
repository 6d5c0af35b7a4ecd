#!/usr/bin/env python3
"""Measure `weir serve`: a noisy neighbour, many small jobs, and upgrades under load.

Run `make bench-serve`, or name the measurements to make. Each prints its figures, and fails if it misses its target.
"""

import argparse
import itertools
import json
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import workloads
from server import ROOT, Client, Server

RUST, PYTHON = ROOT / "samples/balance", ROOT / "samples/python/balance"
SPINNER = f'[operators.probe]\ncomponent = "{ROOT}/tests/guests/probe/operator.wasm"\nkey = "k"\nlimits.time = "1h"'
PAYMENT = '{"account":"a","amount":1,"ts":0}\n'


@contextmanager
def repeating(action: Callable[[], object], threads: int = 1) -> Iterator[None]:
    done = threading.Event()

    def repeat() -> None:
        while not done.is_set():
            action()

    with ThreadPoolExecutor() as pool:
        workers = [pool.submit(repeat) for _ in range(threads)]
        try:
            yield
        finally:
            done.set()
    for worker in workers:
        worker.result()


def throughput(tenant: Client) -> float:
    """The records that a job handles in a second, while two clients post as fast as it lets them."""
    body = "".join(line for _, line in workloads.transactions(20_000, accounts=10_000)).encode()

    def post() -> None:
        if tenant.post("balance", "txns", body).status == 429:
            time.sleep(0.005)

    with repeating(post, threads=2):
        time.sleep(1)
        before, started = tenant.status("balance")["rows_written"], time.monotonic()
        time.sleep(5)
        rate = (tenant.status("balance")["rows_written"] - before) / (time.monotonic() - started)
    while tenant.status("balance")["inputs"]["txns"]:
        time.sleep(0.1)
    return float(rate)


def latency_p99_ms(tenant: Client) -> float:
    """From the reply to a POST until a state query shows its effect, at fifty records a second."""
    balance, waits = tenant.state("balance", "balance", "a") or 0, []
    for expected in range(balance + 1, balance + 501):
        tenant.post("balance", "txns", PAYMENT).ok()
        replied = time.monotonic()
        while tenant.state("balance", "balance", "a") != expected:
            pass
        waits.append((time.monotonic() - replied) * 1000)
        time.sleep(0.02)
    return statistics.quantiles(waits, n=100)[98]


def neighbour(server: Server) -> bool:
    quiet, noisy = server.tenant("quiet", retention="1s"), server.tenant("noisy", call_time="1h")
    quiet.deploy("balance", RUST, parallelism=2).ok()
    alone = throughput(quiet), latency_p99_ms(quiet)
    for number in range(20):
        noisy.deploy(f"spin-{number}", SPINNER).ok()
        noisy.post(f"spin-{number}", "commands", '{"k":"k","op":"spin"}').ok()
    cpu = server.cpu_seconds()
    time.sleep(2)
    busy_cores = (server.cpu_seconds() - cpu) / 2
    beside = throughput(quiet), latency_p99_ms(quiet)
    print(f"alone: {alone[0]:,.0f} records/s, p99 {alone[1]:.1f} ms")
    print(f"beside twenty spinning jobs, which keep {busy_cores:.1f} cores busy: ", end="")
    print(f"{beside[0]:,.0f} records/s ({beside[0] / alone[0]:.0%}), p99 {beside[1]:.1f} ms")
    return beside[0] >= 0.4 * alone[0] and beside[1] < 30


def crowd(server: Server, sample: Path, tenants: int, jobs: int) -> tuple[int, float, float]:
    """The memory in MiB, the share of a core when idle, and the median time to deploy in ms."""
    clients, deploys = [server.tenant(f"tenant-{number}") for number in range(tenants)], []
    records = "".join(line for _, line in workloads.transactions(100, accounts=20))
    for client in clients:
        deployment = client.deployment(sample)
        for name in map(str, range(jobs // tenants)):
            started = time.monotonic()
            client.request("PUT", f"jobs/{name}", deployment).ok()
            client.state(name, "balance", "a")
            deploys.append((time.monotonic() - started) * 1000)
            client.post(name, "txns", records).ok()
    for client, number in itertools.product(clients, range(jobs // tenants)):
        assert len(client.rows(str(number), "balances", 100)) == 100
    time.sleep(5)
    cpu = server.cpu_seconds()
    time.sleep(20)
    return server.resident_mib(), (server.cpu_seconds() - cpu) / 20, statistics.median(deploys)


def rust_jobs(server: Server) -> bool:
    memory, idle, deploy = crowd(server, RUST, tenants=100, jobs=1000)
    print(f"1,000 Rust jobs: {memory} MiB, {idle:.1%} of a core when idle, {deploy:.0f} ms to deploy and answer")
    return memory < 1024 and idle < 0.05 and deploy < 50


def python_jobs(server: Server) -> bool:
    memory, idle, deploy = crowd(server, PYTHON, tenants=20, jobs=200)
    print(f"200 Python jobs: {memory} MiB, {idle:.1%} of a core when idle, {deploy:.0f} ms to deploy and answer")
    return memory < 3072 and deploy < 50


def upgrades(server: Server) -> bool:
    """A state query waits while processing is paused, so the slowest one bounds the pause."""
    tenant = server.tenant("busy")
    versions = [tenant.deployment(PYTHON), tenant.deployment(RUST)]
    tenant.request("PUT", "jobs/balance", versions[0]).ok()
    tenant.request("PUT", "jobs/balance", versions[1]).ok()
    lines, posted = (line for _, line in workloads.transactions(10**9, accounts=100_000)), []
    waits: list[float] = []

    def post() -> None:
        posted.append("".join(itertools.islice(lines, 500)))
        tenant.post("balance", "txns", posted[-1]).ok()
        time.sleep(0.005)

    def query() -> None:
        started = time.monotonic()
        tenant.state("balance", "balance", "a")
        waits.append((time.monotonic() - started) * 1000)
        time.sleep(0.001)

    started, pauses = time.monotonic(), []
    with repeating(post), repeating(query):
        for number in range(100):
            first = len(waits)
            assert tenant.request("PUT", "jobs/balance", versions[number % 2]).ok()["change"] == "swapped"
            time.sleep(0.1)
            pauses.append(max(waits[first:]))
    rate = 500 * len(posted) / (time.monotonic() - started)
    expected = list(workloads.balance(map(json.loads, "".join(posted).splitlines())))
    is_exact = tenant.rows("balance", "balances", len(expected)) == expected
    print(f"100 upgrades between Python and Rust at {rate:,.0f} records/s: ", end="")
    print(f"median pause {statistics.median(pauses):.0f} ms, longest {max(pauses):.0f} ms, exact: {is_exact}")
    return max(pauses) < 50 and is_exact


MEASUREMENTS = {
    measure.__name__.replace("_", "-"): measure for measure in (neighbour, rust_jobs, python_jobs, upgrades)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="|".join(MEASUREMENTS), default=list(MEASUREMENTS))
    missed = []
    for name in parser.parse_args().names:
        with tempfile.TemporaryDirectory(dir=ROOT / "target") as folder, Server(Path(folder) / "data") as server:
            missed += [] if MEASUREMENTS[name](server) else [name]
    sys.exit(f"missed: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
