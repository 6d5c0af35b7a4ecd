"""Fixtures for the tests of the `weir` binary. `make test` builds it, the samples and the test guests first."""

import os
from pathlib import Path

import pytest

import kafka_broker
from server import Server

pytest.register_assert_rewrite("harness", "kafka_harness", "served")

# Otherwise each new project would fetch a compiler of its own.
os.environ.setdefault("WEIR_TOOLCHAINS", str(Path(__file__).resolve().parent.parent / "target/toolchains"))


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def kafka():
    """A broker, and Kafka's Java clients of it."""
    with kafka_broker.running() as broker_and_client:
        yield broker_and_client


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path / "data") as running:
        yield running


@pytest.fixture
def tenant(server):
    return server.tenant("acme")
