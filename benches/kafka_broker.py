#!/usr/bin/env python3
"""A real Kafka broker on loopback, and Kafka's own Java clients, for the tests and the benchmark.

Run it to get a broker to try the sample on: benches/kafka_broker.py [PORT]
"""

import json
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from flink import CACHE

VERSION = "4.2.2"
USER = "weir"
PATIENCE_SECONDS = 120
# For a JVM that does little, compiling less and collecting on one thread leaves the cores to others.
LIGHT_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
QUIET = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"


def maven_jars(*artifacts: str) -> str:
    """Fetch artifacts, each as GROUP:NAME:VERSION, with all that they need, and return their class path."""
    home = CACHE / "+".join(artifact.split(":", 1)[1].replace(":", "-") for artifact in artifacts)
    if not home.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        named = "<groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version>".format
        wanted = "".join(f"<dependency>{named(*artifact.split(':'))}</dependency>" for artifact in artifacts)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            project = f"<modelVersion>4.0.0</modelVersion>{named('weir', 'jars', '1')}"
            Path(scratch, "pom.xml").write_text(f"<project>{project}<dependencies>{wanted}</dependencies></project>")
            copy = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
            subprocess.run(["mvn", "--quiet", "--batch-mode", copy, "-DoutputDirectory=jars"], cwd=scratch, check=True)
            Path(scratch, "jars").rename(home)
    return f"{home}/*"


def free_ports(count: int) -> list[int]:
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in listeners]
    for listener in listeners:
        listener.close()
    return ports


class Broker:
    """One broker that keeps its data in `folder`. `address` is open; `secure_address` takes TLS and SASL."""

    def __init__(self, folder: Path, port: int | None = None, jvm: list[str] = LIGHT_JVM) -> None:
        spare_port, secure_port, controller_port = free_ports(3)
        self.port = port or spare_port
        self.address, self.secure_address = f"127.0.0.1:{self.port}", f"127.0.0.1:{secure_port}"
        self.folder, self.certificate, self.password = folder, folder / "certificate.pem", secrets.token_hex(12)
        self.jars = maven_jars(f"org.apache.kafka:kafka_2.13:{VERSION}", "org.slf4j:slf4j-simple:1.7.36")
        self.java = ["java", "-Xmx1g", QUIET, *jvm, "-cp", f"{folder}:{self.jars}"]
        self.process: subprocess.Popen[bytes] | None = None
        self._make_certificate()
        self._format(f"127.0.0.1:{controller_port}")

    def _make_certificate(self) -> None:
        store = ["-keystore", str(self.folder / "keys.p12"), "-storepass", self.password, "-alias", "broker"]
        for arguments in (
            ["-genkeypair", "-keyalg", "EC", "-dname", "CN=broker", "-ext", "SAN=ip:127.0.0.1"],
            ["-exportcert", "-rfc", "-file", str(self.certificate)],
        ):
            subprocess.run(["keytool", *arguments, *store], check=True, capture_output=True)

    def _format(self, controller: str) -> None:
        login = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "log.dirs": self.folder / "data",
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "OPEN",
            "listeners": f"OPEN://{self.address},SECURE://{self.secure_address},CONTROLLER://{controller}",
            "listener.security.protocol.map": "OPEN:PLAINTEXT,SECURE:SASL_SSL,CONTROLLER:PLAINTEXT",
            "sasl.enabled.mechanisms": "SCRAM-SHA-256",
            "listener.name.secure.scram-sha-256.sasl.jaas.config": login,
            "ssl.keystore.location": self.folder / "keys.p12",
            "ssl.keystore.password": self.password,
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.abort.timed.out.transaction.cleanup.interval.ms": 500,
            # After a kill, the broker comes back once its last session has run out.
            "broker.session.timeout.ms": 4000,
            "broker.heartbeat.interval.ms": 500,
            "log.cleaner.backoff.ms": 500,
            "log.cleaner.dedupe.buffer.size": 4 << 20,
            # Messages may carry times from long ago.
            "log.retention.ms": -1,
        }
        self.settings = str(self.folder / "server.properties")
        Path(self.settings).write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        user = f"SCRAM-SHA-256=[name={USER},password={self.password}]"
        options = ["--config", self.settings, "--cluster-id", "a" + secrets.token_hex(10) + "A", "--add-scram", user]
        subprocess.run([*self.java, "kafka.tools.StorageTool", "format", *options], check=True, stdout=subprocess.PIPE)

    def start(self) -> None:
        """Start the broker, and wait until it listens."""
        log = self.folder / "broker.log"
        with log.open("a") as output:
            self.process = subprocess.Popen([*self.java, "kafka.Kafka", self.settings], stdout=output, stderr=output)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return
            time.sleep(0.1)
        raise RuntimeError(f"the broker did not start:\n{log.read_text()[-3000:]}")

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def url(self, topic: str) -> str:
        return f"kafka://{self.address}/{topic}"


class Client:
    """Kafka's Java admin client, producer and consumer, in one JVM. KafkaTool.java lists the requests."""

    def __init__(self, broker: Broker) -> None:
        lint = ["-Xlint:all,-path,-classfile", "-Werror", "-proc:none"]
        source = Path(__file__).with_name("KafkaTool.java")
        subprocess.run(["javac", *lint, "-cp", broker.jars, "-d", broker.folder, source], check=True)
        with (broker.folder / "client.log").open("w") as log:
            command = [*broker.java, "KafkaTool", broker.address]
            self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log)

    def __call__(self, request: str, topic: str, **arguments: object) -> Any:
        assert self.process.stdin and self.process.stdout
        line = json.dumps({"request": request, "topic": topic, **arguments}, default=str)
        self.process.stdin.write(f"{line}\n".encode())
        self.process.stdin.flush()
        answer = json.loads(self.process.stdout.readline())
        if "error" in answer:
            raise RuntimeError(f"{request} {topic}: {answer['error']}")
        return answer["result"]

    def kill(self) -> None:
        self.process.kill()
        self.process.communicate()


@contextmanager
def running(port: int | None = None, jvm: list[str] = LIGHT_JVM) -> Iterator[tuple[Broker, Client]]:
    """A new broker and a client of it, which are gone afterwards."""
    with tempfile.TemporaryDirectory(prefix="weir-kafka-") as folder:
        broker = Broker(Path(folder), port, jvm)
        client = Client(broker)
        try:
            broker.start()
            yield broker, client
        finally:
            client.kill()
            broker.kill()


def main() -> None:
    sample = Path(__file__).resolve().parent.parent / "samples/kafka/price-changes/prices.jsonl"
    with running(int(sys.argv[1]) if sys.argv[1:] else 9092) as (broker, client):
        for topic in ("prices", "price-changes"):
            client("create", topic, partitions=1)
        client("produce", "prices", messages=[json.loads(line) for line in sample.read_text().splitlines()])
        print(f"{broker.address} has the topics prices and price-changes; Ctrl-C ends it", flush=True)
        signal.pthread_sigmask(signal.SIG_BLOCK, ends := {signal.SIGINT, signal.SIGTERM})
        signal.sigwait(ends)


if __name__ == "__main__":
    main()
