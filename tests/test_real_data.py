"""Two samples on public data, against independent computations. The data is not part of the project."""

import csv
import json
import os
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from harness import BACKENDS, SAMPLES, assert_same_rows, committed, kill_after_checkpoints, parse, weir

DATA = Path(os.environ.get("WEIR_DATA", ""))
HOUR, DAY = 3_600_000, 86_400_000

pytestmark = pytest.mark.skipif(
    "WEIR_DATA" not in os.environ, reason="WEIR_DATA does not name the public data's folder"
)


@pytest.mark.parametrize("backend", BACKENDS)
def test_daily_weather_equals_an_independent_computation(backend):
    days = defaultdict(list)
    with open(DATA / "nyc-weather-2013.csv") as file:
        for row in csv.DictReader(file):
            if row["temp"] != "NA":
                days[row["origin"], row["time_hour"][:10]].append(float(row["temp"]))
    expected = [
        {"origin": origin, "day": day, "readings": len(temps), "min": min(temps), "max": max(temps)}
        for (origin, day), temps in days.items()
    ]
    found = weir("run", SAMPLES / "daily-weather", "--input", DATA / "nyc-weather-2013.csv", "--backend", backend)
    assert len(expected) > 1000
    assert_same_rows(parse(found.stdout), expected)


def expected_quakes():
    """A record is late if the records before it have taken the watermark to the last millisecond of its day."""
    counts, late, watermark = Counter(), [], float("-inf")
    for quake in map(json.loads, (DATA / "earthquakes.jsonl").read_text().splitlines()):
        net, time = quake["properties"]["net"], quake["properties"]["time"]
        start = time // DAY * DAY
        if start + DAY - 1 <= watermark:
            late.append(quake)
        else:
            counts[net, start] += 1
        watermark = max(watermark, time - 6 * HOUR - 1)
    assert len(late) > 100
    return [{"net": net, "start": start, "count": count} for (net, start), count in counts.items()], late


def quake_command():
    return ["run", SAMPLES / "quake-counts", "-i", DATA / "earthquakes.jsonl", "-o", "counts=counts", "-o", "late=late"]


def assert_quakes_are_right():
    counts, late = expected_quakes()
    assert_same_rows(committed("counts"), counts)
    assert_same_rows(committed("late"), late)


@pytest.mark.parametrize("batch_size", [1, 17, 4096])
@pytest.mark.parametrize(("parallelism", "backend"), [(1, "heap"), (2, "rocksdb"), (3, "heap"), (8, "heap")])
def test_quake_counts_and_late_records_follow_each_records_watermark(parallelism, backend, batch_size):
    weir(*quake_command(), "--parallelism", parallelism, "--batch-size", batch_size, "--backend", backend)
    assert_quakes_are_right()


def test_a_crashed_run_calls_the_same_quakes_late():
    run = [*quake_command(), "--batch-size", 1, "--checkpoint-interval", "0ms"]
    assert kill_after_checkpoints(1, *run, "--parallelism", 1)
    assert "done: 0 records" not in weir(*run, "--parallelism", 3).stderr
    assert_quakes_are_right()
