"""Exactly once through kills, outages and rescales, as Kafka's Java consumer reads it."""

import json
import random
import shutil
import time
from collections import defaultdict
from pathlib import Path

import pytest

import workloads
from harness import BACKENDS, refused, wait_until, weir, write
from kafka_harness import BALANCE, Topic, balance, job_file, running

SHORT_TRANSACTIONS = "transaction.timeout.ms=3000"


class Pipeline:
    """The running balance from one topic to another, over seeded transactions."""

    def __init__(self, kafka, query=""):
        self.txns, self.out, self.query = Topic(kafka, partitions=4), Topic(kafka, partitions=3), query
        self.source, self.sent = workloads.transactions(10**7, accounts=300), []

    def feed(self, count):
        lines = [next(self.source) for _ in range(count)]
        self.sent += [json.loads(line) for _, line in lines]
        self.txns.send({"partition": account % 4, "value": line} for account, line in lines)

    def command(self, *more, until=""):
        return balance(f"{self.txns.url}?{until}", "--output", f"{self.out.url}?{self.query}", *more)

    def written(self):
        """All that has been sent to the output, committed or not."""
        return len(self.out.messages(isolation="read_uncommitted"))

    def finish(self, *more):
        """Runs the job to the end of its input, and checks each account's balances, and their order."""
        weir(*self.command(*more, until="until=end"))
        wait_until(lambda: len(self.out.messages()) >= len(self.sent))
        assert by_account(self.out.rows()) == by_account(workloads.balance(self.sent))


def by_account(rows):
    balances = defaultdict(list)
    for row in rows:
        balances[row["account"]].append(row["balance"])
    return balances


def manifests():
    entries = (json.loads(path.read_text())["entry"] for path in sorted(Path("state/manifests").glob("*.json")))
    return [entry["checkpoint"] for entry in entries if "checkpoint" in entry]


def leave_output_pending(pipeline):
    """Has a job stop between a checkpoint and its commit, by way of a topic that refuses every message."""
    pipeline.out.ask("configure", config={"max.message.bytes": 10})
    wait_until(lambda: pipeline.out.ask("setting", name="max.message.bytes") == "10")
    assert "a message is too large" in refused(*pipeline.command(until="until=end"))
    assert manifests()[-1]["attachments"]
    pipeline.out.ask("configure", config={"max.message.bytes": 1 << 20})
    wait_until(lambda: pipeline.out.ask("setting", name="max.message.bytes") != "10")


def test_fifty_kills_at_random_moments_with_rescales_lose_and_repeat_nothing(kafka):
    pipeline, dice = Pipeline(kafka), random.Random(8)
    for kill in range(50):
        pipeline.feed(3000)
        shape = ["--parallelism", dice.choice([1, 2, 7]), "--backend", dice.choice(BACKENDS)]
        with running(*pipeline.command(*shape, "--checkpoint-interval", "1ms", "--batch-size", 64)) as job:
            # One in five is killed while it recovers, and the others at their work.
            if kill % 5:
                job.until(lambda: "checkpoint " in job.log())
            time.sleep(dice.uniform(0, 0.3 if kill % 5 else 0.8))
            assert job.process.poll() is None, job.log()
    pipeline.finish()
    assert pipeline.written() > len(pipeline.sent), "no kill came in the middle of a transaction"


def test_a_broker_restart_is_reported_and_ridden_out(kafka):
    broker, pipeline = kafka[0], Pipeline(kafka, SHORT_TRANSACTIONS)
    pipeline.feed(60_000)
    with running(*pipeline.command("--checkpoint-interval", "1ms", "--batch-size", 16)) as job:
        job.says("checkpoint ", 2)
        broker.kill()
        try:
            job.says("a broker cannot be reached")
            # The outage is longer than the transaction timeout.
            time.sleep(4)
        finally:
            broker.start()
        pipeline.feed(1000)
        job.says("works again")
        job.until(lambda: len(pipeline.out.messages()) >= len(pipeline.sent))
        job.stop()
    pipeline.finish()


