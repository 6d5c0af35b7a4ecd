"""Rows written as CSV, to folders and to standard output."""

import csv
import io
import socket
from pathlib import Path

import pytest

from harness import SAMPLES, kill_after_checkpoints, parse, payments, refused, weir, write
from served import BALANCE

RUN = ["run", SAMPLES / "balance"]
JOB = f'[operators.b]\ncomponent = "{SAMPLES}/balance/operator.wasm"\nkey = "account"\n[outputs.balances]\n'


def cells(text):
    return list(csv.reader(io.StringIO(text, newline="")))


def test_standard_output_has_one_header_however_many_tasks_write():
    records = "".join(payments(number, account=f"k{number}") for number in range(1000))
    header, *rows = cells(weir(*RUN, "-i", "-", "-p", 4, "--output-format", "csv", stdin=records).stdout)
    assert header == ["account", "balance"]
    assert sorted(rows) == sorted([f"k{number}", str(number)] for number in range(1000))


def test_each_committed_file_has_a_header_and_each_row_comes_once_after_kills():
    run = ["run", write("job.toml", JOB + 'path = "out"\nformat = "csv"'), "-i", write("in", payments(*[1] * 100_000))]
    for _ in range(2):
        assert kill_after_checkpoints(3, *run, "--batch-size", 1, "--checkpoint-interval", "1ms")
    weir(*run)
    files = [cells(path.read_text()) for path in sorted(Path("out").glob("part-*.csv"))]
    assert len(files) > 2 and all(file[0] == ["account", "balance"] for file in files)
    assert [int(row[1]) for file in files for row in file[1:]] == list(range(1, 100_001))
    weir(*run, "--fresh", "--output-format", "jsonl")
    assert not list(Path("out").glob("*.csv"))


@pytest.mark.parametrize(
    ("text", "cell"),
    [(formula, "'" + formula) for formula in ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", '=F("a,b")']]
    + [(plain, plain) for plain in ["-5", "-1.5e3", "a=b", "", " a ", 'a,"b"\nc', "a;=1"]],
)
def test_text_stays_text_and_numbers_stay_numbers(text, cell):
    written = weir(*RUN, "-i", "-", "--output-format", "csv", stdin=payments(-5, account=text)).stdout
    assert cells(written)[1:] == [[cell, "-5"]]
    assert ";" not in text or f'"{text}"' in written


def test_a_folder_named_as_csv_gets_csv_that_weir_reads_back():
    weir(*RUN, "-i", "-", "-o", "out.csv", stdin=payments(7, account=' a,"b"\n'))
    (path,) = Path("out.csv").glob("part-*")
    write(path, path.read_text().replace("balance", "amount"))
    found = weir("run", SAMPLES / "balance/operator.wasm", "--key", "account", "-i", "out.csv").stdout
    assert parse(found) == [{"account": ' a,"b"\n', "balance": 7}]


def test_csv_is_refused_where_it_cannot_be_written():
    windows = ["run", SAMPLES / "quake-counts", "--output-format", "csv"]
    assert "cannot share standard output as CSV" in refused(*windows)
    assert "`late` cannot be CSV: its rows have no named fields" in refused(*windows, "-o", "late=late.csv")
    with socket.create_server(("127.0.0.1", 0)) as broker:
        topic = f"kafka://127.0.0.1:{broker.getsockname()[1]}/balances"
        assert "cannot be CSV: a topic's messages are JSON" in refused(*RUN, "-o", topic, "--output-format", "csv")


def test_a_server_refuses_csv(tenant):
    refusal = tenant.deploy("balance", BALANCE + '[outputs.balances]\nformat = "csv"').refusal(400)
    assert "cannot be CSV: a server's output is JSON lines" in refusal
