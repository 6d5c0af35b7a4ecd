"""`WeirOperator` within a Java program's DataStream job."""

import time
from pathlib import Path

import pytest

from flink import compile_against
from flink_cluster import JAR
from harness import SAMPLES, assert_same_rows, committed, jsonl, write
from jobs import local_rows, write_inputs

DAY = 86_400_000


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    compile_against(Path(__file__).with_name("StreamJob.java"), folder, JAR)
    return folder


def start(cluster, classes, sample, inputs, outputs):
    for name in inputs:
        Path("in", name).mkdir(parents=True)
    program = ["--classpath", f"{classes.as_uri()}/", "--class", "StreamJob", JAR]
    # Flink's own RocksDB then shares the process and the operator with weir.
    return cluster.submit("-Dstate.backend.type=rocksdb", "--parallelism", 2, *program, SAMPLES / sample, *outputs)


def feed(name, text):
    folder = Path("in", name)
    write("whole", text).rename(folder / str(len(list(folder.iterdir()))))


def rows(output):
    return [stamped["row"] for stamped in committed(f"out/{output}")]


def test_a_keyed_and_a_broadcast_stream_give_what_weir_run_gives(cluster, classes):
    expected = local_rows(SAMPLES / "fraud-rules", *write_inputs("fraud-rules", 20_000))
    job = start(cluster, classes, "fraud-rules", ["txns", "rules"], ["alerts"])
    feed("rules", Path("rules.jsonl").read_text())
    job.until(lambda: job.metric("weir.recordsIn") == 2 * 300, "both tasks had the rules")
    feed("txns", Path("txns.jsonl").read_text())
    job.until(lambda: len(rows("alerts")) >= len(expected), "all was committed")
    assert_same_rows(rows("alerts"), expected)


def test_the_streams_watermarks_fire_windows_and_late_and_bad_records_go_aside(cluster, classes):
    def quakes(*times):
        return [{"properties": {"net": "a", "time": at}} for at in times]

    job = start(cluster, classes, "quake-counts", ["quakes"], ["counts", "late"])
    feed("quakes", jsonl(quakes(1, 2, DAY + 5)) + "{broken\n")
    [window] = job.until(lambda: committed("out/counts"), "the window fired")
    assert (window["at"], window["row"]["count"]) == (DAY - 1, 2)
    feed("quakes", jsonl(quakes(3)))
    assert job.until(lambda: rows("late"), "the record was refused") == quakes(3)
    assert [letter["record"] for letter in rows("dead")] == ["{broken"]


def order(name, day):
    return jsonl([{"id": name, "total": 1, "placed": day * DAY, "time": day * DAY}])


def test_event_time_goes_on_after_a_stream_was_silent_beside_a_file_that_has_ended(cluster, classes):
    write("may-idle", "")
    job = start(cluster, classes, "order-payments", ["orders"], ["paid", "unpaid", "unexpected"])
    feed("orders", order("first", 20_000))
    job.until(lambda: rows("unexpected"), "the payments were read")
    time.sleep(2)
    feed("orders", order("second", 20_001))
    assert [row["order"] for row in job.until(lambda: rows("unpaid"), "the timer fired")] == ["first"]


def test_event_time_goes_on_after_a_stream_was_silent_beside_a_file_with_no_event_time(cluster, classes):
    sample = SAMPLES / "order-payments"
    text = (sample / "job.toml").read_text().replace('time = "received"\ndisorder = "1m"\n', "")
    job_file = write("job.toml", text.replace("operator.wasm", str(sample / "operator.wasm"))).absolute()
    write("payments.csv", (sample / "payments.csv").read_text().splitlines(keepends=True)[0])
    write("may-idle", "")
    job = start(cluster, classes, job_file, ["orders"], ["paid", "unpaid", "unexpected"])
    feed("orders", order("first", 20_000))
    job.until(lambda: job.metric("weir.recordsIn") == 1, "the order was read")
    time.sleep(2)
    feed("orders", order("second", 20_001))
    assert [row["order"] for row in job.until(lambda: rows("unpaid"), "the timer fired")] == ["first"]
