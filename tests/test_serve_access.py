"""`weir serve`: who may do what, and what a job can reach."""

import json
import re
import shutil
import stat
import subprocess
import urllib.request
from pathlib import Path

import pytest

from harness import SAMPLES, append, payments, refused, wait_until, weir, write
from served import BALANCE, balances, failure
from server import Client, Server


def operations(server):
    """Each route of the OpenAPI description, with the names of things that tenant `acme` has."""
    description = json.load(urllib.request.urlopen(f"{server.url}/v1/openapi.json"))
    names = {"job": "balance", "input": "txns", "output": "balances", "state": "balance", "tenant": "acme"}
    routes = [
        (method.upper(), re.sub(r"\{(\w+)\}", lambda name: names.get(name[1], "a"), path).removeprefix("/v1/"))
        for path, methods in description["paths"].items()
        for method in methods
    ]
    assert len(routes) > 25
    return routes


def test_every_route_needs_a_token(server):
    for method, route in operations(server):
        for token in ["", "weir_" + "0" * 64]:
            Client(server, token).request(method, route).refusal(401)


def test_another_tenants_job_looks_as_if_it_did_not_exist(server, tenant):
    other = server.tenant("other")
    routes = [(method, route) for method, route in operations(server) if route.startswith("jobs/")]
    before = [(reply.status, reply.body) for reply in (other.request(*route) for route in routes)]
    digest = tenant.deploy("balance", BALANCE).ok()["job"]["versions"][0]["components"].popitem()[1]
    assert [(reply.status, reply.body) for reply in (other.request(*route) for route in routes)] == before
    assert {status for status, _ in before} == {400, 404}
    assert other.request("GET", "jobs").ok() == []
    assert "only the admin" in other.request("GET", "jobs/balance", weir_tenant="acme").refusal(403)

    # Nor does knowing a digest give a tenant the component.
    other.request("GET", f"components/{digest}").refusal(404)
    assert "has been uploaded" in other.request("PUT", "jobs/balance", tenant.deployment(BALANCE)).refusal(400)
    assert server.admin.request("GET", "jobs/balance", weir_tenant="acme").ok()["name"] == "balance"


def test_a_token_allows_only_its_scope_and_only_until_it_is_revoked(server, tenant):
    tenant.deploy("balance", BALANCE).ok()

    def allowed(client):
        return {route for route in operations(server) if client.request(*route).status != 403}

    ingest, read = (
        Client(server, weir("token", "create", flag, env=tenant.environment).stdout.strip())
        for flag in ["--ingest-only", "--read-only"]
    )
    assert allowed(ingest) == {("POST", "jobs/balance/inputs/txns")}
    assert {method for method, _ in allowed(read)} == {"GET"} and ("GET", "tokens") not in allowed(read)
    for method, route in operations(server):
        if route.startswith("tenants"):
            tenant.request(method, route).refusal(403)

    listed = weir("token", "list", env=tenant.environment).stdout
    weir("token", "revoke", re.search(r"(\w+) +ingest", listed)[1], env=tenant.environment)
    server.end()
    server.start()
    ingest.post("balance", "txns", payments(1)).refusal(401)
    read.status("balance")


def test_no_token_is_stored_or_logged_but_the_admins_own_file(server, tenant):
    tenant.deploy("balance", BALANCE).ok()
    files = [path for path in [*server.folder.rglob("*"), server.log] if path.is_file()]
    assert [path.name for path in files if b"weir_" + tenant.token[5:].encode() in path.read_bytes()] == []
    assert [path.name for path in files if server.admin.token.encode() in path.read_bytes()] == ["admin-token"]
    assert [stat.S_IMODE((server.folder / name).stat().st_mode) for name in ["admin-token", "tenants"]] == [
        0o600,
        0o700,
    ]

    server.end()
    server.flags.append("--new-admin-token")
    server.start()
    server.admin.request("GET", "tenants").refusal(401)
    Client(server, (server.folder / "admin-token").read_text().strip()).request("GET", "tenants").ok()


def test_a_deleted_tenant_leaves_nothing(server, tenant):
    tenant.deploy("balance", BALANCE).ok()
    assert "still has jobs" in refused("tenant", "delete", "acme", env=server.admin.environment)
    tenant.request("DELETE", "jobs/balance").ok()
    weir("tenant", "delete", "acme", env=server.admin.environment)
    server.tenant("acme")
    tenant.request("GET", "jobs").refusal(401)
    assert sorted(path.name for path in (server.folder / "tenants").rglob("*")) == ["acme", "files", "tenant.json"]


