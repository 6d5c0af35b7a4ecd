"""Reading and writing Kafka, against a real broker."""

import json
import os
from pathlib import Path

import pytest

from harness import SAMPLES, committed, parse, payments, refused, wait_until, weir, write
from kafka_broker import free_ports
from kafka_harness import BALANCE, Topic, balance, running, secure_job_file

PRICES = SAMPLES / "kafka/price-changes"
DAY = 86_400_000
FAST = ["--checkpoint-interval", "50ms"]


def read(topic, query="", *more):
    """The balances from a run to the topic's present end."""
    return [row["balance"] for row in parse(weir(*balance(f"{topic.url}?until=end&{query}", *more)).stdout)]


def test_the_sample_turns_keys_times_and_tombstones_into_its_expected_messages(kafka):
    prices, changes = Topic(kafka), Topic(kafka)
    prices.send(parse((PRICES / "prices.jsonl").read_text()))
    run = ["run", PRICES, "--input", f"{prices.url}?until=end", "--parallelism", 1]
    expected = (PRICES / "expected.jsonl").read_text()
    assert weir(*run, "--output", "-").stdout == expected

    weir(*run, "--output", changes.url, "--checkpoint-dir", "state")
    wait_until(changes.messages)
    assert [message["value"] for message in changes.messages()] == [*expected.splitlines()[:3], None]
    sent = [(message["key"], (message["time"] - 1767225600000) // 60_000) for message in changes.messages()]
    assert sent == [("kettle", 0), ("teapot", 1), ("kettle", 3), ("teapot", 4)]
    assert kafka[1]("setting", f"weir-progress.{changes.name}", name="cleanup.policy") == "compact"


def test_the_operators_key_is_the_message_key_and_has_the_partition_that_java_gives_it(kafka):
    out, accounts = Topic(kafka, partitions=7), [f"account-{n}" for n in range(40)]
    weir(*balance("-", "--output", out.url), stdin="".join(payments(1, account=account) for account in accounts))
    wait_until(lambda: len(out.messages()) == 40)
    found = {message["key"]: message["partition"] for message in out.messages()}
    assert [found[account] for account in accounts] == out.send({"key": account} for account in accounts)


def test_a_resumed_run_reads_only_what_is_new_and_its_group_shows_no_lag(kafka):
    txns = Topic(kafka, partitions=3)
    txns.pay(1, 2, partition=1)
    assert read(txns, "group=ledger") == [1, 3]
    assert read(txns, "group=ledger") == []
    txns.pay(4, partition=2)
    assert read(txns, "group=ledger") == [7]
    assert txns.ask("group", group="ledger") == [0, 2, 1]


def test_where_an_input_starts(kafka):
    txns = Topic(kafka)
    txns.send(
        {"time": 1767225600000 + n * DAY, "value": json.dumps({"account": "a", "amount": 10**n})} for n in range(3)
    )
    assert read(txns, "start=2026-01-01T13:00:00+01:00", "--fresh") == [10, 110]
    assert read(txns, "start=2030-01-01", "--fresh") == []
    assert read(txns, "start=group&group=new", "--fresh") == [1, 11, 111]
    assert read(txns, "start=latest", "--fresh") == []
    txns.pay(5)
    assert read(txns, "start=latest") == [5], "the start applies only once"
    assert read(txns, "start=group&group=new", "--fresh") == [5]


def test_aborted_messages_and_markers_at_the_end_of_a_log_are_passed_over(kafka):
    txns = Topic(kafka)
    txns.pay(1, transaction="commit")
    txns.pay(10, transaction="abort")
    txns.pay(2, transaction="commit")
    txns.pay(20, 30, transaction="abort")
    txns.pay(4, transaction="open")
    wait_until(lambda: len(txns.messages()) == 2)
    assert read(txns, "group=g") == [1, 3]
    txns.ask("commit")
    wait_until(lambda: len(txns.messages()) == 3)
    assert read(txns, "group=g") == [7]
    assert txns.ask("group", group="g") == [11]
    with running(*balance(f"{txns.url}?group=g", *FAST)) as job:
        txns.pay(40, transaction="abort")
        job.until(lambda: txns.ask("group", group="g") == [13])


def test_offset_gaps_that_compaction_leaves_do_not_hang_a_bounded_read(kafka):
    txns = Topic(kafka, **{"cleanup.policy": "compact", "segment.ms": 1, "min.cleanable.dirty.ratio": 0})
    for n in range(6):
        txns.send([{"key": "k", "time": 1000 * n, "value": json.dumps({"account": "a", "amount": 10**n})}])
    wait_until(lambda: len(txns.messages()) == 2)
    assert read(txns) == [10_000, 110_000]


def test_messages_deleted_unread_are_named_and_skipped_only_if_asked(kafka):
    txns = Topic(kafka)
    txns.pay(1, 2)
    read(txns)
    txns.pay(10, 20, 30, 4)
    txns.ask("trim", before=5)
    assert "offsets 2 to 4 of partition 0 were deleted before they were read" in refused(*balance(txns.url))
    assert read(txns, "deleted=skip") == [7]


@pytest.mark.parametrize("query", ["", "deleted=skip"])
def test_messages_deleted_under_a_running_job_are_noticed_too(kafka, query):
    txns = Topic(kafka)
    txns.pay(1)
    with running(*balance(f"{txns.url}?{query}")) as job:
        job.until(job.rows)
        with job.paused():
            txns.pay(10, 20)
            txns.pay(2)
            txns.ask("trim", before=3)
        if query:
            job.until(lambda: [row["balance"] for row in job.rows()] == [1, 3])
        else:
            job.says("offsets 1 to 2 of partition 0 were deleted")


def test_saved_offsets_are_refused_for_another_topic(kafka):
    txns, other = Topic(kafka), Topic(kafka)
    txns.pay(1, 2)
    other.pay(5)
    read(txns)
    assert "--drop-state txns" in refused(*balance(other.url))
    txns.ask("delete")
    txns.ask("create", partitions=1)
    assert "partition 0 ends at offset 0, before the saved 2" in refused(*balance(txns.url))
    assert read(other, "", "--drop-state", "txns") == [8]


def test_a_new_partition_is_read_from_its_start(kafka):
    txns = Topic(kafka)
    txns.pay(100)
    with running(*balance(f"{txns.url}?start=latest&discovery-interval=200ms", *FAST)) as job:
        job.until(lambda: txns.ask("group", group="weir-main-txns") == [1])
        txns.ask("grow", partitions=2)
        txns.pay(1, partition=1)
        job.until(job.rows)
        job.stop()
    txns.ask("grow", partitions=3)
    txns.pay(2, partition=2)
    assert read(txns, "start=latest") == [3]


def test_each_partition_has_its_own_watermark_and_an_idle_one_holds_nothing_back(kafka):
    quakes = Topic(kafka, partitions=3)

    def report(partition, *days):
        quakes.send(
            {"partition": partition, "key": "us", "time": 20_000 * DAY + day * DAY, "value": "{}"} for day in days
        )

    def job_with(setting):
        text = f"""
            inputs.quakes = {{ path = "{quakes.url}", time = "@time", disorder = "0s"{setting} }}
            [operators.counts]
            component = "{SAMPLES}/quake-counts/operator.wasm"
            key = "@key"
            window = {{ tumbling = "1d", late = "fail" }}"""
        return running("run", write("job.toml", text), "--parallelism", 5, "--checkpoint-dir", "state")

    report(0, 0, 0, 5)
    report(1, 0, 1)
    with job_with("") as job:
        job.says(f"topic `{quakes.name}`, partition 2 is silent and holds back event time")
        assert job.rows() == []
        report(2, 0, 9)
        job.until(job.rows)
        job.stop()
        assert [row["count"] for row in job.rows()] == [4]
    with job_with(', idle-timeout = "1s"') as job:
        job.until(lambda: [row["count"] for row in job.rows()] == [1, 1])


def test_a_message_that_cannot_be_decoded_is_a_bad_record_with_its_place(kafka):
    txns, good = Topic(kafka, partitions=2), '{"account":"a","amount":1}'
    pretty = json.dumps({"account": "a", "amount": 2}, indent=1)
    bad = [f"{good}\n{good}", "", '{"account":"a\xff","amount":1}', '{"account":"a","amount":"x"}', None]
    txns.send({"partition": 1, "value": value} for value in [good, pretty, pretty, *bad, good])
    message = refused(*balance(f"{txns.url}?until=end"))
    assert f"topic `{txns.name}`, partition 1, offset 3: malformed JSON" in message

    assert read(txns, "", "--dead-letter", "dead", "--fresh") == [1, 3, 5, 6]
    letters = committed("dead")
    assert [(row["topic"], row["partition"], row["offset"]) for row in letters] == [
        (txns.name, 1, n) for n in range(3, 8)
    ]
    assert [row.get("record") for row in letters] == [bad[0], "", None, bad[3], ""]
    assert "tombstone" in letters[-1]["error"]
    read(txns, "tombstones=skip", "--dead-letter", "dead", "--fresh")
    assert len(committed("dead")) == 4


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_compressed_messages_are_read_and_written(kafka, codec):
    txns, out = Topic(kafka), Topic(kafka)
    txns.pay(*[1] * 200, config={"compression.type": codec})
    weir(*balance(f"{txns.url}?until=end", "--output", f"{out.url}?compression.type={codec}"))
    out.expect(list(range(1, 201)))


def test_at_least_once_output_does_not_wait_for_a_checkpoint(kafka):
    txns, out = Topic(kafka), Topic(kafka)
    run = balance(txns.url, "--output", f"{out.url}?delivery=at-least-once", "--checkpoint-interval", "1h")
    txns.pay(1, 2)
    with running(*run):
        out.expect([1, 3])
    with running(*run):
        out.expect([1, 3, 1, 3])


def test_a_missing_topic_is_refused_before_anything_is_discarded(kafka):
    txns, missing = Topic(kafka), kafka[0].url("missing")
    txns.pay(1)
    read(txns)
    for run in (balance(missing), balance(txns.url, "--output", missing)):
        assert f"topic `missing` at {kafka[0].address}: there is no such topic" in refused(*run, "--fresh")
    assert read(txns) == []


def test_a_broker_that_is_not_there_is_reported_and_the_job_can_be_stopped():
    with running(*balance(f"kafka://127.0.0.1:{free_ports(1)[0]}/txns")) as job:
        job.says("a broker cannot be reached")
        job.stop()


def test_tls_and_sasl_work_and_the_password_reaches_no_log_or_checkpoint(kafka):
    broker, txns, out = kafka[0], Topic(kafka), Topic(kafka)
    txns.pay(1, 2)
    write("secret", f"{broker.password}\n")

    def run(password, authority=broker.certificate):
        return "run", secure_job_file(txns, out, password, authority), "--verbose"

    said = weir(*run("file:secret")).stderr
    txns.pay(3)
    said += weir(*run("env:PASSWORD"), env={**os.environ, "PASSWORD": broker.password}).stderr
    out.expect([1, 3, 6])
    for arguments, expected in [
        (("env:WRONG",), "the login was refused"),
        (("env:UNSET",), "needs the variable UNSET"),
        (("file:secret", "probe"), "certificate verify failed"),
        ((broker.password,), "`sasl.password` is a secret"),
    ]:
        message = refused(*run(*arguments), env={**os.environ, "WRONG": broker.password + "x"})
        assert expected in message
        said += message
    stored = b"".join(path.read_bytes() for path in Path(".weir").rglob("*") if path.is_file())
    assert out.name.encode() in stored
    assert broker.password not in said and broker.password.encode() not in stored


@pytest.mark.parametrize(
    "flag, rest, expected",
    [
        ("--input", "", "it needs a topic"),
        ("--input", "/a b", "a topic's name must be"),
        ("--input", "/t?start=soon", "`soon` is not"),
        ("--input", "/t?strat=latest", "unknown field `strat`"),
        ("--input", "/t?isolation.level=read_uncommitted", "is weir's to set"),
        ("--input", "/t?no.such=hunter2", "`no.such` is not one of librdkafka's"),
        ("--input", "/t?sasl.password=hunter2", "is a secret"),
        ("--input", ":hunter2@127.0.0.1/t", "a URL takes no login"),
        ("--input", "/t?connection=main", "there is no [connections.main]"),
        ("--output", "/t?key=name", "the output has `account`, `balance`"),
        ("--output", "/t?time=balance", "`time` must name a timestamp"),
        ("--output", "/t?delivery=twice", "expected `exactly-once` or `at-least-once`"),
        ("--output", "/txns", "the job would read what it writes"),
    ],
)
def test_a_wrong_url_is_explained_and_never_repeated(kafka, flag, rest, expected):
    ends = {"--input": kafka[0].url("txns"), flag: f"kafka://{kafka[0].address}{rest}"}
    message = refused("run", BALANCE, "--key", "account", *(word for end in ends.items() for word in end))
    assert expected in message and "hunter2" not in message
