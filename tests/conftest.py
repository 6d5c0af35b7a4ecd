"""Fixtures for the tests of the `weir` binary. `make test` builds it, the samples and the test guests first."""

import pytest

import kafka_broker

pytest.register_assert_rewrite("harness", "kafka_harness")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def kafka():
    """A broker, and Kafka's Java clients of it."""
    with kafka_broker.running() as broker_and_client:
        yield broker_and_client
