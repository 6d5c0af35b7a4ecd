"""`weir serve`: guests that misbehave, and tenants that ask for too much."""

import http.client
import itertools
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import workloads
from harness import BACKENDS, SAMPLES, assert_same_rows, jsonl, parse, payments, refused, wait_until, weir, write
from served import BALANCE, balances, commands, failure, guest_job, log_text
from server import Server

# Each guest and op, and what its job then says.
STOPPED = {
    ("probe", "spin"): "`call-time` quota of 300ms",
    ("raw", "sleep"): "`call-time` quota of 300ms",
    ("raw", "doze"): "`call-time` quota of 300ms",
    ("probe", "grow"): "`guest-memory` quota",
    ("probe", "flood-state"): "`batch-output` quota of 2MiB",
    ("probe", "flood-timers"): "quota",
    ("probe", "flood-output"): "`batch-output` quota of 2MiB",
}
SET_ASIDE = {
    ("probe", "recurse"): "call stack exhausted",
    ("probe", "trap"): "wasm trap",
    ("raw", "bad-slot"): "slot",
    ("raw", "bad-state"): "state",
    ("raw", "bad-kind"): "was used as a list",
    ("raw", "bad-text"): "not UTF-8",
    ("raw", "bad-origin"): "needs an origin",
    ("raw", "bad-rows"): "output",
}


def raise_quota(server, *quotas):
    weir("tenant", "set", "acme", *quotas, env=server.admin.environment)


def test_misbehaving_guests_harm_neither_the_server_nor_a_neighbour(server):
    neighbour, posted, done = server.tenant("neighbour"), [], threading.Event()
    neighbour.deploy("balance", BALANCE, parallelism=2).ok()
    lines = (line for _, line in workloads.transactions(10**9, accounts=300))

    def post():
        while not done.wait(0.02):
            posted.append("".join(itertools.islice(lines, 100)))
            neighbour.post("balance", "txns", posted[-1]).ok()

    def misbehave(name, op, **fields):
        """Each has a tenant of its own, so that one's hoard is not held against another."""
        tenant = server.tenant(op, call_time="300ms", batch_output="2MiB", guest_memory="64MiB")
        tenant.deploy("job", guest_job(name)).ok()
        tenant.post("job", "commands", jsonl([{"k": "k", "op": op, "text": "3600000", **fields}])).ok()
        return tenant

    with ThreadPoolExecutor() as pool:
        posting = pool.submit(post)
        try:
            tenants = {harm: misbehave(*harm) for harm in [*STOPPED, *SET_ASIDE]}
            for harm, message in STOPPED.items():
                assert message in failure(tenants[harm], "job"), harm
            for harm, message in SET_ASIDE.items():
                assert message in tenants[harm].rows("job", "dead-letters", 1)[0]["error"], harm

            looker = misbehave("raw", "look-around")
            assert looker.rows("job", "answers", 1)[0]["answer"] == "[] [] 0 folders, socket: false"
            garbler = misbehave("raw", "garbage")
            garbler.post(
                "job", "commands", jsonl({"k": "k", "op": "garbage", "text": str(seed)} for seed in range(90))
            ).ok()
            assert garbler.rows("job", "dead-letters", 20)
            talker = misbehave("probe", "log", n=10**6, text="x")
            talker.post("job", "commands", commands(("echo", 0, "still here"))).ok()
            wait_until(lambda: talker.status("job")["rows_written"] or talker.status("job")["failures"])
            assert len(talker.request("GET", "jobs/job/logs").ok()) <= 1000
        finally:
            done.set()
    posting.result()
    expected = list(workloads.balance(parse("".join(posted))))
    assert_same_rows(neighbour.rows("balance", "balances", len(expected)), expected)
    assert neighbour.status("balance")["failures"] == 0


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("quota", "low", "op"),
    [("state", "1MiB", ("replace-list", 3000, "x" * 100)), ("timers", "10000", ("timers", 3000))],
)
def test_state_and_timers_add_up_over_jobs_and_raising_the_quota_loses_nothing(server, backend, quota, low, op):
    tenant = server.tenant("acme", **{quota: low})
    for job in ["first", "second"]:
        tenant.deploy(job, guest_job("probe", top=f'backend = "{backend}"')).ok()
        tenant.post(job, "commands", commands(op, key="a") + commands(op, ("echo", 0, job), key="b")).ok()
        if job == "first":
            tenant.rows(job, "answers", 1)
            tenant.post(job, "commands", commands(("echo", 0, "unharmed"))).ok()
    assert f"the `{quota}` quota is used up" in failure(tenant, "second")
    raise_quota(server, "state=1GiB", "timers=1000000")
    assert tenant.rows("second", "answers", 1) == [{"key": "b", "answer": "second"}]
    assert len(tenant.rows("first", "answers", 2)) == 2


def test_guest_memory_adds_up_over_jobs(server):
    tenant = server.tenant("acme", guest_memory="3MiB")
    for job in map(str, range(4)):
        tenant.deploy(job, BALANCE).ok()
        tenant.post(job, "txns", payments(1)).ok()
    wait_until(
        lambda: any(
            "`guest-memory` quota is used up" in (job["error"] or "") for job in tenant.request("GET", "jobs").ok()
        )
    )
    raise_quota(server, "guest-memory=1GiB")
    assert [balances(tenant, 1, job) for job in map(str, range(4))] == [[1]] * 4


