"""`weir state` and `weir doctor` on a server's jobs, metrics, and structured logs."""

import urllib.error
import urllib.request

import pytest
from prometheus_client.parser import text_string_to_metric_families

from harness import SAMPLES, guest, parse, payments, refused, weir
from served import BALANCE, balances, commands
from server import Client


def paid(server, tenant, *accounts):
    client = server.tenant(tenant)
    client.deploy("balance", BALANCE + "keep = 20").ok()
    client.request("POST", "jobs/balance/inputs/txns", "".join(payments(5, account=key) for key in accounts)).ok()
    balances(client, len(accounts))
    return client


def test_the_commands_work_on_a_live_job_and_on_a_stopped_one(server):
    client = paid(server, "acme", "a", "b/?#")

    def ask(*arguments):
        return parse(weir(*arguments, "--json", env=client.environment).stdout)[-1]

    first = ask("state", "sizes", "balance")["checkpoint"]
    client.request("POST", "jobs/balance/inputs/txns", payments(1)).ok()
    balances(client, 3)
    (change,) = ask("state", "diff", f"balance@{first}", "balance")["states"][0]["examples"]
    assert (change["key"], change["before"], change["after"]) == ("a", "5", "6")
    for action in ("start", "stop"):
        client.request("POST", f"jobs/balance/{action}").ok()
        assert ask("state", "get", "balance", "b/?#")["states"][0]["value"] == 5
        assert ask("state", "sizes", "balance", "--exact")["operators"]["balance"]["states"][0]["keys"] == 2
        assert ask("checkpoints", "balance")["full_bytes"] > 0 and ask("doctor", "balance")["findings"] == []
        lines = weir("state", "export", "balance", env=client.environment).stdout
        assert {line["key"]: line["value"] for line in parse(lines)[1:-1]} == {"a": 6, "b/?#": 5}
    weir("state", "import", "-", "copy", stdin=lines)
    assert "as JOB@N" in refused("state", "diff", "balance", f"balance@{first}", env=client.environment)
    assert "there is no checkpoint 999" in refused("state", "sizes", "balance@999", env=client.environment)


def test_a_damaged_checkpoint_is_reported_without_its_place_on_the_server(server):
    client = paid(server, "acme", "a")
    client.request("POST", "jobs/balance/stop").ok()
    min(server.folder.glob("tenants/acme/jobs/*/**/manifests/*.json")).write_text("{")
    warning = weir("checkpoints", "balance", env=client.environment).stderr
    assert warning.startswith("warning: ") and "manifests" in warning and str(server.folder) not in warning


@pytest.mark.parametrize("route", ["activity", "checkpoints", "doctor", "sizes", "key", "diff", "export", "deployment"])
def test_only_the_tenant_can_look(server, route):
    owner = paid(server, "acme", "a")
    ingest = Client(server, owner.request("POST", "tokens", {"scope": "ingest"}).ok()["token"])
    reply = owner.request("GET", f"jobs/balance/{route}")
    assert reply.status == 200 and str(server.folder).encode() not in reply.body
    for client, status in [(server.tenant("other"), 404), (ingest, 403), (Client(server, "wrong"), 401)]:
        client.request("GET", f"jobs/balance/{route}").refusal(status)


def scrape(client):
    request = urllib.request.Request(
        f"{client.server.url}/metrics", headers={"Authorization": f"Bearer {client.token}"}
    )
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        return [sample for family in text_string_to_metric_families(reply.read().decode()) for sample in family.samples]


def test_metrics_are_those_of_the_callers_tenant(server):
    acme, _ = paid(server, "acme", "a", "b", "c"), paid(server, "other", "z")
    acme.request("GET", "jobs/balance/sizes").ok()
    samples = scrape(acme)
    assert {sample.labels["tenant"] for sample in samples} == {"acme"}
    values = {sample.name: sample.value for sample in samples}
    for name in ("job_records_read_total", "task_records_in_total", "task_rows_out_total", "state_keys"):
        assert values[f"weir_{name}"] == 3
    assert values["weir_job_up"] == 1 and values["weir_task_busy_seconds_total"] > 0
    manual = (SAMPLES.parent / "docs/console.md").read_text()
    assert [name for name in values if f"`{name.removeprefix('weir_')}`" not in manual] == []
    assert {sample.labels["tenant"] for sample in scrape(server.admin)} == {"acme", "other"}
    with pytest.raises(urllib.error.HTTPError, match="401"):
        scrape(Client(server, "wrong"))


def test_a_run_logs_json_lines_when_asked():
    run = ["run", guest("probe"), "--key", "k", "--log-format", "json"]
    lines = parse(weir(*run, "-o", "out", "-v", stdin=commands(("log", 1, 'a "quoted"\nline'))).stderr)
    assert all({"timestamp", "level", "message"} <= line.keys() for line in lines)
    assert [(line["operator"], line["message"]) for line in lines if "operator" in line] == [
        ("main", 'a "quoted"\nline')
    ]
    assert any(line.get("checkpoint") == 1 for line in lines) and lines[-1]["records_read"] == 1
    assert parse(refused(*run, stdin="{"))[-1]["level"] == "ERROR"
