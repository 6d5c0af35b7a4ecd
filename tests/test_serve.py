"""`weir serve`: a job's life, its input and output, and crashes."""

import http.client
import json
import random
import signal
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

import workloads
from harness import BACKENDS, SAMPLES, assert_same_rows, jsonl, parse, payments, refused, wait_until, weir
from served import BALANCE, balances, commands, failure, guest_job, job_of, log_text


def test_the_commands_take_a_job_through_its_life(server):
    token = weir("tenant", "create", "acme", env=server.admin.environment).stdout
    environment = {**server.admin.environment, "WEIR_TOKEN": token}

    def run(*arguments):
        return weir(*arguments, env=environment)

    routes = run("deploy", SAMPLES / "balance/job.toml").stdout
    assert (
        routes == f"POST {server.url}/v1/jobs/balance/inputs/txns\nGET  {server.url}/v1/jobs/balance/outputs/balances\n"
    )
    post = urllib.request.Request(
        routes.split()[1], payments(5, 7).encode(), {"Authorization": f"Bearer {token.strip()}"}
    )
    assert json.load(urllib.request.urlopen(post)) == {"records": 2, "duplicate": False}
    wait_until(lambda: len(run("output", "balance").stdout.splitlines()) == 2)
    cursor = run("output", "balance").stderr.split()[-1]

    assert "no --checkpoint" in refused("savepoint", "balance", "early", "--checkpoint", 1, env=environment)
    run("savepoint", "balance", "early")
    assert "balance is stopped" in run("stop", "balance").stderr
    urllib.request.urlopen(post)
    assert "txns, with 113 B to read" in run("status", "balance").stdout
    assert "stays stopped" in run("rescale", "balance", 3).stderr
    assert "balance is running" in run("start", "balance").stderr
    wait_until(
        lambda: [row["balance"] for row in parse(run("output", "balance", "--cursor", cursor).stdout)] == [17, 24]
    )
    assert json.loads(run("status", "balance", "--json").stdout)["parallelism"] == 3
    assert "version 3 of balance resumed from a checkpoint" in run("rollback", "balance").stderr
    assert run("list").stdout.splitlines()[1].split() == ["balance", "running", "3", "4", "4", "0"]
    assert "info: version 2 has been deployed" in run("logs", "balance").stdout

    run("delete", "balance")
    assert "there is no job `balance`" in refused("status", "balance", env=environment)
    run("deploy", SAMPLES / "balance", "--from-savepoint", "early")
    urllib.request.urlopen(post)
    wait_until(lambda: [row["balance"] for row in parse(run("output", "balance").stdout)] == [17, 24])
    assert "an earlier one of this name" in refused("output", "balance", "--cursor", cursor, env=environment)
    assert "early" in run("savepoints").stdout
    run("savepoints", "--delete", "early")
    assert "20GiB" in run("tenant", "show").stdout


def test_a_read_may_start_near_the_end(tenant):
    def first_recent():
        return parse(tenant.request("GET", "jobs/balance/outputs/balances?recent=true").body.decode())[0]["balance"]

    tenant.deploy("balance", BALANCE).ok()
    tenant.post("balance", "txns", payments(1)).ok()
    assert balances(tenant, 1) == [first_recent()]
    tenant.post("balance", "txns", payments(*[1] * 50_000)).ok()
    balances(tenant, 50_001)
    assert 1 < first_recent() < 25_000


def test_a_cursor_file_has_each_read_go_on_from_the_last(tenant):
    def new_balances():
        done = weir("output", "balance", "--cursor-file", "cursor", env=tenant.environment)
        return [row["balance"] for row in parse(done.stdout)]

    tenant.deploy("balance", BALANCE).ok()
    assert new_balances() == []
    for count, amount, balance in [(1, 5, 5), (2, 7, 12)]:
        tenant.post("balance", "txns", payments(amount)).ok()
        balances(tenant, count)
        assert (new_balances(), new_balances()) == ([balance], [])
    assert "needs a regular file" in refused("output", "balance", "--cursor-file", ".", env=tenant.environment)


