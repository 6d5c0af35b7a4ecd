#!/usr/bin/env python3
"""Run the balance workload from Kafka to Kafka, exactly once, on Apache Flink and on weir, and compare their CPU time.

Both use one broker and checkpoint every 5 s. Each side is a whole process, and what it takes for 1,000 events is taken
off, so start-up counts for neither. Each keeps its best run. Kafka's Java consumer reads the output, which must agree.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import kafka_broker
import workloads
from flink import CACHE, compile_against
from kafka_broker import Broker, Client
from timing import timed

HERE = Path(__file__).resolve().parent
WEIR = HERE.parent / "target/release/weir"
CONNECTOR = "org.apache.flink:flink-connector-kafka:5.0.0-2.2"
PARTITIONS = 2

# (input topic, output topic, parallelism, checkpoints) -> command line
Command = Callable[[str, str, int, Path], list[object]]


@dataclass(order=True)
class Run:
    cpu_seconds: float
    seconds: float
    answer: tuple[int, int]


def flink(broker: Broker) -> Command:
    classes = CACHE / "classes"
    libraries = f"{compile_against(HERE / 'Peer.java', classes)}:{kafka_broker.maven_jars(CONNECTOR)}"
    lint = ["-Xlint:all,-path,-serial,-classfile", "-Werror", "-proc:none"]
    subprocess.run(["javac", *lint, "-cp", libraries, "-d", classes, HERE / "KafkaPeer.java"], check=True)
    java = ["java", "-XX:+UseParallelGC", "-XX:+UseTransparentHugePages", "-Xms2g", "-Xmx8g", "-cp", libraries]
    return lambda *arguments: [*java, "KafkaPeer", broker.address, *arguments]


def weir(broker: Broker) -> Command:
    return lambda source, target, parallelism, checkpoints: [
        *(WEIR, "run", HERE.parent / "samples/balance", "--parallelism", parallelism, "--checkpoint-dir", checkpoints),
        *("--input", f"{broker.url(source)}?until=end", "--output", broker.url(target)),
    ]


def load(client: Client, events: int, accounts: int) -> str:
    topic = f"txns-{events}"
    client("create", topic, partitions=PARTITIONS)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        workloads.write_partitions(Path(scratch), workloads.transactions(events, accounts), PARTITIONS)
        client("load", topic, files=workloads.visible_files(Path(scratch)))
    return topic


def run(client: Client, command: Command, source: str, parallelism: int) -> Run:
    target = f"balances-{uuid.uuid4().hex}"
    client("create", target, partitions=PARTITIONS)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch, tempfile.TemporaryFile() as unread:
        usage = timed(*command(source, target, parallelism, Path(scratch, ".checkpoints")), stdout=unread)
        # The broker writes a transaction's markers just after it has confirmed the commit.
        time.sleep(1)
        client("dump", target, file=Path(scratch, "output"))
        client("delete", target)
        return Run(usage.cpu_seconds, usage.seconds, workloads.digest(Path(scratch)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--events", type=int, default=10_000_000)
    parser.add_argument("--accounts", type=int, default=10_000)
    parser.add_argument("--parallelism", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--most", type=float, help="fail if weir takes more than this share of Flink's CPU time")
    args = parser.parse_args()

    with kafka_broker.running(jvm=["-XX:+UseParallelGC"]) as (broker, client):
        tiny, source = load(client, 1000, args.accounts), load(client, args.events, args.accounts)
        costs, answers = {}, {}
        for name, side in {"flink": flink(broker), "weir": weir(broker)}.items():
            startup = min(run(client, side, tiny, parallelism) for parallelism in args.parallelism)
            runs = [run(client, side, source, parallelism) for parallelism in args.parallelism]
            best, answers[name] = min(runs), {each.answer for each in runs}
            costs[name] = (best.cpu_seconds - startup.cpu_seconds) / args.events
            rate = args.events / (best.seconds - startup.seconds)
            print(
                f"{name:6}{costs[name] * 1e9:6.0f} ns of CPU a record, {rate / 1e6:.2f} M/s at parallelism",
                f"{args.parallelism[runs.index(best)]} (start-up: {startup.cpu_seconds:.1f} s of CPU)",
                flush=True,
            )
    if [rows for rows, _ in answers["weir"] | answers["flink"]] != [args.events]:
        sys.exit(f"outputs differ: {answers}")
    share = costs["weir"] / costs["flink"]
    print(f"weir / flink: {share:.2f} of the CPU time")
    sys.exit(args.most is not None and share > args.most)


if __name__ == "__main__":
    main()
