"""Job files under `flink run`, against the same under `weir run`."""

from pathlib import Path

import pytest

import workloads
from flink_cluster import Refused
from harness import BACKENDS, SAMPLES, append, assert_same_rows, committed, guest, jsonl, payments, weir, write
from jobs import await_read, local_rows, run, write_inputs


@pytest.mark.parametrize(
    ("sample", "backend"),
    [*((name, BACKENDS[turn % 2]) for turn, name in enumerate(workloads.REFERENCE)), ("python/sessions", "heap")],
)
def test_a_workload_gives_what_it_gives_under_weir_run(cluster, sample, backend):
    workloads.write_partitions(Path("in"), workloads.transactions(30_000, accounts=500), partitions=5)
    job = [SAMPLES / sample, "--input", "in", "--interleave", "--backend", backend]
    run(cluster, *job, "--output", "out", parallelism=3).finish()
    assert_same_rows(committed(), local_rows(*job))


@pytest.mark.parametrize("sample", ["fraud-rules", "order-payments", "top-merchants", "quake-counts"])
def test_broadcast_files_joins_pipelines_and_late_outputs_are_as_under_weir_run(cluster, sample):
    job = [SAMPLES / sample, *write_inputs(sample, 20_000)]
    run(cluster, *job, "--output", "out", parallelism=3).finish()
    assert_same_rows(committed(), local_rows(*job))


def test_bad_records_and_traps_become_the_dead_letters_of_weir_run(cluster):
    commands = [{"k": n % 7, "op": "echo", "text": str(n)} for n in range(300)]
    harm = [{"k": 1, "op": op} for op in ("trap", "recurse", "panic", "fail")]
    write("in.jsonl", jsonl(commands) + "\n{broken\n" + jsonl([*harm, {"op": "keyless"}, *commands]))
    job = [guest("probe"), "--key", "k", "--input", "in.jsonl"]
    run(cluster, *job, "--output", "out", "--dead-letter", "dead").finish()
    assert_same_rows(committed(), local_rows(*job, "--dead-letter", "local-dead"))

    def brief(folder):
        return sorted((row["line"], row["operator"], row["field"], row["record"]) for row in committed(folder))

    assert brief("dead") == brief("local-dead") and len(brief("dead")) == 6


def test_a_trap_fails_the_job_once_with_an_exception_that_names_the_record(cluster):
    write("in.jsonl", jsonl([{"k": 1, "op": "echo"}, {"k": 1, "op": "trap"}]))
    job = run(cluster, guest("probe"), "--key", "k", "--input", "in.jsonl", "--output", "out")
    assert job.end() == "FAILED"
    assert "WeirException" in job.failures() and "in.jsonl:2: operator `main`" in job.failures()
    assert len(job.get("/exceptions")["exceptionHistory"]["entries"]) == 1


def test_an_idle_file_and_a_task_with_no_file_let_event_time_move_on(cluster):
    sessions = (SAMPLES / "sessions/job.toml").read_text().replace('"5s"', '"5s"\nidle-timeout = "200ms"')
    write("job.toml", sessions.replace("operator.wasm", str(SAMPLES / "sessions/operator.wasm")))
    write("in/quiet.jsonl", payments(1, account="quiet"))
    job = run(cluster, "job.toml", "--input", "in", "--follow", "--output", "out", "--checkpoint-interval", "200ms")
    await_read(job, 1)
    for closed, time in enumerate((100_000, 200_000), start=1):
        append("in/busy.jsonl", jsonl([{"account": f"at-{time}", "amount": 1, "ts": time}]))
        job.until(lambda closed=closed: len(committed()) == closed, "a session closed")
    assert {row["account"] for row in committed()} == {"quiet", "at-100000"}


def test_a_timer_on_processing_time_fires_with_no_traffic_and_metrics_show_it(cluster):

    write("in.jsonl", jsonl([{"k": 1, "op": "clock-timer-in", "n": 300}]))
    job = run(cluster, guest("probe"), "--key", "k", "--input", "in.jsonl", "--follow")
    job.until(lambda: job.metric("weir.rowsOut") == 1, "the timer fired")
    assert job.metric("weir.recordsIn") == 1 and job.metric("weir.stateMemoryBytes") > 0


def test_a_task_manager_loads_the_jars_own_libraries_once_for_all_its_jobs(cluster):
    for out in ("first", "second"):
        run(cluster, SAMPLES / "balance", "--output", out, parallelism=4).finish()
    for process in cluster.task_managers:
        mapped = [line.split() for line in Path(f"/proc/{process.pid}/maps").read_text().splitlines()]
        assert len({fields[4] for fields in mapped if fields[-1].endswith("libweir_flink.so")}) == 1
        assert not [fields[-1] for fields in mapped if "/weir/toolchain-" in fields[-1]]


def test_a_job_that_would_repeat_output_is_refused(cluster):
    weir("run", SAMPLES / "balance", "--output", "out")
    with pytest.raises(Refused, match="out has the files of another run"):
        run(cluster, SAMPLES / "balance", "--output", "out")


def test_a_wrong_job_file_is_refused_with_its_place(cluster):
    write("job.toml", '[operators.balance]\ncomponent = "operator.wasm"\nkye = "account"\n')
    with pytest.raises(Refused, match="job.toml:3:1: unknown field `kye`"):
        run(cluster, "job.toml")


def test_a_component_with_no_end_is_refused(cluster):
    with pytest.raises(Refused, match="/dev/zero: .*MiB"):
        run(cluster, "/dev/zero")


def test_csv_output_is_refused(cluster):
    with pytest.raises(Refused, match="on a cluster, output `.*` cannot be CSV"):
        run(cluster, SAMPLES / "balance", "--output", "out.csv")
