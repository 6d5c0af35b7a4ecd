"""Times the same job on Apache Flink and on weir, each as a whole process, and checks that their outputs are equal."""

import argparse
import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import workloads
from flink import CACHE, compile_against
from timing import timed

WEIR = Path(os.environ.get("WEIR", "target/release/weir"))

# (job, backend, parallelism, input, output, checkpoints) -> command line
Command = Callable[[str, str, int, Path, Path, Path], list[object]]


@dataclass(order=True)
class Run:
    seconds: float
    peak_mib: int
    answer: tuple[int, int]


def flink(program: str, memory_mib: int) -> Command:
    classpath = compile_against(Path(__file__).with_name(f"{program}.java"), CACHE / "classes")
    java = ["java", "-XX:+UseParallelGC", "-XX:+UseTransparentHugePages", "-Xms2g", "-Xmx14g", "-cp", classpath]
    return lambda *args: [*java, program, *args, memory_mib]


def weir(samples: str, memory_mib: int) -> Command:
    return lambda job, backend, parallelism, source, out, checkpoints: [
        *(WEIR, "run", f"{samples}/{job}/job.toml", "--backend", backend, "--parallelism", parallelism),
        *("--input", source, "--output", out, "--checkpoint-dir", checkpoints, "--checkpoint-interval", "5s"),
        *(("--interleave",) if source.is_dir() else ()),
        *(("--state-memory", f"{memory_mib}MiB") if backend == "rocksdb" else ()),
    ]


def run(command: Command, job: str, backend: str, parallelism: int, source: Path) -> Run:
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch, tempfile.TemporaryFile() as unread:
        out = Path(scratch, "out")
        usage = timed(*command(job, backend, parallelism, source, out, Path(scratch, "chk")), stdout=unread)
        return Run(usage.seconds, int(usage.peak_mib), workloads.digest(out))


def argument_parser(description: str, parallelism: list[int]) -> argparse.ArgumentParser:
    """The flags that a `Comparison` reads."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--backends", nargs="+", default=["heap", "rocksdb"], choices=["heap", "rocksdb"])
    parser.add_argument("--parallelism", nargs="+", type=int, default=parallelism)
    parser.add_argument("--events", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--memory-mib", type=int, default=1024, help="RocksDB's memory, on both sides")
    parser.add_argument("--worst", type=float, default=0, help="fail unless every ratio reaches this")
    parser.add_argument("--mean", type=float, default=0, help="fail unless the geometric mean reaches this")
    return parser


class Comparison:
    """The jobs of a Java program in this folder, against the samples of the same names."""

    def __init__(self, program: str, samples: str, args: argparse.Namespace) -> None:
        if (args.worst or args.mean) and not WEIR.exists():
            sys.exit(f"{WEIR} is not built")
        CACHE.mkdir(parents=True, exist_ok=True)
        self.args = args
        self.sides = {"flink": flink(program, args.memory_mib)}
        if WEIR.exists():
            self.sides["weir"] = weir(samples, args.memory_mib)
        self.startup: dict[str, Run] = {}
        self.ratios: list[float] = []

    def best(self, job: str, backend: str, source: Path, parallelisms: list[int]) -> dict[str, Run]:
        return {
            name: min(run(side, job, backend, parallelism, source) for parallelism in parallelisms)
            for name, side in self.sides.items()
        }

    def measure_startup(self, job: str, backend: str, tiny: Path) -> None:
        """Find the time to take off the runs that follow.

        It uses the lowest parallelism, as Flink with an idle reader may wait for a checkpoint before it exits.
        """
        self.startup = self.best(job, backend, tiny, [min(self.args.parallelism)] * 3)
        print(f"{backend}: start-up " + ", ".join(f"{name} {r.seconds:.2f} s" for name, r in self.startup.items()))

    def measure(self, label: str, job: str, backend: str, source: Path) -> None:
        """Print a row of rates, or exit if the outputs differ."""
        best = self.best(job, backend, source, self.args.parallelism * self.args.repeats)
        row = f"{backend:8}{label}"
        if "weir" in best and best["weir"].answer != best["flink"].answer:
            sys.exit(f"{row} | outputs differ: weir {best['weir'].answer}, flink {best['flink'].answer}")
        seconds = {name: r.seconds - self.startup[name].seconds for name, r in best.items()}
        if min(seconds.values()) <= 0:
            sys.exit(f"{row} | a run took no longer than its start-up; give more --events")
        for name, r in best.items():
            row += f" | {name} {self.args.events / seconds[name] / 1e6:5.2f} M/s {r.peak_mib:5} MiB"
        if "weir" in best:
            self.ratios.append(seconds["flink"] / seconds["weir"])
            row += f" | {self.ratios[-1]:.1f}x"
        print(row, flush=True)

    def conclude(self) -> None:
        """Exit, with a failure if the ratios fall short."""
        if self.ratios:
            worst, mean = min(self.ratios), statistics.geometric_mean(self.ratios)
            print(f"weir / flink: worst {worst:.1f}x, geometric mean {mean:.1f}x")
            sys.exit(worst < self.args.worst or mean < self.args.mean)
