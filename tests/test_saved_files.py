"""Files as people and their programs save them: compressed, as JSON documents, in other encodings, under titles."""

import gzip
import json
import os
import subprocess
from pathlib import Path

import pytest

from harness import (
    SAMPLES,
    WEIR,
    balances,
    committed,
    finish,
    jsonl,
    kill_after_checkpoints,
    parse,
    payments,
    refused,
    start,
    wait_until,
    weir,
    write,
)
from served import BALANCE as BALANCE_JOB

RUN = ["run", SAMPLES / "balance"]
BALANCE = [*RUN, "--input", "in", "--output", "out"]
ACCOUNT = 'a "[{,\\ é'
ROWS = [{"account": ACCOUNT, "amount": amount, "ts": 0, "tags": [{"x": "]"}]} for amount in (1, 20, 300)]
CSV = "account,amount,ts\n" + "".join(f'"a ""[{{,\\ é",{row["amount"]},0\n' for row in ROWS)


def zstd(data):
    """A frame of blocks that are stored as they are, which takes no library to write."""
    blocks = [data[start : start + 100_000] for start in range(0, len(data), 100_000)]
    headers = [(len(block) << 3 | (block is blocks[-1])).to_bytes(3, "little") for block in blocks]
    return b"\x28\xb5\x2f\xfd\x00\x38" + b"".join(map(bytes.__add__, headers, blocks))


