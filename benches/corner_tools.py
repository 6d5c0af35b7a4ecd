"""Times the commands and routes that look into a job's state, and input over HTTP."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

from corner_jobs import many_keys, operator
from corner_runs import Job
from server import WEIR, Server
from timing import Usage, timed

Timings = Iterator[tuple[str, Usage]]

KEY = "ACC-00000000"
PAYMENT = f'{{"account":"{KEY}","amount":1,"ts":1700000000000}}\n'


def commands(keys: int, backend: str, folder: Path) -> Timings:
    """On a stopped job, whose last checkpoint changed one key."""
    job = Job(many_keys(keys), folder)
    job.run(backend)
    job.append({"txns": [PAYMENT]})
    timed(WEIR, "run", folder, "--backend", backend, "--output", job.out)
    export, imported, printed = folder / "export.jsonl", folder / "imported", folder / "printed"

    def command(*words: object, shows: str, to: Path = printed) -> Usage:
        with to.open("w+b") as stdout:
            usage = timed(WEIR, *words, stdout=stdout)
            stdout.seek(0)
            text = stdout.read(100_000).decode()
        assert shows in text, (words, text)
        return usage

    yield "weir doctor", command("doctor", job.out, "--json", shows="findings")
    yield "weir state sizes", command("state", "sizes", job.out, shows="balance")
    yield "weir state sizes --exact", command("state", "sizes", job.out, "--exact", "--json", shows=f'"keys":{keys}')
    yield "weir state get", command("state", "get", job.out, KEY, "--json", shows='"value":8')
    yield "weir state diff", command("state", "diff", job.out, shows=KEY)
    yield "weir state export", command("state", "export", job.out, shows='"value":7', to=export)
    yield "weir state import", command("state", "import", export, imported, shows="")
    command("state", "get", imported, KEY, "--json", shows='"value":8')


def routes(keys: int, backend: str, folder: Path) -> Timings:
    """On a running job. Memory is the server's, after the request."""
    job = Job(many_keys(keys), folder)
    with Server(folder / "data") as server:
        tenant = server.tenant("bench")
        balance = operator("balance", "samples/balance", 'key = "account"')
        tenant.deploy("balance", f'backend = "{backend}"\ncheckpoints.interval = "1h"\n{balance}').ok()

        def measured(action: Callable[[], object]) -> Usage:
            began, cpu = time.perf_counter(), server.cpu_seconds()
            action()
            return Usage(time.perf_counter() - began, server.cpu_seconds() - cpu, server.resident_mib())

        def post_all() -> None:
            with (job.folder / "txns").open("rb") as file:
                while body := file.read(1 << 20) + file.readline():
                    while (reply := tenant.post("balance", "txns", body)).status == 429:
                        time.sleep(0.005)
                    reply.ok()
            while tenant.status("balance")["rows_written"] < keys:
                time.sleep(0.002)

        def post_singly() -> None:
            for _ in range(100):
                tenant.post("balance", "txns", PAYMENT).ok()

        def get(route: str, shows: str) -> Usage:
            def request() -> None:
                reply = tenant.request("GET", f"jobs/balance/{route}")
                assert reply.status == 200 and shows.encode() in reply.body, (route, reply.body)

            return measured(request)

        yield "POST a record for each key, 1 MiB at a time", measured(post_all)
        yield "GET sizes", get("sizes", "balance")
        yield "POST 100 records, one at a time", measured(post_singly)
        yield "GET diff", get("diff", '"changed":1,')
        yield "GET key", get(f"key?key={KEY}", '"value":107')
        yield "GET sizes?exact=true", get("sizes?exact=true", f'"keys":{keys}')
        yield "GET activity", get("activity", "balance")
        yield "GET checkpoints", get("checkpoints", "balance")
        yield "GET doctor", get("doctor", "findings")


TOOLS = {"commands": commands, "routes": routes}
