"""What the tests of `weir serve` share."""

import json

from harness import SAMPLES, guest, jsonl, wait_until

# Output is read as it is committed, so the tests' jobs commit often.
OFTEN = '\n[checkpoints]\ninterval = "100ms"\n'


def job_of(folder):
    """A sample's job file, with absolute paths."""
    return (folder / "job.toml").read_text().replace('component = "', f'component = "{folder}/') + OFTEN


def guest_job(name, settings="", top=""):
    return f'{top}\n[operators.guest]\ncomponent = "{guest(name)}"\nkey = "k"\n{settings}{OFTEN}'


def commands(*ops, key="k"):
    """Each is an op, and then any number and text."""
    return jsonl(
        {"k": key, **dict(zip(["op", "n", "text"], [op] if isinstance(op, str) else op, strict=False))} for op in ops
    )


BALANCE = job_of(SAMPLES / "balance")


def balances(client, count, job="balance"):
    return [row["balance"] for row in client.rows(job, "balances", count)]


def failure(client, job):
    wait_until(lambda: client.status(job)["phase"] == "failing")
    return client.status(job)["error"] or failure(client, job)


def log_text(client, job):
    return json.dumps(client.request("GET", f"jobs/{job}/logs").ok())