FILES = {
    "a.jsonl.gz": gzip.compress(jsonl(ROWS).encode()),
    "members.csv.gz": gzip.compress(CSV[:30].encode()) + gzip.compress(CSV[30:].encode()),
    "frames.csv.zst": zstd(CSV[:30].encode()) + zstd(CSV[30:].encode()),
    "array.json": json.dumps(ROWS).encode(),
    "pretty.json": json.dumps(ROWS, indent=2).replace("\n", "\r\n").encode("utf-8-sig"),
    "objects.json": "\n".join(json.dumps(row, indent=2) for row in ROWS).encode(),
    "unnamed": gzip.compress(json.dumps(ROWS, indent=1).encode("utf-16")),
    "unicode.txt": CSV.replace("\n", "\r\n").encode("utf-16"),
    "mac.csv": CSV.replace("\n", "\r").encode(),
    "mac.jsonl": jsonl(ROWS).replace("\n", "\r").encode(),
    "title.csv": ("Payments,,\n,,\nAccount,1234\n" + CSV).encode(),
    "excel.csv": ("sep=,\n# Exported: 2024-05-01\n" + CSV).encode("utf-8-sig"),
    "spaced.csv": CSV.replace('\n"', '\n "').replace('",', '" , ').replace("t,", "t, ").encode(),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_gives_the_same_rows_however_it_was_saved(name):
    expected = [{"account": ACCOUNT, "balance": balance} for balance in (1, 21, 321)]
    write(f"in/{name}", FILES[name])
    weir(*BALANCE)
    assert "done: 0 records in" in weir(*BALANCE).stderr
    assert committed() == expected
    piped = subprocess.run([WEIR, *RUN, "-i", "-"], input=FILES[name], capture_output=True, check=True)
    assert parse(piped.stdout) == expected


def sending(name, data):
    write(name, data)
    step = f"send-file = '{name}'\nstate.balance = '''{json.dumps({ACCOUNT: 321})}'''"
    write("a.test.toml", f'job = "{SAMPLES}/balance"\n[[step]]\n{step}')


@pytest.mark.parametrize("name", FILES)
def test_a_scenario_sends_a_file_however_it_was_saved(name):
    sending(name, FILES[name])
    assert weir("test").stdout.endswith("1 passed, 0 failed\n")


def test_a_scenario_refuses_a_file_that_is_cut_short_or_unpacks_to_too_much():
    sending("a.gz", FILES["a.jsonl.gz"][:-10])
    assert "a.gz is cut short" in refused("test")
    sending("a.gz", gzip.compress(b"{}\n" * (6 << 20)))
    assert "a.gz is over the 16 MiB" in refused("test")


def test_a_server_says_why_it_refuses_a_body_that_is_not_plain_lines(tenant):
    tenant.deploy("balance", BALANCE_JOB).ok()
    causes = {
        "is not UTF-8 text; unpack it": ["a.jsonl.gz", "members.csv.gz", "frames.csv.zst", "unnamed", "unicode.txt"],
        "is indented JSON": ["pretty.json", "objects.json"],
        "expected a JSON object on each line": ["array.json"],
        "lines end in CR alone": ["mac.csv", "mac.jsonl"],
        "the CSV header has no column": ["title.csv", "excel.csv"],
    }
    for cause, names in causes.items():
        for name in names:
            kind = "text/csv" if ".csv" in name else "application/x-ndjson"
            assert cause in tenant.post("balance", "txns", FILES[name], content_type=kind).refusal(400), name


def test_an_import_takes_a_byte_order_mark_and_names_an_encoding_that_it_does_not_take():
    seed = '{"state": "balance", "key": "a", "value": 5}\r\n'
    command = ["state", "import", "seed.jsonl", "saved", "--job", SAMPLES / "balance"]
    for data in (seed.encode("utf-16"), gzip.compress(seed.encode())):
        write("seed.jsonl", data)
        assert "seed.jsonl:1: this is not UTF-8 text" in refused(*command)
    write("seed.jsonl", seed.encode("utf-8-sig"))
    assert "imported 1 line" in weir(*command).stderr


def array(amounts):
    return json.dumps(parse(payments(*amounts)), indent=1).encode()


LAYERS = {
    "gzip": lambda amounts: gzip.compress(payments(*amounts).encode()),
    "zstd": lambda amounts: zstd(("Title\naccount,amount,ts\n" + "".join(f"a,{n},0\n" for n in amounts)).encode()),
    "array": array,
}


@pytest.mark.parametrize("layer", LAYERS)
def test_a_killed_job_reads_each_record_of_a_layered_file_once(layer):
    write("in/a", LAYERS[layer]([1] * 100_000))
    for _ in range(2):
        assert kill_after_checkpoints(3, *BALANCE, "--batch-size", 1, "--checkpoint-interval", "1ms")
        # The file must now be read to be known again.
        os.utime("in/a")
    weir(*BALANCE)
    assert balances() == list(range(1, 100_001))


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layered_file_may_be_saved_again_with_more_records_but_not_with_others(layer):
    for amounts in ([1, 2], [1, 2, 4]):
        write("in/a", LAYERS[layer](amounts))
        weir(*BALANCE)
    write("in/a", LAYERS[layer]([1, 3, 4, 8, 16]))
    assert "in/a has been rewritten" in refused(*BALANCE)
    assert balances() == [1, 3, 7]


@pytest.mark.parametrize("layer", LAYERS)
def test_a_file_that_is_cut_short_is_refused_and_goes_on_once_it_is_whole(layer):
    whole = LAYERS[layer](range(1000))
    for length in (12, len(whole) // 2, len(whole) - 1):
        write("in/a", whole[:length])
        assert "in/a is cut short" in refused(*BALANCE)
    write("in/a", whole)
    weir(*BALANCE)
    assert (len(balances()), balances()[-1]) == (1000, sum(range(1000)))


@pytest.mark.parametrize("layer", LAYERS)
def test_a_followed_file_is_read_as_it_is_written(layer):
    whole = LAYERS[layer](range(50_000))
    write("in/a", whole[:1])
    process = start(*BALANCE, "--follow", "--checkpoint-interval", "20ms")
    with open("in/a", "ab", buffering=0) as file:
        wait_until(lambda: os.path.exists("out/.weir"))
        file.write(whole[1 : len(whole) // 2])
        wait_until(balances)
        file.write(whole[len(whole) // 2 :])
    wait_until(lambda: len(balances()) >= 50_000)
    process.terminate()
    assert finish(process).returncode == 0
    assert (len(balances()), balances()[-1]) == (50_000, sum(range(50_000)))


def test_more_compressed_files_than_can_be_open_are_interleaved():
    for number in range(40):
        write(f"in/{number}.jsonl.gz", gzip.compress(payments(*[1] * 300, account=str(number)).encode()))
    weir(*BALANCE, "--interleave", "--batch-size", 8)
    assert sorted(balances()) == sorted(list(range(1, 301)) * 40)


def test_a_followed_file_that_is_compressed_and_unpacked_in_place_is_read_once():
    write("in/a.jsonl", payments(1))
    process = start(*BALANCE, "--follow", "--checkpoint-interval", "20ms")
    wait_until(balances)
    copies = [("a.jsonl", "a.jsonl.gz", gzip.compress), ("a.jsonl.gz", "a.jsonl", bytes)]
    for step, (old, new, pack) in enumerate(copies):
        write(f"in/{new}", pack(payments(1).encode()))
        # Once a later file has been read, the copy has been listed: first beside its original, and then alone.
        for seen in (2 * step + 2, 2 * step + 3):
            write(f"in/later-{seen}.jsonl", payments(10**seen))
            wait_until(lambda seen=seen: balances()[-1] > 10**seen)
            Path("in", old).unlink(missing_ok=True)
    process.terminate()
    assert finish(process).returncode == 0
    assert balances() == [1, 101, 1101, 11_101, 111_101]


def follow_beside_a_compressed_copy():
    write("in/a.jsonl", payments(1))
    process = start(*BALANCE, "--follow", "--checkpoint-interval", "20ms")
    wait_until(balances)
    write("in/a.jsonl.gz", gzip.compress(payments(1).encode()))
    with open("in/a.jsonl", "a") as file:
        file.write(payments(10))
    wait_until(lambda: len(balances()) >= 2)
    return process


def test_a_followed_file_is_not_replaced_by_a_compressed_copy_that_lacks_records():
    process = follow_beside_a_compressed_copy()
    os.remove("in/a.jsonl")
    assert "in/a.jsonl.gz has been" in finish(process).stderr
    assert "in/a.jsonl.gz has been" in refused(*BALANCE)
    assert balances() == [1, 11]


def test_a_compressed_copy_goes_on_for_a_followed_file_that_is_moved_away():
    process = follow_beside_a_compressed_copy()
    os.replace(write("new", gzip.compress(payments(1, 10, 100).encode())), "in/a.jsonl.gz")
    os.rename("in/a.jsonl", "elsewhere")
    wait_until(lambda: len(balances()) >= 3)
    process.terminate()
    assert finish(process).returncode == 0
    assert balances() == [1, 11, 111]


def test_a_finite_run_refuses_a_compressed_copy_but_reads_another_file_of_that_name():
    write("in/a.jsonl", payments(1, 2))
    for amounts in ([1], [1, 2], [1, 2, 3]):
        write("in/a.jsonl.gz", gzip.compress(payments(*amounts).encode()))
        assert "in/a.jsonl.gz looks like a copy of in/a.jsonl" in refused(*BALANCE)
    write("in/a.jsonl.gz", gzip.compress(payments(4).encode()))
    weir(*BALANCE)
    assert balances() == [1, 3, 7]


def test_a_log_that_is_rotated_and_compressed_is_not_read_again():
    write("in/app.log", payments(1))
    weir(*BALANCE)
    write("in/app.log.1.gz", gzip.compress(payments(1, 2).encode()))
    os.replace(write("new", payments(4)), "in/app.log")
    weir(*BALANCE)
    weir(*BALANCE)
    assert balances() == [1, 5, 7]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (array([1, "x"]), "in:7: field `amount`"),
        (json.dumps(parse(payments(1, 1, "x"))), "in:3: field `amount`"),
        (f"[{payments(1)},\nnull]", "in:3: expected a JSON object"),
        ('[{"account":"a},\n{}]', "in: malformed JSON on line 1: a quote is never closed"),
        (gzip.compress(payments(1, 1, "x").encode()), "in:3: field `amount`"),
        (gzip.compress(payments(1).encode())[:-8] + bytes(8), "in: corrupt gzip stream"),
        (b"PK\x03\x04\x00\x00\xff\n", "save a workbook as CSV"),
        ("Title\n\naccount,amount,ts\na,x,0\n", "in:4: field `amount`"),
        ("Title\nacount,amount,ts\na,1,0\n", "no column `account`; it has: acount, amount, ts"),
        ("Title\naccount,sum,when\na,1,0\n", "it has: account, sum, when"),
        ("a,1,0\naccount,amount,ts\na,1,0\n", "the CSV header has no column"),
        ("account;amount;ts\na;1.000;0\n", 'reads only one way (set `decimal` to "." or ","), found "1.000"'),
        ("account,amount,ts\na,1,01/02/2024\n", "in:2: field `ts`: expected a date that tells the day from the month"),
    ],
    ids=range(13),
)
def test_what_cannot_be_read_is_named_with_its_line(content, message):
    assert message in refused(*RUN, "-i", write("in", content))


def test_the_job_file_or_a_flag_settles_what_is_ambiguous():
    write("in.csv", "account;amount;ts\na;1.000;01/02/2024\n")
    job = f'[inputs.txns]\npath = "in.csv"\ndecimal = ","\n[operators.b]\ncomponent = "{RUN[1]}/operator.wasm"'
    run = ["run", write("job.toml", job), "--key", "account", "--time", "ts", "--time-format", "%d/%m/%Y"]
    assert parse(weir(*run).stdout)[0]["balance"] == 1000
    assert parse(weir(*run, "--decimal", ".").stdout)[0]["balance"] == 1


@pytest.mark.parametrize(
    "content",
    [
        '{ \n "account": "a", "amount": 1, "ts": 0\n}\n',
        '{"account": "a",\n "amount": 1,\n "ts": 0}\n',
        '{"account": "a", "amount": 1, "ts": 0},\n',
        '{"tags": [\n  {"id": 1}],\n"account": "a", "amount": 1, "ts": 0}\n',
        "account\tamount\tts\tnote (a, b, c, d, e)\na\t1\t0\tx\n",
    ],
)
def test_a_layout_that_was_typed_by_hand_is_read(content):
    write("in", content)
    weir(*BALANCE)
    assert balances() == [1]


def test_an_optional_field_that_no_record_has_is_reported():
    def warnings(header):
        data = write("weather.csv", f"origin,{header},time_hour\nEWR,,2013-01-01\nEWR,39,2013-01-01\n")
        return weir("run", SAMPLES / "daily-weather", "-i", data).stderr

    assert "had the optional field `temp`" in warnings("Temp (F)")
    assert "`temp`" not in warnings("Temp")


@pytest.mark.parametrize("start", ['{"account": "a",', '{"user": {"id": 1},', '{"user": {', '{"tags": [\n '])
def test_a_first_line_that_is_cut_short_is_one_bad_record(start):
    write("in", f"{start}\n{payments(1, 2)}")
    weir(*BALANCE, "--dead-letter", "dead")
    assert (balances(), len(committed("dead"))) == ([1, 3], 1)


def test_lines_that_end_in_commas_may_have_several_records_and_bad_ones():
    good = payments(1).strip()
    write("in", f'{good},{{"amount": 01}},\n{good},{good}\n')
    weir(*BALANCE, "--dead-letter", "dead")
    assert (balances(), len(committed("dead"))) == ([1, 2, 3], 1)
