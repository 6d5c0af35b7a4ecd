"""Windows against real Apache Flink, on the same seeded inputs."""

import random
import subprocess

import pytest

import flink
from harness import BACKENDS, ROOT, guest, parse, weir, write

BOUND = 40
WINDOWS = {
    "tumbling:100:0": 'tumbling = "100ms"',
    "tumbling:70:13": 'tumbling = "70ms", offset = "13ms"',
    "sliding:100:25:0": 'sliding = "100ms", every = "25ms"',
    "sliding:90:40:7": 'sliding = "90ms", every = "40ms", offset = "7ms"',
    "sliding:20:50:0": 'sliding = "20ms", every = "50ms"',
    "session:8": 'session = "8ms"',
    "session:30": 'session = "30ms"',
}
CASES = [(seed, windows) for seed in (1, 2) for windows in WINDOWS]


def items(seed):
    """Times start before 1970, and no record is further behind than the bound."""
    chance, newest = random.Random(seed), -2000
    for number in range(3000):
        newest += chance.choice([0, 1, 1, 2, 9])
        yield f"k{chance.randrange(5)},{number},{newest - chance.randint(0, BOUND)}\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("windows")
    for seed in {seed for seed, _ in CASES}:
        write(folder / f"{seed}.csv", "k,n,t\n" + "".join(items(seed)))
    return folder


@pytest.fixture(scope="module")
def flink_windows(folder):
    classpath = flink.compile_against(ROOT / "tests/WindowPeer.java", folder / "classes")
    command = ["java", "-cp", classpath, "WindowPeer", str(BOUND), *(f"{seed}.csv:{kind}" for seed, kind in CASES)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout.splitlines()


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("seed", "windows"), CASES)
def test_windows_equal_flinks(seed, windows, backend, folder, flink_windows):
    source = f'[inputs.items]\npath = "{folder}/{seed}.csv"\ntime = "t"\ndisorder = "{BOUND}ms"\n'
    operator = f'[operators.w]\ncomponent = "{guest("windows")}"\nkey = "k"\nwindow = {{ {WINDOWS[windows]} }}'
    rows = parse(weir("run", write("job.toml", source + operator), "--backend", backend, "--batch-size", 50).stdout)
    case = CASES.index((seed, windows))
    found = [f"{case} {r['key']} {r['start']} {r['end']} {sorted(map(int, r['items'].split(',')))}" for r in rows]
    assert len(found) > 50
    assert sorted(found) == sorted(line for line in flink_windows if line.startswith(f"{case} "))