@pytest.mark.parametrize("name", ["..", "a%2Fb", ".hidden", "A", "x" * 65])
def test_a_name_that_is_not_plain_is_refused(server, tenant, name):
    server.admin.request("POST", "tenants", {"name": name}).refusal(400)
    tenant.deploy(name, BALANCE).refusal(400)
    tenant.deploy("balance", BALANCE).ok()
    tenant.request("POST", "jobs/balance/savepoints", {"name": name}).refusal(400)
    tenant.request("DELETE", f"savepoints/{name}").refusal(400)
    tenant.deploy("other", BALANCE, from_savepoint=name).refusal(400)


def test_an_address_beyond_loopback_needs_tls():
    assert "needs TLS" in refused("serve", "--data-dir", "data", "--listen", "0.0.0.0:0")


def test_tls_serves_a_client_that_trusts_its_certificate(tmp_path):
    subject = ["-subj", "/CN=weir", "-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    make = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", *subject]
    subprocess.run([*make, "-keyout", "key.pem", "-out", "cert.pem"], check=True, capture_output=True)
    with Server(tmp_path / "data", "--tls-cert", "cert.pem", "--tls-key", "key.pem") as server:
        assert server.url.startswith("https://")
        environment = {**server.admin.environment, "NO_PROXY": "127.0.0.1"}
        assert weir("tenant", "create", "acme", "--ca-cert", "cert.pem", env=environment).stdout.startswith("weir_")
        assert "certificate" in refused("tenant", "list", env=environment)


def test_the_paths_of_a_job_file_reach_nothing(server, tenant):
    secret = write("secret.jsonl", payments(1000)).resolve()
    here = Path.cwd()
    job = (
        BALANCE.replace('"txns.jsonl"', f'"{secret}"')
        + f'dir = "{here}/state"\n[outputs.balances]\npath = "{here}/out"'
    )
    tenant.deploy("balance", f'dead-letter = "{here}/dead"\n{job}').ok()
    tenant.post("balance", "txns", payments(1)).ok()
    assert balances(tenant, 1) == [1]
    assert sorted(path.name for path in here.iterdir()) == ["data", "data.log", "secret.jsonl"]

    unsent = {"job": BALANCE, "components": {}}
    assert "gives no digest" in tenant.request("PUT", "jobs/other", unsent).refusal(400)
    assert "cannot give an address" in tenant.deploy("other", BALANCE + 'dir = "s3://bucket/x"').refusal(400)
    assert "no such bucket has been granted" in tenant.deploy("other", BALANCE + 'connection = "b"').refusal(400)


def test_a_job_reads_files_only_within_its_tenants_folder(server, tenant):
    files, secret = server.folder / "tenants/acme/files", write("outside/secret.jsonl", payments(1000)).resolve()
    write(files / "in/1.jsonl", payments(1))
    (files / "link").symlink_to(secret.parent)
    (files / "up").symlink_to("..")
    for path in ["../tenant.json", "in/../../tenant.json", str(secret), "link", "link/secret.jsonl", "up/tenant.json"]:
        assert "outside" in tenant.deploy("balance", BALANCE, files={"txns": path}).refusal(400), path

    write("job.toml", BALANCE)
    assert "POST" not in weir("deploy", "--name", "balance", "--tenant-input", "txns=in", env=tenant.environment).stdout
    append(files / "in/1.jsonl", payments(2))
    assert balances(tenant, 2) == [1, 3]
    (files / "in/2.jsonl").symlink_to(secret)
    error = failure(tenant, "balance")
    assert error.startswith("in/2.jsonl: ") and str(server.folder) not in error
    (files / "in/2.jsonl").unlink()
    write(files / "in/3.jsonl", payments(4))
    assert balances(tenant, 3) == [1, 3, 7]


def test_only_a_built_component_of_its_own_digest_is_taken(tenant):
    assert "digest" in tenant.request("PUT", f"components/{'0' * 64}", b"other").refusal(400)
    shutil.copy(SAMPLES / "balance/job.toml", ".")
    for content, message in [
        ("fn main() {}", "not a WebAssembly component"),
        ((SAMPLES / "balance/operator.wasm").read_bytes()[:5000], "does not compile"),
    ]:
        write("operator.wasm", content)
        assert message in refused("deploy", "--name", "bad", env=tenant.environment)
    wait_until(lambda: tenant.request("GET", "jobs").ok() == [])