@pytest.mark.parametrize("name", sorted(job.parent.name for job in SAMPLES.glob("*/job.toml")))
def test_every_samples_job_file_deploys_as_it_is(tenant, name):
    if name == "daily-weather":
        # Its file is in no order of time, which only an input that ends can afford.
        assert "does not end, so its watermark needs a bound" in refused(
            "deploy", SAMPLES / name, env=tenant.environment
        )
    else:
        weir("deploy", SAMPLES / name, env=tenant.environment)
        wait_until(lambda: tenant.status(name)["phase"] == "running")


def test_a_request_with_a_bad_record_is_refused_whole_with_its_line(tenant):
    tenant.deploy("balance", BALANCE).ok()
    reply = tenant.post("balance", "txns", payments(1) + "\n" + payments("lots", 2))
    assert "line 3: field `amount`: expected a 64-bit whole number" in reply.refusal(400)
    assert reply.json()["line"] == 3
    assert "amount" in tenant.post("balance", "txns", "account,ts\na,0\n", content_type="text/csv").refusal(400)
    assert "the job has `txns`" in tenant.post("balance", "orders", payments(1)).refusal(404)

    for body in [
        "\ufeff" + payments(1).strip(),
        "",
        "\r\n" + payments(2).replace("\n", "\r\n"),
        "\ufeff" + payments(4),
    ]:
        tenant.post("balance", "txns", body).ok()
    for body in ["\ufeffts,amount,account\r\n0,8,a", "account,amount,ts\na,16,0\n"]:
        tenant.post("balance", "txns", body, content_type="text/csv; charset=utf-8").ok()
    assert balances(tenant, 5) == [1, 3, 7, 15, 31]


def test_an_idempotency_key_makes_a_retry_harmless_across_a_crash(server, tenant):
    tenant.deploy("balance", BALANCE).ok()
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda _: tenant.post("balance", "txns", payments(5), idempotency_key="one").ok(), range(8))
    assert sorted(reply["duplicate"] for reply in replies) == [False] + [True] * 7
    server.end()
    server.start()
    assert tenant.post("balance", "txns", payments(5), idempotency_key="one").ok()["duplicate"]
    assert "other records" in tenant.post("balance", "txns", payments(6), idempotency_key="one").refusal(409)
    tenant.post("balance", "txns", payments(5), idempotency_key="two").ok()
    assert balances(tenant, 2) == [5, 10]


def test_a_job_that_is_behind_pushes_back_and_then_catches_up(server):
    tenant = server.tenant("acme", backlog="1KiB")
    tenant.deploy("balance", BALANCE).ok()
    tenant.request("POST", "jobs/balance/stop").ok()
    tenant.post("balance", "txns", payments(*[1] * 50)).ok()
    reply = tenant.post("balance", "txns", payments(1))
    assert "`backlog` quota of 1KiB" in reply.refusal(429) and reply.headers["Retry-After"]
    assert "stopped" in tenant.request("GET", "jobs/balance/state/balance/a").refusal(409)
    tenant.request("POST", "jobs/balance/start").ok()
    assert balances(tenant, 50)[-1] == 50
    tenant.post("balance", "txns", payments(1)).ok()


def test_a_state_query_gives_one_keys_value_or_windows_or_a_tasks_map(tenant):
    tenant.deploy("spend", job_of(SAMPLES / "merchant-spend"), parallelism=3).ok()
    records = [{"account": key, "merchant": "<m>", "amount": 2**53 + 1, "ts": 0} for key in ["a/b ü", ""]]
    tenant.post("spend", "txns", jsonl(records)).ok()
    tenant.rows("spend", tenant.status("spend")["outputs"][0], 2)
    assert tenant.state("spend", "spend", "a%2Fb%20%C3%BC") == {"<m>": 2**53 + 1}
    assert tenant.request("GET", "jobs/spend/state/spend?key=").ok() == {"value": {"<m>": 2**53 + 1}}
    assert tenant.state("spend", "merchant-spend.spend", "nobody") is None
    assert "the job has" in tenant.request("GET", "jobs/spend/state/total/a").refusal(404)

    windowed = SAMPLES.parent / "tests/conformance/rust/windowed/operator.wasm"
    job = f'inputs.readings = {{ time = "ts", disorder = "1h" }}\n[operators.w]\ncomponent = "{windowed}"\nkey = "k"\n'
    tenant.deploy("windows", job + 'window.tumbling = "1s"').ok()
    tenant.post("windows", "readings", jsonl({"k": "a", "ts": 700 * n, "n": n} for n in range(3))).ok()
    wait_until(lambda: tenant.state("windows", "seen", "a") == [[0, 1], [2]])
    tenant.deploy("counts", guest_job("windows", "window.count = 2")).ok()
    tenant.post("counts", "items", jsonl({"k": "a", "n": n} for n in range(5))).ok()
    wait_until(lambda: tenant.state("counts", "buffered", "a") == [[4]])

    tenant.deploy("rules", job_of(SAMPLES / "fraud-rules")).ok()
    tenant.post("rules", "rules", (SAMPLES / "fraud-rules/rules.jsonl").read_text()).ok()
    wait_until(lambda: tenant.request("GET", "jobs/rules/state/limits").ok()["value"])