@pytest.mark.parametrize("ending", ["killed", "woken"])
def test_a_transaction_that_the_broker_times_out_is_sent_again(kafka, ending):
    pipeline = Pipeline(kafka, f"{SHORT_TRANSACTIONS}&queue.buffering.max.messages=10")
    pipeline.feed(3000)
    with running(*pipeline.command("--checkpoint-interval", "1s")) as job:
        job.until(pipeline.written)
        with job.paused():
            if ending == "killed":
                job.process.kill()
            time.sleep(4)
            aborted = pipeline.written() - len(pipeline.out.messages())
        if ending == "woken":
            job.until(lambda: len(pipeline.out.messages()) >= len(pipeline.sent))
    pipeline.query = ""
    pipeline.finish()
    assert aborted > 0, "no transaction was open"


def test_output_that_outlasts_a_transaction_is_published_in_several(kafka):
    pipeline = Pipeline(kafka, "transaction.timeout.ms=2000&queue.buffering.max.messages=100")
    pipeline.feed(30_000)
    with running(*pipeline.command("--checkpoint-interval", "1h", until="until=end")) as job:
        job.until(pipeline.out.messages)
    assert len(pipeline.out.messages()) < len(pipeline.sent)
    pipeline.query = ""
    pipeline.finish("--parallelism", 3)


def test_a_crash_between_checkpoint_and_commit_loses_nothing_and_allows_no_savepoint(kafka):
    pipeline = Pipeline(kafka)
    pipeline.feed(500)
    leave_output_pending(pipeline)
    assert "that Kafka lacks" in refused("savepoint", "state", "saved")
    assert "rows pending" in refused(
        *balance(pipeline.txns.url, "--output", f"{pipeline.out.url}?delivery=at-least-once")
    )
    pipeline.finish()

    weir("savepoint", "state", "saved")
    shutil.rmtree("state")
    pipeline.feed(500)
    pipeline.finish("--from-savepoint", "saved", "--parallelism", 5)


def test_another_producers_open_transaction_does_not_hide_the_marker(kafka):
    pipeline = Pipeline(kafka)
    progress = f"weir-progress.{pipeline.out.name}"
    pipeline.feed(100)
    pipeline.finish()
    with running(*pipeline.command("--checkpoint-interval", "50ms")) as job:
        job.says("resumed")
        kafka[1]("produce", progress, messages=[{"key": "other", "value": "{}"}], transaction="open")
        pipeline.feed(100)
        job.until(lambda: len(pipeline.out.messages()) == 200)
    with running(*pipeline.command()) as job:
        job.says("another producer has a transaction open")
        kafka[1]("commit", progress)
        job.says("resumed")
    pipeline.finish()


def test_a_lost_or_expiring_marker_is_refused(kafka):
    pipeline = Pipeline(kafka)
    progress = f"weir-progress.{pipeline.out.name}"
    pipeline.feed(100)
    pipeline.finish()
    pipeline.feed(100)
    leave_output_pending(pipeline)
    kafka[1]("delete", progress)
    kafka[1]("create", progress, partitions=1)
    assert "progress would expire" in refused(*pipeline.command())
    kafka[1]("delete", progress)
    checkpoint = manifests()[-1]["id"]
    assert f"--from-checkpoint {checkpoint}, which may repeat output" in refused(*pipeline.command())
    pipeline.finish("--from-checkpoint", checkpoint)


def test_checkpoints_that_are_older_than_the_output_or_for_another_topic_are_refused(kafka):
    pipeline = Pipeline(kafka)
    pipeline.feed(100)
    pipeline.finish()
    shutil.copytree("state", "backup")
    pipeline.feed(100)
    pipeline.finish()
    assert "no longer goes there" in refused(*balance(pipeline.txns.url, "--output", Topic(kafka).url))
    shutil.rmtree("state")
    shutil.copytree("backup", "state")
    assert "later than any that the job has" in refused(*pipeline.command())


