"""Checkpoints and savepoints on a real S3 server, SeaweedFS, which the tests start on loopback."""

import json
import os
import random
import socket
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

import pytest

import served
from harness import (
    BACKENDS,
    SAMPLES,
    append,
    balances,
    finish,
    kill_after_checkpoints,
    parse,
    payments,
    refused,
    start,
    wait_until,
    weir,
    write,
)

BALANCE = ["run", SAMPLES / "balance", "--input", "in.jsonl"]


def free_ports(count):
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in listeners]
    for listener in listeners:
        listener.close()
    return ports


def is_accepted(url, method):
    try:
        return urllib.request.urlopen(urllib.request.Request(url, method=method, data=b""), timeout=10).status == 200
    except (urllib.error.URLError, OSError):
        return False


@pytest.fixture(scope="module")
def endpoint(tmp_path_factory):
    folder = tmp_path_factory.mktemp("s3")
    credentials = [{"accessKey": "weir", "secretKey": "secret"}]
    identities = [{"name": "weir", "credentials": credentials, "actions": ["Admin"]}]
    identities.append({"name": "anonymous", "actions": ["Admin"]})
    write(folder / "s3.json", json.dumps({"identities": identities}))
    names = [f"-{server}.port{kind}" for server in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = free_ports(len(names))
    command = ["weed", "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-dir={folder}", "-volume.max=100"]
    command += ["-master.volumeSizeLimitMB=64", f"-s3.config={folder}/s3.json", "-s3.port.iceberg=0"]
    command += ["-master.telemetry=false", *(f"{name}={port}" for name, port in zip(names, ports, strict=True))]
    with open(folder / "log", "w") as log:
        server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    url = f"http://127.0.0.1:{ports[0]}"
    try:
        wait_until(lambda: server.poll() is not None or is_accepted(f"{url}/jobs", "PUT"))
        assert server.poll() is None, (folder / "log").read_text()[-2000:]
        yield url
    finally:
        server.kill()
        server.wait()


@pytest.fixture
def bucket(endpoint, monkeypatch):
    """A new prefix in the bucket, with the environment set up for it."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    settings = {"ENDPOINT": endpoint, "ALLOW_HTTP": "true", "ACCESS_KEY_ID": "weir", "SECRET_ACCESS_KEY": "secret"}
    for name, value in settings.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    return f"s3://jobs/{random.getrandbits(64):x}"


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_job_survives_a_kill_and_rescales_with_its_checkpoints_on_s3(bucket, backend):
    # Long keys make a file of the state large enough to be uploaded in parts.
    keys = [f"{random.getrandbits(512):x}" for _ in range(100_000)]
    write("in.jsonl", "".join(payments(1, account=key) for key in keys * 2))
    run = [*BALANCE, "-o", "out", "--checkpoint-dir", bucket, "--backend", backend, "--checkpoint-interval", "20ms"]
    assert kill_after_checkpoints(1, *run, "-p", 3, "--batch-size", 1)
    weir(*run, "-p", 1)
    append("in.jsonl", payments(1, account=keys[0]))
    weir(*run, "-p", 1)
    assert sorted(balances()) == [1] * len(keys) + [2] * len(keys) + [3]
    last = parse(weir("checkpoints", bucket, "--json").stdout)[-1]
    assert last["full_bytes"] > 8 << 20


def test_a_savepoint_goes_to_s3_and_starts_a_job_from_there(bucket):
    write("in.jsonl", payments(1))
    weir(*BALANCE, "--checkpoint-dir", f"{bucket}/checkpoints", "--backend", "rocksdb")
    weir("savepoint", f"{bucket}/checkpoints", f"{bucket}/saved")
    append("in.jsonl", payments(2))
    assert parse(weir(*BALANCE, "--from-savepoint", f"{bucket}/saved").stdout) == [{"account": "a", "balance": 3}]


def test_a_second_process_on_s3_fences_the_first(bucket):
    run = ["run", SAMPLES / "balance", "--checkpoint-dir", bucket, "--checkpoint-interval", "10ms", "-o", "out"]
    write("first/in.jsonl", payments(1))
    first = start(*run, "-i", "in.jsonl", "--follow", cwd="first")
    wait_until(lambda: balances("first/out") == [1])
    # Another machine, with a copy of the input and of the output's marker.
    write("second/out/.weir-run", Path("first/out/.weir-run").read_text())
    write("second/in.jsonl", payments(1, 2))
    weir(*run, "-i", "in.jsonl", cwd="second")
    append("first/in.jsonl", payments(2))
    assert "is in use by another running job" in finish(first).stderr
    assert (balances("first/out"), balances("second/out")) == ([1], [3])


def test_a_refused_login_is_named(bucket, monkeypatch):
    write("in.jsonl", payments(1))
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-the-secret")
    message = refused(*BALANCE, "--checkpoint-dir", bucket)
    assert bucket in message and "403" in message and "not-the-secret" not in message


def test_a_served_job_keeps_its_checkpoints_in_a_granted_bucket_and_never_sees_its_address(server, tenant, bucket):
    options = "".join(f'{name.lower()} = "{value}"\n' for name, value in os.environ.items() if name.startswith("AWS_"))
    write("grant.toml", f'url = "{bucket}"\n[options]\n{options}')
    weir("tenant", "grant", "acme", "store", "grant.toml", env=server.admin.environment)
    job = served.BALANCE + 'connection = "store"'
    server.tenant("other").deploy("balance", job).refusal(400)
    tenant.deploy("balance", job).ok()
    tenant.post("balance", "txns", payments(1)).ok()
    assert served.balances(tenant, 1) == [1]
    server.end()
    server.start()
    tenant.post("balance", "txns", payments(2)).ok()
    assert served.balances(tenant, 2) == [1, 3]
    assert not list(server.folder.rglob("checkpoints"))
    assert "cannot move" in tenant.deploy("balance", served.BALANCE).refusal(409)
    assert tenant.request("GET", "tenant").ok()["connections"] == ["store"]

    write("grant.toml", f'url = "s3://no-such-bucket/x"\n[options]\n{options}')
    weir("tenant", "grant", "acme", "store", "grant.toml", env=server.admin.environment)
    told = served.failure(tenant, "balance") + served.log_text(tenant, "balance")
    assert "connection `store`" in told and "127.0.0.1" not in told and "no-such-bucket" not in told
