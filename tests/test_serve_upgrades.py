"""`weir serve`: replacing a job while it runs."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import workloads
from harness import BACKENDS, ROOT, SAMPLES, assert_same_rows, jsonl, parse, payments, refused, wait_until, weir, write
from served import BALANCE, OFTEN, balances, commands, guest_job, job_of

LANGUAGES = ["python", "typescript", "go", "c"]


@pytest.mark.parametrize("backend", BACKENDS)
def test_upgrades_between_languages_under_load_leave_the_exact_output(tenant, backend):
    folders = [SAMPLES / language / "sessions" for language in LANGUAGES] + [SAMPLES / "sessions"]
    versions = [tenant.deployment(f'backend = "{backend}"\nparallelism = 2\n{job_of(folder)}') for folder in folders]
    tenant.request("PUT", "jobs/sessions", versions[0]).ok()
    lines, posted, done = (line for _, line in workloads.transactions(10**9, accounts=300)), [], threading.Event()

    def post():
        while not done.wait(0.02):
            posted.append("".join(itertools.islice(lines, 200)))
            tenant.post("sessions", "txns", posted[-1]).ok()

    with ThreadPoolExecutor() as pool:
        posting = pool.submit(post)
        try:
            wait_until(lambda: tenant.status("sessions")["rows_written"])
            for version in versions[1:] + versions * 3:
                deployed = tenant.request("PUT", "jobs/sessions", version).ok()
                assert deployed["change"] == "swapped" and deployed["checked_values"] > 100
        finally:
            done.set()
    posting.result()
    tenant.post("sessions", "txns", jsonl([{"account": "last", "amount": 0, "ts": workloads.START + 10**10}])).ok()
    expected = list(workloads.sessions(parse("".join(posted))))
    assert_same_rows(tenant.rows("sessions", "sessions", len(expected)), expected)
    assert tenant.status("sessions")["failures"] == 0


def test_each_language_decodes_every_kind_of_state_that_another_has_stored(tenant):
    def job(language):
        timed = "".join(
            f'inputs.{name} = {{ time = "ts", disorder = "1s" }}\n' for name in ["commands", "samples", "lines"]
        )
        component = ROOT / f"tests/conformance/{language}/keyed/operator.wasm"
        return f'{timed}inputs.rules = {{}}\n[operators.keyed]\ncomponent = "{component}"\nkey = "key"{OFTEN}'

    tenant.deploy("keyed", job("rust")).ok()
    ops = ["set", "add", "push", "put", "fold", "mark", "buffer"]
    sample = {"flag": True, "count": 1, "price": 1.5, "blob": "AP8=", "at": 0, "extra": [None]}
    tenant.post("keyed", "commands", jsonl({"key": "a", "ts": 0, "op": op, "n": 1, "text": "né"} for op in ops)).ok()
    tenant.post("keyed", "samples", jsonl([{"key": "a", "ts": 0, **sample}])).ok()
    tenant.post("keyed", "rules", jsonl([{"name": "high", "limit": 9}])).ok()
    wait_until(lambda: tenant.status("keyed")["records_read"] == 9)
    for language in [*LANGUAGES, "rust"]:
        assert tenant.deploy("keyed", job(language)).ok()["checked_values"] == 11, language


@pytest.mark.parametrize("is_stopped", [False, True])
@pytest.mark.parametrize("backend", BACKENDS)
def test_a_version_that_cannot_read_the_stored_values_is_refused_and_the_old_one_runs_on(tenant, backend, is_stopped):
    top = f'backend = "{backend}"'
    tenant.deploy("profiles", guest_job("profile", top=top)).ok()
    tenant.post("profiles", "signups", '{"k":"a","name":"Ada"}').ok()
    wait_until(lambda: tenant.state("profiles", "profile", "a"))
    tenant.request("POST", f"jobs/profiles/{'stop' if is_stopped else 'start'}").ok()
    refusal = tenant.deploy("profiles", guest_job("profile-renamed", top=top)).refusal(409)
    assert "cannot read what state `guest.profile` holds: missing field `full_name`" in refusal

    status = tenant.request("POST", "jobs/profiles/start").ok()
    assert (len(status["versions"]), status["failures"]) == (1, 0)
    tenant.post("profiles", "signups", '{"k":"b","name":"Bob"}').ok()
    wait_until(lambda: tenant.state("profiles", "profile", "b") == {"name": "Bob"})


def test_a_version_with_other_kinds_keys_or_inputs_is_refused_until_it_gives_them_up(tenant):
    tenant.deploy("job", guest_job("probe")).ok()
    tenant.post("job", "commands", commands(("set", 0, "kept"))).ok()
    wait_until(lambda: tenant.state("job", "value", "k"))
    assert "was value<text>, and is now value<bytes>" in tenant.deploy("job", guest_job("raw")).refusal(409)
    assert "keyed by `k`" in tenant.deploy("job", guest_job("probe").replace('"k"', '"op"')).refusal(409)
    assert "job.toml:4:7: " in tenant.request(
        "PUT", "jobs/job", {"job": guest_job("probe").replace('"k"', "k"), "components": {}}
    ).refusal(400)
    assert tenant.state("job", "value", "k") == "kept"

    tenant.request("POST", "jobs/job/stop").ok()
    tenant.post("job", "commands", commands("get")).ok()
    assert "records that the new version would never read" in tenant.deploy("job", guest_job("profile")).refusal(409)
    tenant.deploy("job", guest_job("profile"), drop_state=["commands", "guest.value"]).ok()
    assert list(tenant.request("POST", "jobs/job/start").ok()["inputs"]) == ["signups"]


def test_a_dry_run_shows_how_the_output_would_differ_and_changes_nothing(tenant):
    weir("new", ".", "--lang", "c")
    source = (SAMPLES / "c/balance/main.c").read_text()
    weir("deploy", "--name", "balance", env=tenant.environment)
    tenant.post("balance", "txns", payments(5, 200)).ok()
    assert balances(tenant, 2) == [5, 205]
    same = weir("deploy", "--name", "balance", "--dry-run", env=tenant.environment)
    assert same.stdout == "rehearsed on 2 recent records\nbalances: the same 2 rows\n"

    write("main.c", source.replace("txn.amount", "(txn.amount > 100 ? 100 : txn.amount)"))
    report = weir("deploy", "--name", "balance", "--dry-run", env=tenant.environment).stdout
    old, new = (parse(line[4:])[0]["balance"] for line in report.splitlines()[2:])
    assert "balances: 2 rows now (-), 2 rows then (+)" in report and old - new == 100

    write("main.c", source.replace("txn.amount", "({ for (volatile int spin = 1; spin;) {} 0; })"))
    write("job.toml", (SAMPLES / "balance/job.toml").read_text() + 'limits.time = "20ms"')
    assert "the new version failed" in refused("deploy", "--name", "balance", "--dry-run", env=tenant.environment)
    tenant.post("balance", "txns", payments(200)).ok()
    assert balances(tenant, 3) == [5, 205, 405] and len(tenant.status("balance")["versions"]) == 1
    assert tenant.request("GET", "savepoints").ok() == []


def test_a_change_of_backend_or_parallelism_keeps_the_state_and_a_rescale_outlasts_a_deploy(tenant):
    tenant.deploy("balance", BALANCE).ok()
    changes = [
        lambda: tenant.request("POST", "jobs/balance/rescale", {"parallelism": 3}),
        lambda: tenant.deploy("balance", f'backend = "rocksdb"\n{BALANCE}'),
        lambda: tenant.request("POST", "jobs/balance/rollback", {"version": 1}),
    ]
    for change, parallelism in zip(changes, [3, 3, 3], strict=True):
        tenant.post("balance", "txns", payments(1)).ok()
        deployed = change().ok()
        assert (deployed["change"], deployed["job"]["parallelism"]) == ("restarted", parallelism)
    assert balances(tenant, 3) == [1, 2, 3]
    assert tenant.request("POST", "jobs/balance/rollback", {"version": 1}).ok()["job"]["parallelism"] == 1
    assert "1 to 5 are kept" in tenant.request("POST", "jobs/balance/rollback", {"version": 9}).refusal(409)


RENAMED = BALANCE.replace("[inputs.txns]", "[inputs.pay]").replace(
    'key = "account"', 'key = "account"\ninputs.txns.from = "pay"'
)


def test_an_input_that_was_given_up_comes_back_without_its_records(server, tenant):
    tenant.deploy("balance", BALANCE).ok()
    tenant.post("balance", "txns", payments(100)).ok()
    assert balances(tenant, 1) == [100]
    tenant.deploy("balance", RENAMED, drop_state=["txns"]).ok()
    tenant.post("balance", "pay", payments(10)).ok()
    assert balances(tenant, 2) == [100, 110]
    server.end()
    server.start()
    tenant.request("POST", "jobs/balance/rollback", {"drop_state": ["pay"]}).ok()
    tenant.post("balance", "txns", payments(1)).ok()
    assert balances(tenant, 3) == [100, 110, 111]


def test_a_record_that_races_the_removal_of_its_input_is_read_or_refused(tenant):
    renamed = tenant.deployment(RENAMED)
    for job in map(str, range(25)):
        tenant.deploy(job, BALANCE).ok()
        with ThreadPoolExecutor() as pool:
            upgrade = pool.submit(tenant.request, "PUT", f"jobs/{job}", renamed)
            time.sleep(int(job) / 1000)
            is_taken = tenant.post(job, "txns", payments(1)).status == 200
        assert is_taken != (upgrade.result().status == 200)
        if is_taken:
            assert balances(tenant, 1, job) == [1]
            tenant.post(job, "txns", payments(1)).ok()


def test_acknowledged_records_are_checked_even_if_the_old_version_no_longer_loads(server, tenant):
    tenant.deploy("balance", BALANCE, parallelism=2).ok()
    tenant.request("POST", "jobs/balance/stop").ok()
    tenant.post("balance", "txns", payments(1), idempotency_key="one").ok()
    weir("tenant", "set", "acme", "tasks=1", env=server.admin.environment)
    wait_until(lambda: tenant.status("balance")["error"])
    assert "would never read" in tenant.deploy("balance", RENAMED, parallelism=1).refusal(409)
    by_user = BALANCE.replace('"account"', '"user"')
    assert "cannot decode: txns:1: field `user`" in tenant.deploy("balance", by_user, parallelism=1).refusal(409)

    tenant.deploy("balance", by_user, parallelism=1, drop_state=["txns"]).ok()
    assert tenant.post("balance", "txns", payments(1), idempotency_key="one").ok() == {"records": 1, "duplicate": True}
    tenant.request("POST", "jobs/balance/start").ok()
    assert tenant.rows("balance", "dead-letters", 1)[0]["field"] == "user"


def test_a_dry_run_on_a_copy_of_the_state_takes_nothing_from_the_live_jobs(server):
    tenant = server.tenant("acme", state="8MiB")
    tenant.deploy("probe", guest_job("probe")).ok()
    for key in range(5):
        tenant.post("probe", "commands", commands(("set", 0, "x" * 1_000_000), ("echo", 0, "x"), key=str(key))).ok()
        tenant.rows("probe", "answers", key + 1)
    tenant.post("probe", "commands", commands("get", key="0")).ok()
    rehearsal = tenant.request("PUT", "jobs/probe?dry_run=true", tenant.deployment(guest_job("probe"))).ok()[
        "rehearsal"
    ]
    assert (rehearsal["old_error"], rehearsal["new_error"], rehearsal["outputs"]["answers"]["differences"]) == (
        None,
        None,
        [],
    )
    assert 1 <= rehearsal["records"] < 11 and tenant.status("probe")["failures"] == 0


def test_a_dry_run_says_when_it_has_compared_nothing(tenant):
    dry_run = ["deploy", SAMPLES / "dedup", "--dry-run"]
    weir(*dry_run[:2], env=tenant.environment)
    assert "no output has been compared" in weir(*dry_run, env=tenant.environment).stderr
    tenant.post("dedup", "txns", (SAMPLES / "dedup/txns.jsonl").read_text()).ok()
    assert "the same 10 rows" in weir(*dry_run, env=tenant.environment).stdout