def test_at_least_once_loses_nothing_through_kills(kafka):
    pipeline, dice = Pipeline(kafka, "delivery=at-least-once&linger.ms=200"), random.Random(8)
    for _ in range(5):
        pipeline.feed(2000)
        with running(*pipeline.command("--checkpoint-interval", "1ms", "--batch-size", 16)) as job:
            job.says("checkpoint ", 3)
            time.sleep(dice.uniform(0, 0.05))
    weir(*pipeline.command(until="until=end"))
    assert set(workloads.multiset(pipeline.out.rows())) == set(workloads.multiset(workloads.balance(pipeline.sent)))


def named_alike(txns, out, key="account"):
    """A job whose operator and output are both called `balances`."""
    return write(
        "job.toml",
        f"""
        checkpoints.dir = "state"
        inputs.txns.path = "{txns.url}?until=end"
        outputs.balances.path = "{out.url}"
        operators.balances = {{ component = "{BALANCE}", key = "{key}" }}""",
    )


def test_dropping_an_output_keeps_the_operator_of_the_same_name(kafka):
    txns, first, second = Topic(kafka), Topic(kafka), Topic(kafka)
    txns.pay(1, 2)
    weir("run", named_alike(txns, first))
    txns.pay(4)
    assert "--drop-state balances" in refused("run", named_alike(txns, second))
    assert "of output `balances`" in weir("run", named_alike(txns, second), "--drop-state", "balances").stderr
    second.expect([7])


def test_dropping_an_operator_keeps_the_pending_rows_of_the_output_of_the_same_name(kafka):
    txns, out = Topic(kafka), Topic(kafka, **{"max.message.bytes": 10})
    txns.pay(1, 2)
    assert "a message is too large" in refused("run", named_alike(txns, out))
    out.ask("configure", config={"max.message.bytes": 1 << 20})
    wait_until(lambda: out.ask("setting", name="max.message.bytes") != "10")
    weir("run", named_alike(txns, out, key="amount"), "--drop-state", "balances")
    out.expect([1, 3])


def test_a_refusal_is_not_hidden_by_the_purge_of_the_marker(kafka):
    txns = Topic(kafka)
    txns.pay(1, 2)
    # Which of the two librdkafka reports first is a race, and the purge wins about once in ten.
    for _ in range(15):
        out = Topic(kafka, **{"max.message.bytes": 10})
        message = refused("run", named_alike(txns, out), "--fresh")
        assert "a message is too large" in message and "Purge" not in message


def test_refused_messages_are_left_out_only_if_asked_and_no_others_are(kafka):
    txns, out = Topic(kafka), Topic(kafka, **{"max.message.bytes": 2000})
    txns.pay(1, 2)
    txns.pay(100, 200, account="long" * 1000)
    txns.pay(4)
    run = balance(f"{txns.url}?until=end", "--parallelism", 1, "--output")
    assert 'refused = "skip"' in refused(*run, out.url)
    assert "refused messages are being left out" in weir(*run, f"{out.url}?refused=skip").stderr
    out.expect([1, 3, 7])


def test_a_compacted_topic_and_no_key_are_refused_before_anything_is_read(kafka):
    txns, out = Topic(kafka), Topic(kafka, **{"cleanup.policy": "compact"})
    txns.pay(1, 2)
    run = ["--input", f"{txns.url}?until=end", "--output", out.url, "--checkpoint-dir", "state"]
    assert "the output needs a `key`" in refused("run", job_file("outputs.balances.kafka.key = []"), *run)
    weir("run", job_file(""), *run)
    out.expect([1, 3])


def test_a_process_that_has_lost_its_checkpoints_makes_no_new_producer(kafka):
    pipeline = Pipeline(kafka, f"{SHORT_TRANSACTIONS}&queue.buffering.max.messages=10")
    pipeline.feed(10_000)
    with running(*pipeline.command("--checkpoint-interval", "1h", until="until=end")) as job:
        job.until(pipeline.written)
        with job.paused():
            # A later entry is what a successor's claim leaves, and the timeout fences the producer.
            write("state/manifests/00000099.json", "{}")
            time.sleep(4)
        assert job.process.wait(60) != 0
        assert "in use by another running job" in job.log()
    assert len(pipeline.out.messages()) < len(pipeline.sent)
