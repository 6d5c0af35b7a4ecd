"""Kafka at both ends of a job on Flink."""

import json
from pathlib import Path

import pytest

import workloads
from flink_cluster import Refused
from harness import SAMPLES, append, assert_same_rows, committed, jsonl, wait_until, weir, write
from jobs import OFTEN, await_checkpoint, await_read, run
from kafka_harness import Topic, secure_job_file

SAVEPOINTS = Path("savepoints")
SELDOM = ["--checkpoint-interval", "1h"]


def test_offsets_carry_over_from_weir_run_and_output_is_exact_through_a_kill_and_a_rescale(cluster, kafka):
    txns, out = Topic(kafka, partitions=4), Topic(kafka, partitions=2)
    lines, sent = list(workloads.transactions(10_000, accounts=200)), []

    def send():
        new = lines[len(sent) : len(sent) + 2000]
        txns.send({"partition": account % 4, "value": line} for account, line in new)
        sent.extend(json.loads(line) for _, line in new)

    def expect():
        wait_until(lambda: len(out.rows()) >= len(sent))
        assert_same_rows(out.rows(), workloads.balance(sent))

    job_flags = [SAMPLES / "balance", "--output", out.url]
    send()
    weir("run", *job_flags, "--input", f"{txns.url}?until=end", "--no-drain", "--checkpoint-dir", "local")
    weir("savepoint", "local", "saved")

    send()
    job_flags += ["--input", f"{txns.url}?group=g&discovery-interval=200ms", "--checkpoint-dir", "state", *OFTEN]
    job = run(cluster, *job_flags, "--from-savepoint", "saved", parallelism=3)
    await_read(job, 2000)
    await_checkpoint(job)
    send()
    cluster.replace_task_manager(1)
    job.until(lambda: job.get("/checkpoints")["counts"]["restored"], "it was restored")
    send()
    expect()
    savepoint = job.stop(SAVEPOINTS)

    txns.ask("grow", partitions=5)
    job = run(cluster, *job_flags, parallelism=2, savepoint=savepoint)
    send()
    await_read(job, 2000)
    txns.ask("grow", partitions=6)
    for partition in (4, 5):
        sent.append({"account": f"new-{partition}", "amount": 1, "ts": 0})
        txns.send([{"partition": partition, "value": json.dumps(sent[-1])}])
    expect()
    wait_until(lambda: sum(txns.ask("group", group="g")) == len(sent))
    job.stop(SAVEPOINTS)
    expect()
    assert all(message["key"] == json.loads(message["value"])["account"] for message in out.messages())


def test_a_broadcast_topic_is_read_first_and_a_bad_message_is_set_aside_with_its_offset(cluster, kafka):
    sample, rules, txns = SAMPLES / "fraud-rules", Topic(kafka), Topic(kafka, partitions=2)
    rules.send({"value": line} for line in (sample / "rules.jsonl").read_text().splitlines())
    txns.send({"partition": 0, "value": line} for line in (sample / "txns.jsonl").read_text().splitlines())
    txns.send([{"partition": 1, "value": "{broken"}])
    inputs = ["--input", f"rules={rules.url}", "--input", f"txns={txns.url}?until=end"]
    run(cluster, sample, *inputs, "--output", "out", "--dead-letter", "dead").finish()
    assert_same_rows(committed(), map(json.loads, (sample / "expected.jsonl").read_text().splitlines()))
    assert [(row["topic"], row["partition"], row["offset"]) for row in committed("dead")] == [(txns.name, 1, 0)]


def test_both_ends_log_in_over_tls_and_the_password_is_in_no_log(cluster, kafka):
    broker, txns, out = kafka[0], Topic(kafka), Topic(kafka)
    txns.pay(1, 2)
    write("secret", broker.password)
    run(cluster, secure_job_file(txns, out, "file:secret", broker.certificate)).finish()
    out.expect([1, 3])
    kept = [*(cluster.folder / "log").iterdir(), *Path(".weir").rglob("*")]
    assert not [file for file in kept if file.is_file() and broker.password.encode() in file.read_bytes()]


def test_a_missing_topic_is_refused_before_the_job_is_submitted(cluster, kafka):
    with pytest.raises(Refused, match="topic `missing`"):
        run(cluster, SAMPLES / "balance", "--input", kafka[0].url("missing"))


def test_a_row_of_over_a_mebibyte_reaches_a_topic_that_takes_it(cluster, kafka):
    out = Topic(kafka, **{"max.message.bytes": 8 << 20})
    late = {"properties": {"net": "a", "time": 10**12}, "padding": "x" * (2 << 20)}
    quakes = write("quakes.jsonl", jsonl([{"properties": {"net": "a", "time": 10**12 + 10**9}}, late]))
    outputs = ["--output", "counts=out", "--output", f"late={out.url}"]
    run(cluster, SAMPLES / "quake-counts", "--input", quakes, *outputs).finish()
    wait_until(out.rows)
    assert out.rows() == [late]


def test_a_broadcast_topic_starts_where_it_ended_at_submission_even_after_a_failover(cluster, kafka):
    rules = Topic(kafka)
    rules.send([{"value": json.dumps({"rule": "old", "merchant": "m", "limit": 0})}])
    inputs = ["--input", f"rules={rules.url}?start=latest", "--input", f"txns={write('txns.jsonl', '')}", "--follow"]
    # With no checkpoint, the tasks have no saved offsets when they start again.
    job = run(cluster, SAMPLES / "fraud-rules", *inputs, "--output", "out", *SELDOM, parallelism=3)
    rules.send([{"value": json.dumps({"rule": "new", "merchant": "m", "limit": 0})}])
    job.until(lambda: job.metric("weir.recordsIn") == 3, "each task had the new rule")
    cluster.replace_task_manager(1)
    job.until(job.failures, "it failed over")
    append("txns.jsonl", jsonl([{"id": 1, "account": "a", "merchant": "m", "amount": 1, "ts": 0}]))
    job.until(lambda: job.metric("weir.recordsIn") == 4, "each task had it again")
    job.stop(SAVEPOINTS)
    assert committed() == [{"rule": "new", "account": "a", "id": 1}]