def test_output_can_be_followed_until_the_token_is_revoked(tenant):
    tenant.deploy("balance", BALANCE).ok()
    reader = tenant.request("POST", "tokens", {"scope": "read"}).ok()
    url = f"{tenant.server.url}/v1/jobs/balance/outputs/balances?follow=true"
    stream = urllib.request.urlopen(urllib.request.Request(url, headers={"Authorization": f"Bearer {reader['token']}"}))
    for amount, balance in [(1, 1), (2, 3)]:
        tenant.post("balance", "txns", payments(amount)).ok()
        assert json.loads(stream.readline())["balance"] == balance
    tenant.request("DELETE", f"tokens/{reader['id']}").ok()
    with pytest.raises(http.client.IncompleteRead):
        stream.read()


def test_retention_removes_input_and_output_and_an_expired_cursor_is_an_error(server):
    tenant = server.tenant("acme", retention="2s")
    tenant.deploy("balance", BALANCE).ok()
    route, folder = "jobs/balance/outputs/balances", next(server.folder.glob("tenants/acme/jobs/*"))
    before = tenant.request("GET", route).headers["Weir-Cursor"]
    tenant.post("balance", "txns", payments(1), idempotency_key="one").ok()
    after = tenant.request("GET", f"{route}?wait=60").headers["Weir-Cursor"]
    wait_until(lambda: not list(folder.glob("outputs/balances/part-*")))
    wait_until(lambda: not any(log.stat().st_size for log in folder.glob("inputs/txns/*.log")))
    server.end()
    server.start()
    assert "`retention` quota" in tenant.request("GET", f"{route}?cursor={before}").refusal(410)
    assert "cursor" in tenant.request("GET", f"{route}?cursor=5").refusal(400)
    assert not tenant.post("balance", "txns", payments(1), idempotency_key="one").ok()["duplicate"]
    assert tenant.request("GET", f"{route}?wait=60&cursor={after}").json()["balance"] == 2


def test_retention_keeps_what_the_job_has_not_read(server):
    tenant = server.tenant("acme", retention="1ms")
    for name in ["balance", "witness"]:
        tenant.deploy(name, BALANCE).ok()
    tenant.request("POST", "jobs/balance/stop").ok()
    for name in ["balance", "witness"]:
        tenant.post(name, "txns", payments(5)).ok()
    wait_until(lambda: len(list(server.folder.glob("tenants/acme/jobs/witness.*/inputs/txns/0*0-1.log"))) == 0)
    tenant.request("POST", "jobs/balance/start").ok()
    wait_until(lambda: tenant.state("balance", "balance", "a") == 5)


def test_dead_letters_are_on_by_default_and_their_count_survives_a_restart(server, tenant):
    tenant.deploy("probe", guest_job("probe")).ok()
    tenant.post("probe", "commands", commands(("echo", 0, "before"), "panic")).ok()
    tenant.post("probe", "commands", commands("fail", ("echo", 0, "after"))).ok()
    letters = tenant.rows("probe", "dead-letters", 2)
    assert [(letter["file"], letter["line"]) for letter in letters] == [("commands", 2), ("commands", 3)]
    assert server.end(signal.SIGTERM) == 0
    server.start()
    assert [row["answer"] for row in tenant.rows("probe", "answers", 2)] == ["before", "after"]
    wait_until(lambda: tenant.status("probe")["phase"] == "running")
    assert [tenant.status("probe")[count] for count in ["records_read", "rows_written", "dead_letters"]] == [4, 2, 2]