def test_a_full_disk_refuses_input_and_pauses_output_and_loses_nothing(server):
    tenant = server.tenant("acme", disk="2MiB")
    tenant.deploy("probe", guest_job("probe")).ok()
    tenant.post("probe", "commands", commands(("repeat", 3_000_000, "x"))).ok()
    assert "the `disk` quota is used up" in failure(tenant, "probe")
    assert "`disk` quota" in tenant.post("probe", "commands", commands(("echo", 0, "x" * 3_000_000))).refusal(507)
    raise_quota(server, "disk=1GiB")
    assert [len(row["answer"]) for row in tenant.rows("probe", "answers", 1)] == [3_000_000]


def test_the_log_rate_is_the_tenants_and_says_so(server):
    tenant = server.tenant("acme", log_rate=1)
    tenant.deploy("probe", guest_job("probe")).ok()
    tenant.post("probe", "commands", commands(("log", 500, "\x1b[2J\nforged"))).ok()
    wait_until(lambda: "`log-rate` quota of 1" in log_text(tenant, "probe"))
    shown = weir("logs", "probe", env=tenant.environment).stdout
    assert 10 <= shown.count("[guest] info: forged") < 20 and "\x1b" not in shown


def test_what_is_over_a_quota_from_the_start_is_refused_by_name(server):
    tenant = server.tenant("acme", jobs=1, tasks=2, request_size="1KiB", component_size="1MiB")
    tenant.deploy("balance", BALANCE).ok()
    assert "`jobs` quota of 1" in tenant.deploy("second", BALANCE).refusal(403)
    assert "`tasks` quota is 2" in tenant.deploy("balance", BALANCE, parallelism=3).refusal(400)
    for limit, quota in [
        ('time = "1m"', "call-time"),
        ('memory = "5GiB"', "guest-memory"),
        ('growth = "1GiB"', "batch-output"),
    ]:
        assert f"`{quota}` quota" in tenant.deploy("balance", guest_job("probe", f"limits.{limit}")).refusal(400)
    # A client that sends all of a large body before it reads still gets the reply.
    for body in [payments(*range(100)), b" " * 50_000_000]:
        assert "`request-size` quota of 1KiB" in tenant.post("balance", "txns", body).refusal(413)
    assert "`component-size` quota of 1MiB" in refused("deploy", SAMPLES / "python/balance", env=tenant.environment)
    assert "there is no quota `dsik`" in refused("tenant", "set", "acme", "dsik=1GiB", env=server.admin.environment)


def test_requests_and_readers_are_limited_apart_and_neither_blocks_a_revocation(server):
    tenant, other = server.tenant("acme", requests=1, readers=2), server.tenant("other")
    tenant.deploy("balance", BALANCE).ok()
    greedy = tenant.request("POST", "tokens", {"scope": "full"}).ok()

    def hold(method, route, **headers):
        """A request that stays open."""
        connection = http.client.HTTPConnection(server.address)
        connection.request(
            method, f"/v1/jobs/balance/{route}", None, {"Authorization": f"Bearer {greedy['token']}", **headers}
        )
        return connection

    readers = [(reader := hold("GET", "outputs/balances?follow=true"), reader.getresponse()) for _ in range(2)]
    assert "`readers` quota of 2" in tenant.request("GET", "jobs/balance/outputs/balances").refusal(429)
    tenant.post("balance", "txns", payments(1)).ok()
    assert all(response.readline() for _, response in readers)

    unsent = []

    def is_turned_away():
        unsent.append(hold("POST", "inputs/txns", **{"Content-Length": "10"}))
        return b"`requests` quota of 1" in tenant.request("GET", "jobs").body

    wait_until(is_turned_away)
    other.request("GET", "jobs").ok()
    tenant.request("DELETE", f"tokens/{greedy['id']}").ok()


@pytest.mark.parametrize(("quota", "low"), [("compile-time", "1ms"), ("compile-memory", "1MiB")])
def test_compiling_has_limits_of_its_own(server, quota, low):
    # A custom section of random bytes makes it a component that has never been compiled.
    write("operator.wasm", (SAMPLES / "balance/operator.wasm").read_bytes() + b"\0\x12\x01x" + os.urandom(16))
    write("job.toml", (SAMPLES / "balance/job.toml").read_text())
    tenant = server.tenant("acme", **{quota: low})
    assert f"`{quota}` quota of {low}" in refused("deploy", "--name", "new", env=tenant.environment)
    raise_quota(server, "compile-time=1m", "compile-memory=2GiB")
    weir("deploy", "--name", "new", env=tenant.environment)


def test_sixty_jobs_on_rocksdb_stay_under_one_memory_budget(tmp_path):
    # Each holds about 8 MiB of state, which is seven times the budget in all.
    records = [commands(("set", 0, f"{key:05}" * 200), key=str(key)) for key in range(8000)] + [
        commands("get", key="7")
    ]
    with Server(tmp_path / "data", "--state-memory", "64MiB") as server:
        tenants = [server.tenant(f"tenant-{number}") for number in range(3)]
        resident_mib = []
        for job, tenant in enumerate(tenants * 20):
            tenant.deploy(str(job), guest_job("probe", top='backend = "rocksdb"\nbatch-size = 64')).ok()
            for first in range(0, len(records), 200):
                tenant.post(str(job), "commands", "".join(records[first : first + 200])).ok()
            assert tenant.rows(str(job), "answers", 1)[0]["answer"] == "00007" * 200
            resident_mib.append(server.resident_mib())
        # The budget is full after ten jobs. Each further job may take a little, but not what it stores.
        assert resident_mib[-1] - resident_mib[10] < 50 * 4, resident_mib
