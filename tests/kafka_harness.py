"""Topics, and jobs that run beside a test."""

import json
import signal
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

from harness import SAMPLES, start, wait_until, write
from kafka_broker import USER

BALANCE = SAMPLES / "balance/operator.wasm"


class Topic:
    """A new topic, as Kafka's Java clients see it."""

    def __init__(self, kafka, partitions=1, **config):
        self.broker, self.client = kafka
        self.name = f"t{uuid.uuid4().hex[:10]}"
        self.url = self.broker.url(self.name)
        self.ask("create", partitions=partitions, config=config)

    def ask(self, request, **arguments):
        return self.client(request, self.name, **arguments)

    def send(self, messages, **options):
        return self.ask("produce", messages=list(messages), **options)

    def pay(self, *amounts, account="a", partition=0, **options):
        values = (json.dumps({"account": account, "amount": amount}) for amount in amounts)
        self.send(({"partition": partition, "value": value} for value in values), **options)

    def messages(self, **options):
        return self.ask("consume", **options)

    def rows(self):
        return [json.loads(message["value"]) for message in self.messages()]

    def balances(self):
        return [row["balance"] for row in self.rows()]

    def expect(self, balances):
        """Readers see a transaction a moment after it has been committed."""
        wait_until(lambda: len(self.balances()) >= len(balances))
        assert self.balances() == balances


def balance(source, *more):
    return ["run", BALANCE, "--key", "account", "--checkpoint-dir", "state", "--input", source, *more]


def job_file(text):
    return write("job.toml", f'{text}\n[operators.balance]\ncomponent = "{BALANCE}"\nkey = "account"\n')


def secure_job_file(txns, out, password, authority):
    """A job between two topics, over TLS and with a login."""
    return job_file(f"""
        inputs.txns.kafka = {{ connection = "main", topic = "{txns.name}", until = "end" }}
        outputs.balances.kafka = {{ connection = "main", topic = "{out.name}" }}
        [connections.main]
        url = "kafka://{txns.broker.secure_address}"
        [connections.main.options]
        security.protocol = "sasl_ssl"
        ssl.ca.location = "{authority}"
        sasl = {{ mechanism = "SCRAM-SHA-256", username = "{USER}", password = "{password}" }}""")


class Running:
    """A job whose output and log can be read while it runs."""

    def __init__(self, arguments):
        self.stdout, self.stderr = (Path(f"{uuid.uuid4().hex}.{kind}") for kind in ("out", "log"))
        with self.stdout.open("w") as stdout, self.stderr.open("w") as stderr:
            self.process = start(*arguments, "--verbose", stdout=stdout, stderr=stderr)

    def log(self):
        return self.stderr.read_text()

    def rows(self):
        return [json.loads(line) for line in self.stdout.read_text().split("\n")[:-1]]

    def until(self, is_done):
        wait_until(lambda: is_done() or self.process.poll() is not None)
        assert is_done(), self.log()

    def says(self, text, times=1):
        self.until(lambda: self.log().count(text) >= times)

    @contextmanager
    def paused(self):
        self.process.send_signal(signal.SIGSTOP)
        # The broker answers a fetch that was under way once that has waited long enough.
        time.sleep(0.5)
        yield
        self.process.send_signal(signal.SIGCONT)

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        assert self.process.wait(60) == 0, self.log()


@contextmanager
def running(*arguments):
    """Runs a job, and kills it at the end of the block."""
    job = Running(arguments)
    try:
        yield job
    finally:
        job.process.kill()
        job.process.wait()
    assert "panicked" not in job.log()
