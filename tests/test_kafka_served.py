"""Kafka through a connection that a server's admin has granted."""

import json

import served
from harness import wait_until
from kafka_broker import USER
from kafka_harness import BALANCE, Topic


def job_between(txns, out, connection="main"):
    return f"""
        inputs.txns.kafka = {{ connection = "{connection}", topic = "{txns}" }}
        outputs.balances.kafka = {{ connection = "{connection}", topic = "{out}" }}
        operators.balance = {{ component = "{BALANCE}", key = "account" }}
        connections.main.url = "kafka://ignored-on-a-server"
        {served.OFTEN}"""


def grant(server, broker, **changes):
    options = {
        "security.protocol": "sasl_ssl",
        "ssl.ca.location": str(broker.certificate),
        "sasl.mechanism": "SCRAM-SHA-256",
        "sasl.username": USER,
        "sasl.password": broker.password,
    }
    body = {"url": f"kafka://{broker.secure_address}", "options": options | changes}
    return server.admin.request("PUT", "tenants/acme/connections/main", body)


def assert_private(tenant, broker, *jobs):
    told = "".join(json.dumps(tenant.status(job)) + served.log_text(tenant, job) for job in jobs)
    assert "connection `main`" in told
    for secret in ("127.0.0.1", broker.password, str(broker.folder), "SCRAM"):
        assert secret not in told


def test_a_served_job_names_a_granted_connection_and_never_sees_its_address_or_login(kafka, server, tenant):
    broker, txns, out = kafka[0], Topic(kafka), Topic(kafka)
    job = job_between(txns.name, out.name)
    assert "is weir's to set" in grant(server, broker, acks="0").refusal(400)
    grant(server, broker).ok()
    assert "the tenant has none" in server.tenant("other").deploy("balance", job).refusal(400)
    for url in (txns.url, "kafka:///txns?connection=main&security.protocol=plaintext"):
        addressed = f'inputs.txns.path = "{url}"\noperators.b = {{ component = "{BALANCE}", key = "account" }}'
        assert "cannot give an address" in tenant.deploy("balance", addressed).refusal(400)

    tenant.deploy("balance", job).ok()
    txns.pay(1)
    out.expect([1])
    assert tenant.deploy("balance", job + "\n").ok()["change"] == "swapped"
    txns.pay(2)
    out.expect([1, 3])
    server.end()
    server.start()
    txns.pay(3)
    out.expect([1, 3, 6])
    tenant.request("GET", "jobs/balance/outputs/balances").refusal(404)

    tenant.deploy("lost", job_between("missing", out.name)).ok()
    assert served.failure(tenant, "lost") == "topic `missing` at connection `main`: there is no such topic"
    grant(server, broker, **{"sasl.password": "wrong"}).ok()
    assert served.failure(tenant, "balance").endswith("at connection `main`: the login was refused")
    assert_private(tenant, broker, "balance", "lost")


def test_an_outage_shows_in_the_status_of_jobs_that_are_running_or_starting(kafka, server, tenant):
    broker, txns, first, second = kafka[0], Topic(kafka), Topic(kafka), Topic(kafka)
    grant(server, broker).ok()
    tenant.deploy("running", job_between(txns.name, first.name)).ok()
    txns.pay(1)
    first.expect([1])
    broker.kill()
    try:
        tenant.deploy("starting", job_between(txns.name, second.name)).ok()
        trouble = f"topic `{txns.name}` at connection `main`: a broker cannot be reached"
        wait_until(lambda: all(trouble in tenant.status(job)["troubles"] for job in ("running", "starting")))
        assert_private(tenant, broker, "running", "starting")
    finally:
        broker.start()
    txns.pay(2)
    for job, out in (("running", first), ("starting", second)):
        out.expect([1, 3])
        wait_until(lambda job=job: not tenant.status(job)["troubles"])
        assert tenant.status(job)["failures"] == 0