def test_a_failing_job_restarts_with_backoff_and_says_why_until_an_upgrade_mends_it(tenant):
    tenant.deploy("raw", guest_job("raw", 'limits.time = "20ms"')).ok()
    tenant.post("raw", "commands", jsonl([{"k": "k", "op": "sleep", "text": "100"}, {"k": "k", "op": "exercise"}])).ok()
    assert "commands:1: operator `guest`: the operator ran past its time limit" in failure(tenant, "raw")
    wait_until(lambda: "the next try is in 1s" in log_text(tenant, "raw"))
    assert "in 250ms" in log_text(tenant, "raw") and "in 500ms" in log_text(tenant, "raw")
    assert tenant.deploy("raw", guest_job("raw")).ok()["job"]["phase"] == "running"
    assert len(tenant.rows("raw", "answers", 1)) == 1


def test_a_torn_write_at_the_end_of_an_input_is_cut_off(server, tenant):
    tenant.deploy("balance", BALANCE).ok()
    tenant.request("POST", "jobs/balance/stop").ok()
    tenant.post("balance", "txns", payments(1)).ok()
    server.end()
    (log,) = server.folder.glob("tenants/acme/jobs/balance.*/inputs/txns/*.log")
    log.write_bytes(log.read_bytes() + log.read_bytes()[:-5])
    server.start()
    assert tenant.status("balance")["phase"] == "stopped"
    tenant.post("balance", "txns", payments(2)).ok()
    tenant.request("POST", "jobs/balance/start").ok()
    assert balances(tenant, 2) == [1, 3]


@pytest.mark.parametrize("backend", BACKENDS)
def test_kills_under_load_and_upgrades_lose_and_repeat_no_acknowledged_record(server, tenant, backend):
    job, chance = f'backend = "{backend}"\n{BALANCE}', random.Random(backend)
    tenant.deploy("balance", job, parallelism=2).ok()
    lines, posted, done = (line for _, line in workloads.transactions(10**9, accounts=300)), [], threading.Event()

    def persistently(request):
        while True:
            try:
                if request().status == 200:
                    return
            except (OSError, http.client.HTTPException):
                time.sleep(0.005)

    def post():
        while not done.is_set():
            posted.append("".join(next(lines) for _ in range(200)))
            persistently(lambda: tenant.post("balance", "txns", posted[-1], idempotency_key=str(len(posted))))

    def upgrade():
        deployment = tenant.deployment(job)
        while not done.wait(0.1):
            persistently(
                lambda: tenant.request("PUT", "jobs/balance", {**deployment, "parallelism": chance.choice([2, 2, 3])})
            )

    with ThreadPoolExecutor() as pool:
        work = [pool.submit(post), pool.submit(upgrade)]
        try:
            for _ in range(20):
                time.sleep(chance.uniform(0.05, 0.6))
                server.end()
                server.start()
        finally:
            done.set()
    assert [task.exception() for task in work] == [None, None]
    expected = list(workloads.balance(parse("".join(posted))))
    assert_same_rows(tenant.rows("balance", "balances", len(expected)), expected)
    assert tenant.status("balance")["records_read"] == len(expected)


def test_one_folder_has_one_server(server):
    assert "another server is using it" in refused("serve", "--data-dir", server.folder, "--listen", "127.0.0.1:0")


def test_retention_applies_to_an_input_that_never_falls_silent(server):
    tenant = server.tenant("acme", retention="2s")
    tenant.deploy("balance", BALANCE).ok()
    tenant.post("balance", "txns", payments(1, account="earliest")).ok()

    def is_gone():
        tenant.post("balance", "txns", payments(1)).ok()
        time.sleep(0.1)
        return not list(server.folder.glob("tenants/acme/jobs/*/inputs/txns/0*0-1.log"))

    wait_until(is_gone)


def test_a_damaged_job_keeps_no_other_from_running(server, tenant):
    for name in ["damaged", "whole"]:
        tenant.deploy(name, BALANCE).ok()
    server.end()
    (record,) = server.folder.glob("tenants/acme/jobs/damaged.*/job.json")
    record.write_text("{")
    server.start()
    assert [job["name"] for job in tenant.request("GET", "jobs").ok()] == ["whole"]
    assert record.exists() and "a job is left out" in server.log.read_text()
